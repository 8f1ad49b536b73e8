package attribution_test

import (
	"maps"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	. "gpublame/attribution"
	"gpublame/attribution/event"
)

// periodsOf returns the blame between each boundary and the next, and that of the whole run.
func periodsOf(policy Policy, batches ...*event.Batch) (periods []*Blame, whole *Blame) {
	engine := New(policy)
	period := engine.BeginPeriod()
	engine.OnBoundary(func(int64) {
		periods = append(periods, period.End())
		period = engine.BeginPeriod()
	})
	for _, batch := range batches {
		engine.Add(batch)
	}
	whole = engine.Finish()
	return append(periods, period.End()), whole
}

func drawBoundarys(t *rapid.T, run *event.Batch) []int64 {
	moments := []int64{1}
	for _, call := range run.Calls {
		moments = append(moments, call.Start, call.End, (call.Start+call.End)/2, call.End+ms)
	}
	for _, work := range run.Work {
		moments = append(moments, max(1, work.Start), max(1, work.End))
	}
	return slices.Compact(slices.Sorted(slices.Values(rapid.SliceOfN(rapid.SampledFrom(moments), 1, 8).Draw(t, "boundaries"))))
}

// sums leaves out phases, which each period judges for itself.
func sums(value func(Values) int64, blames ...*Blame) map[Key]int64 {
	byKey := map[Key]int64{}
	for _, blame := range blames {
		for _, row := range blame.Rows {
			if row.Phase = Repeating; value(row.Values) != 0 {
				byKey[row.Key] += value(row.Values)
			}
		}
	}
	maps.DeleteFunc(byKey, func(_ Key, sum int64) bool { return sum == 0 })
	return byKey
}

func gained(v Values) int64 { return v.Gain }

func TestPeriodsAddUpToTheWholeRun(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawSchedule(t, allFeatures)
		boundaries, batches := drawBoundarys(t, &s.run), drawDelivery(t).cut(&s.run, s.Rand)
		uncut := blameOf(CriticalPath, batches...)
		batches[0].Boundaries = boundaries
		periods, whole := periodsOf(CriticalPath, batches...)
		if replayed := blameOf(CriticalPath, batches...); !reflect.DeepEqual(whole, replayed) {
			t.Fatalf("with periods taken, the run is\n%+v\nand without\n%+v", whole, replayed)
		}
		checkBooks(t, whole)
		var kernels, open, gapCount int64
		for _, period := range periods {
			checkBooks(t, period)
			kernels, open, gapCount = kernels+period.Kernels, open+period.Window.Open, gapCount+total(period, gaps)
		}
		if kernels != uncut.Kernels || gapCount != total(whole, gaps) || whole.Window.Limited && open < whole.Window.Open {
			t.Fatalf("the periods have %d kernels, %d gaps and a window of %d; the run has %+v", kernels, gapCount, open, whole)
		}
		for i, value := range []func(Values) int64{gpuIdle, gained, wait, waitCause, gpuTime, hostTime, syncs, launches, copied} {
			got := sums(value, periods...)
			if want := sums(value, whole); !maps.Equal(got, want) {
				t.Fatalf("value %d of the periods is\n%+v\nand of the run\n%+v", i, got, want)
			}
			if want := sums(value, uncut); i >= 2 && !maps.Equal(got, want) {
				t.Fatalf("value %d of the periods is\n%+v\nand of the run with no boundaries\n%+v", i, got, want)
			}
		}
	})
}

// Only a gap that never ends is idle time by virtue of an boundary.
func TestBoundarysAddNoIdleTimeBeforeTheLastWork(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawSchedule(t, allFeatures&^(withLostWork|withLostCalls|withNoTiming|withWindow|withCrashes))
		uncut, boundaries := blameOf(CriticalPath, &s.run), drawBoundarys(t, &s.run)
		for _, d := range uncut.Devices {
			// That a gap is unexplained may show only after the boundary.
			boundaries = slices.DeleteFunc(boundaries, func(boundary int64) bool { return boundary > d.LastEnd || d.Unexplained > 0 })
		}
		s.run.Boundaries = boundaries
		cut := blameOf(CriticalPath, &s.run)
		if !slices.Equal(withoutPhases(cut.Devices), withoutPhases(uncut.Devices)) || total(cut, gaps) != total(uncut, gaps) {
			t.Fatalf("with boundaries there are %d gaps in %+v, and without %d in %+v", total(cut, gaps), cut.Devices, total(uncut, gaps), uncut.Devices)
		}
	})
}

