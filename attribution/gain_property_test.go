package attribution_test

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	. "gpublame/attribution"
	"gpublame/attribution/event"

	"gpublame/internal/testkit/harness"
)

// loopProgram is a random loop, on up to three streams and devices and two threads
// that take turns.
type loopProgram struct {
	devices, rounds int
	steps           []loopStep
}

type loopStep struct {
	kind, stream, other int
	length              int64
}

const (
	stepKernel = iota
	stepCompute
	stepBurst
	stepRecord
	stepAwait
	stepHandOver
	stepSyncStream // this and the rest are sync points
	stepSyncContext
	stepSyncEvent
	stepDownload
)

func drawLoop(t *rapid.T) loopProgram {
	streams := rapid.IntRange(1, 3).Draw(t, "streams")
	step := rapid.Custom(func(t *rapid.T) loopStep {
		kinds := []int{stepKernel, stepCompute, stepSyncStream, stepKernel, stepCompute, stepDownload, stepBurst, stepRecord, stepAwait, stepHandOver, stepSyncContext, stepSyncEvent}
		return loopStep{
			kind: rapid.SampledFrom(kinds).Draw(t, "kind"), length: 200 * rapid.Int64Range(1, 40).Draw(t, "length"),
			stream: rapid.IntRange(0, streams-1).Draw(t, "stream"), other: rapid.IntRange(0, streams-1).Draw(t, "other"),
		}
	})
	return loopProgram{
		devices: rapid.IntRange(1, streams).Draw(t, "devices"), rounds: rapid.IntRange(1, 60).Draw(t, "rounds"),
		steps: slices.Insert(rapid.SliceOfN(step, 3, 14).Draw(t, "steps"), 0, loopStep{length: 1000}),
	}
}

func siteOf(step int) string { return fmt.Sprint("step", step) }

func (p loopProgram) run(t *testing.T, faster map[string]int64, removed ...string) *machine {
	m := newMachine(t)
	m.devices, m.faster, m.removed = p.devices, faster, map[string]bool{}
	for _, site := range removed {
		m.removed[site] = true
	}
	waiting := m.newThread()
	m.rounds(p.rounds, func() {
		for i, step := range p.steps {
			switch site := siteOf(i); step.kind {
			case stepKernel:
				m.kernel(site, step.stream, step.length)
			case stepCompute:
				m.compute(site, step.length)
			case stepBurst:
				for range step.length / 40 {
					m.compute(site, 20)
					m.kernel(site, step.stream, 40)
				}
			case stepRecord:
				m.recordEvent(step.stream)
			case stepAwait:
				m.streamAwaits(step.stream, step.other)
			case stepHandOver:
				m.actor, waiting = waiting, m.actor
				m.kernel(site, step.stream, step.length)
			case stepSyncStream:
				m.syncStream(site, step.stream)
			case stepSyncContext:
				m.syncContext(site, step.stream)
			case stepSyncEvent:
				m.syncOnEvent(site, step.stream)
			case stepDownload:
				m.download(site, step.stream)
			}
		}
	})
	return m
}

func TestGainIsWhatRunningWithoutTheSyncSaves(t *testing.T) {
	harness.Slow(t)
	rapid.Check(t, func(rt *rapid.T) {
		p := drawLoop(rt)
		recorded := p.run(t, nil)
		blame := blameOf(CriticalPath, &recorded.run)
		gains := map[string]int64{}
		for _, row := range blame.Rows {
			if row.Gain != 0 {
				gains[recorded.names[row.Stack-1]] += row.Gain
			}
		}
		for i, step := range p.steps {
			if step.kind < stepSyncStream {
				continue
			}
			group := []string{siteOf(i)}
			for _, stacks := range blame.Together {
				if slices.Contains(stacks, event.StackID(recorded.id(siteOf(i)))) {
					group = nil
					for _, stack := range stacks {
						group = append(group, recorded.names[stack-1])
					}
				}
			}
			got, want := gains[group[len(group)-1]], (recorded.now-p.run(t, nil, group...).now)*us
			if max(got-want, want-got) > max(want/10, recorded.now*us/50) {
				rt.Fatalf("%v gains %d µs, and running without it saves %d of %d", group, got/us, want/us, recorded.now)
			}
		}
	})
}

func TestWhatIfIsWhatRunningTheChangedProgramSaves(t *testing.T) {
	harness.Slow(t)
	rapid.Check(t, func(rt *rapid.T) {
		p := drawLoop(rt)
		recorded := p.run(t, nil)
		if saved := recorded.saved(Change{}); saved != 0 {
			rt.Fatalf("no change saves %d ns", saved)
		}
		var removed []string
		faster, change := map[string]int64{}, Change{Kernels: map[event.KernelID]float64{}}
		for i, step := range p.steps {
			switch site := siteOf(i); {
			case !rapid.Bool().Draw(rt, site):
			case step.kind >= stepSyncStream:
				removed = append(removed, site)
			case step.kind == stepKernel:
				faster[site], change.Kernels[event.KernelID(recorded.id(site))] = 4, 4
			}
		}
		got, want := recorded.saved(change, removed...), (recorded.now-p.run(t, faster, removed...).now)*us
		if max(got-want, want-got) > recorded.now*us/50 {
			rt.Fatalf("without %v and with %v, %d µs are predicted, and %d of %d saved", removed, faster, got/us, want/us, recorded.now)
		}
	})
}

// These schedules have races, hidden waits, lost records and all else that blame allows for.
func TestNoChangeMovesNothingAndNoRemovalCostsTime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawSchedule(t, allFeatures)
		every, same := map[event.StackID]bool{}, map[event.StackID]float64{}
		for _, call := range s.run.Calls {
			every[call.Stack] = true
		}
		for _, sample := range s.run.Samples {
			same[sample.Stack] = 1
		}
		model := NewWhatIf(Change{Host: same, Removals: []map[event.StackID]bool{nil, every}})
		for _, batch := range drawDelivery(t).cut(&s.run, s.Rand) {
			model.Add(batch)
		}
		if saved := model.Finish(); saved[0] != 0 || saved[1] < 0 {
			t.Fatalf("no change saves %d ns, and removing every wait %d", saved[0], saved[1])
		}
	})
}

func TestALongRunIsReplayedInStretches(t *testing.T) {
	harness.Slow(t)
	p := loopProgram{devices: 1, rounds: 1500, steps: []loopStep{
		{kind: stepBurst, length: 4000}, {kind: stepDownload}, {kind: stepSyncStream}, {kind: stepCompute, length: 1000},
	}}
	m := p.run(t, nil)
	wantMs := (m.now - p.run(t, nil, "step1", "step2").now) / 1000
	m.wantGains(shares{"step2": wantMs}, "step1 step2")
	m.wantSaved(Change{}, wantMs, "step1", "step2")
}
