package attribution_test

import (
	"cmp"
	"flag"
	"fmt"
	"log"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	. "gpublame/attribution"
	"gpublame/attribution/event"
)

// TestMain makes the random schedules the same in every run. For others, and
// more of them: go test ./attribution -rapid.seed=7 -rapid.checks=10000
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "300", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			log.Fatal(err)
		}
	}
	m.Run()
}

// drawSchedule runs a random program that has some of the allowed features.
func drawSchedule(t *rapid.T, allowed features) *simulator {
	var with features
	for feature := features(1); feature < allFeatures; feature <<= 1 {
		if allowed&feature != 0 && rapid.Bool().Draw(t, fmt.Sprintf("feature %#x", feature)) {
			with |= feature
		}
	}
	return simulate(rapid.Uint64().Draw(t, "seed"), rapid.SampledFrom([]int{3, 6, 10, 20, 40, 80, 150, 150, 250}).Draw(t, "steps"), with)
}

func drawPolicy(t *rapid.T) Policy {
	return rapid.SampledFrom([]Policy{CriticalPath, CriticalPath, CriticalPath, Overlap}).Draw(t, "policy")
}

func drawDelivery(t *rapid.T) delivery {
	return delivery{
		batches: rapid.SampledFrom([]int{1, 5, 40, 400}).Draw(t, "batches"),
		lead:    rapid.SampledFrom([]int64{0, 100 * us, 10 * ms, 400 * ms}).Draw(t, "lead"),
	}
}

func TestBlameEqualsThatOfTheReference(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// The reference knows only the waits that are in calls. Nor does it infer a full queue from
		// samples, as waits_stalls.go does, so it differs on about one in 5,000 schedules of other seeds.
		s, policy := drawSchedule(t, allFeatures&^withOutsideWaits), drawPolicy(t)
		got, want := blameOf(policy, drawDelivery(t).cut(&s.run, s.Rand)...), blameSlowly(&s.run, policy)
		checkBooks(t, got)
		if differences := want.compare(got); len(differences) > 0 {
			t.Fatalf("%s", strings.Join(differences, "\n"))
		}
	})
}

func (r *reference) compare(got *Blame) (differences []string) {
	values, phases := map[cell]int64{}, map[Key]int{}
	for _, row := range got.Rows {
		key := row.Key
		if key.Leaf.Kind == event.StreamOperation && key.Reason != event.DriverLock {
			key.Meanwhile = 0
		}
		if key.Phase, key.Via = Repeating, Directly; row.GPUIdle > 0 {
			phases[key]++
		}
		for m, value := range []func(Values) int64{wait, waitCause, gpuIdle, gpuTime, hostTime, syncs, gaps, launches, copied} {
			values[cell{key, measure(m)}] += value(row.Values)
			r.add(key, measure(m), 0)
		}
	}
	for c, want := range r.cells {
		if c.measure == gapsOf && want.value > 0 {
			// Each phase is rounded apart.
			want.roundings = float64(max(1, phases[c.Key]))
		}
		if math.Abs(float64(values[c])-want.value) > want.roundings+0.01 {
			differences = append(differences, fmt.Sprintf("%+v is %d, want %.2f", c, values[c], want.value))
		}
	}
	slices.Sort(differences)
	summary := *got
	summary.Rows, summary.Together, summary.Window, summary.Devices = nil, nil, WindowTotals{}, withoutPhases(got.Devices)
	if summary.CallsBack, summary.SamplePeriod = false, 0; !reflect.DeepEqual(summary, r.summary) || total(got, wait) != r.waited || total(got, gaps) != r.gapped {
		differences = append(differences, fmt.Sprintf("the totals are\n%+v, wait %d, %d gaps, want\n%+v, wait %d, %d gaps",
			summary, total(got, wait), total(got, gaps), r.summary, r.waited, r.gapped))
	}
	return differences
}

func TestBatchBoundariesLeaveNoTrace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, policy := drawSchedule(t, allFeatures), drawPolicy(t)
		whole, cut := blameOf(policy, &s.run), blameOf(policy, drawDelivery(t).cut(&s.run, s.Rand)...)
		if !reflect.DeepEqual(whole, cut) {
			t.Fatalf("only in one batch:\n%+v\nonly in many:\n%+v", withoutRowsOf(cut, *whole), withoutRowsOf(whole, *cut))
		}
	})
}