func TestPeriodsThatAreDueEarlyLoseNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawSchedule(t, allFeatures&^withWindow)
		boundaries, batches := drawBoundarys(t, &s.run), drawDelivery(t).cut(&s.run, s.Rand)
		uncut := blameOf(CriticalPath, batches...)
		batches[0].Boundaries = boundaries
		batches[rapid.IntRange(0, len(batches)-1).Draw(t, "batch")].Deadline = rapid.SampledFrom(boundaries).Draw(t, "deadline")
		periods, whole := periodsOf(CriticalPath, batches...)
		checkBooks(t, whole)
		for i, value := range []func(Values) int64{gpuIdle, wait, waitCause, gpuTime, hostTime, syncs, launches} {
			if got := sums(value, periods...); !maps.Equal(got, sums(value, whole)) || i > 0 && !maps.Equal(got, sums(value, uncut)) {
				t.Fatalf("value %d of the periods is\n%+v\nof the run\n%+v\nand with no boundaries\n%+v", i, got, sums(value, whole), sums(value, uncut))
			}
		}
	})
}

func (s *scene) wantPeriods(periods []*Blame, value func(Values) int64, want ...shares) {
	s.Helper()
	var got []shares
	for _, period := range periods {
		times := shares{}
		for key, time := range sums(value, period) {
			times[s.describe(key)] += time / us
		}
		got = append(got, times)
	}
	if !reflect.DeepEqual(got, want) {
		s.Errorf("\n got %v\nwant %v", got, want)
	}
}

func TestAnBoundaryCutsWaitsAndGapsWhereItFalls(t *testing.T) {
	s := newScene(t)
	s.launch(0, streamA, "first").ran(10, 400)
	s.launch(10, streamA, "second").ran(400, 1000)
	s.sync(100, 1000, streamA)
	s.works("parse", 3000, 7000)
	s.works("encode", 13000, 17000)
	s.launch(19995, streamA, "third").ran(20000, 20100)
	s.run.Boundaries = []int64{500 * us, 10000 * us, 30000 * us}
	periods, _ := periodsOf(CriticalPath, &s.run)
	s.wantPeriods(periods, wait, shares{"sync first": 300, "sync second": 100}, shares{"sync second": 500}, shares{}, shares{})
	s.wantPeriods(periods, gpuTime, shares{"launch_first first": 390, "launch_second second": 600}, shares{}, shares{"launch_third third": 100}, shares{})
	s.wantPeriods(periods, gpuIdle, shares{}, shares{"parse": 9000}, shares{"encode": 10000, "launch_third [unsampled]": 9900}, shares{})
}

func TestAWaitInProgressIsInEachPartThatItCovers(t *testing.T) {
	s := newScene(t)
	s.launch(0, streamA, "stuck").ran(10, 2500)
	hung := s.call("sync", 100, 2500, event.Call{Op: event.OpStreamSync, Stream: streamA}).Call
	batches := []*event.Batch{{Threads: s.run.Threads, Coverage: s.run.Coverage, Calls: s.run.Calls[:1]}}
	for _, boundary := range []int64{1000 * us, 2000 * us} {
		hung.End, hung.Kernel, hung.Status = boundary, s.run.Calls[0].Kernel, event.Unfinished
		batches = append(batches, &event.Batch{Boundaries: []int64{boundary}, Deadline: boundary, Overdue: []event.Call{hung}})
	}
	periods, _ := periodsOf(CriticalPath, append(batches, &event.Batch{Calls: s.run.Calls[1:], Notes: s.run.Notes, Work: s.run.Work})...)
	s.wantPeriods(periods, wait, shares{"sync [after stuck]": 900}, shares{"sync [after stuck]": 1000}, shares{"sync stuck": 500})
	if !periods[0].Lags || periods[2].Lags {
		t.Errorf("Lags is %t for the first period and %t for the last", periods[0].Lags, periods[2].Lags)
	}
}

func TestWaitingForARequestIsAPauseHoweverShort(t *testing.T) {
	s, now := newScene(t), int64(0)
	for range 20 {
		s.rounds(&now, 1, "step", 8000, "await_request", event.Sample{State: event.Blocked, OnPeer: true, OnRequest: true})
		s.rounds(&now, 1, "step", 8000, "await_data", event.Sample{State: event.Blocked, OnPeer: true})
	}
	s.wantPhases(gpuIdle, map[string]Phase{"await_request blocked": AwaitingRequest, "await_data blocked": Repeating})
}