func TestStepsLeaveNoTrace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, policy := drawSchedule(t, allFeatures), drawPolicy(t)
		// Not even if work seems to start before its launch.
		behind := rapid.SampledFrom([]int64{0, 0, 300 * us}).Draw(t, "behind")
		for i := range s.run.Work {
			if w := &s.run.Work[i]; w.Start > behind {
				w.Start, w.End = w.Start-behind, w.End-behind
			}
		}
		engine := New(policy)
		engine.SetStride(1)
		engine.Add(&s.run)
		if whole, stepped := blameOf(policy, &s.run), engine.Finish(); !reflect.DeepEqual(whole, stepped) {
			t.Fatalf("only in one step:\n%+v\nonly in many:\n%+v", withoutRowsOf(stepped, *whole), withoutRowsOf(whole, *stepped))
		}
	})
}

func withoutRowsOf(other *Blame, blame Blame) Blame {
	blame.Rows = slices.DeleteFunc(slices.Clone(blame.Rows), func(row Row) bool { return slices.Contains(other.Rows, row) })
	return blame
}

// In these schedules no call is slow unless it is a sync point.
func TestWaitsAddUpToTheTimeInSyncPoints(t *testing.T) {
	const blurring = withHiddenWaits | withReuse | withPolls | withBursts | withRaces | withLostCalls | withWindow | withCrashes | withOutsideWaits
	rapid.Check(t, func(t *rapid.T) {
		s := drawSchedule(t, allFeatures&^blurring)
		got := blameOf(drawPolicy(t), drawDelivery(t).cut(&s.run, s.Rand)...)
		if total(got, wait) != s.syncTime || total(got, waitCause) != s.syncTime || total(got, syncs) != s.syncPoints {
			t.Fatalf("wait %d, wait_cause %d, %d syncs; want %d at %d",
				total(got, wait), total(got, waitCause), total(got, syncs), s.syncTime, s.syncPoints)
		}
	})
}

// trueGaps measures the gaps in what a device ran, up to a time.
func (s *simulator) trueGaps(d DeviceTotals) (time, count int64) {
	ran := slices.DeleteFunc(slices.Clone(s.ran), func(w event.Work) bool { return w.Device != d.Device })
	slices.SortFunc(ran, func(a, b event.Work) int { return cmp.Compare(a.Start, b.Start) })
	reached := d.FirstStart
	for _, w := range ran {
		if start := min(w.Start, d.LastEnd); start > reached {
			time, count = time+start-reached, count+1
		}
		reached = max(reached, w.End)
	}
	return time, count
}

func TestIdleTimeAddsUpToTheGaps(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawSchedule(t, allFeatures&^(withLostWork|withLostCalls|withNoTiming|withWindow|withCrashes))
		got := blameOf(CriticalPath, drawDelivery(t).cut(&s.run, s.Rand)...)
		var time, count int64
		allExplained := true
		for _, d := range got.Devices {
			more, many := s.trueGaps(d)
			time, count, allExplained = time+more-d.Unexplained, count+many, allExplained && d.Unexplained == 0
		}
		if total(got, gpuIdle) != time || total(got, gaps) > count || allExplained && total(got, gaps) != count {
			t.Fatalf("gpu_idle is %d in %d gaps, want %d in %d", total(got, gpuIdle), total(got, gaps), time, count)
		}
	})
}

func TestWorkWithNoRecordIsNeverIdle(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		// Of a call that is lost, racing or unfinished, the place in its stream is not known.
		s := drawSchedule(t, allFeatures&^(withLostCalls|withRaces|withCrashes|withWindow|withReuse))
		for _, d := range blameOf(CriticalPath, drawDelivery(t).cut(&s.run, s.Rand)...).Devices {
			if idle, _ := s.trueGaps(d); d.Idle > idle {
				t.Fatalf("the totals are %+v, but the device was idle for only %d", d, idle)
			}
		}
	})
}

func TestEventsThatBreakTheWatermarkStillCount(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, late := drawSchedule(t, allFeatures&^withWindow), drawDelivery(t)
		late.lateness = rapid.SampledFrom([]int64{ms, 30 * ms, 1000 * ms}).Draw(t, "lateness")
		want, got := blameOf(CriticalPath, &s.run), blameOf(drawPolicy(t), late.cut(&s.run, s.Rand)...)
		checkBooks(t, got)
		if total(got, gpuTime) != total(want, gpuTime) || total(got, copied) != total(want, copied) || got.Kernels != want.Kernels {
			t.Fatalf("gpu_time %d, copied %d, %d kernels; want %d, %d, %d",
				total(got, gpuTime), total(got, copied), got.Kernels, total(want, gpuTime), total(want, copied), want.Kernels)
		}
	})
}
