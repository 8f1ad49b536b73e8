package attribution_test

import (
	"math/rand/v2"
	"testing"

	. "gpublame/attribution"
	"gpublame/attribution/event"
)

func TestASleepUntilADeadlineIsAPauseAndNoGain(t *testing.T) {
	const steps = 200
	// Each takes when the step began, and when its work was done.
	for name, test := range map[string]struct {
		wake    func(step, began, done int64) int64
		varies  int64
		isPaced bool
	}{
		"every 20 ms":              {func(step, _, _ int64) int64 { return (step + 1) * 20_000 }, 1, true},
		"60 times a second":        {func(step, _, _ int64) int64 { return (step + 1) * 1_000_000 / 60 }, 1, true},
		"for the rest of a period": {func(_, began, _ int64) int64 { return began + 17_300 }, 1000, true},
		"for 10 ms":                {func(_, _, done int64) int64 { return done + 10_000 }, 1, false},
		"for 10 ms, of any step":   {func(_, _, done int64) int64 { return done + 10_000 }, 1000, false},
	} {
		t.Run(name, func(t *testing.T) {
			m, random := newMachine(t), rand.New(rand.NewPCG(1, 1))
			for step := range int64(steps) {
				began := m.now
				m.kernel("heavy", 0, 8000+random.Int64N(test.varies))
				m.syncStream("sync", 0)
				wake := test.wake(step, began, m.now) + 50 + random.Int64N(30)
				for time := m.now + 2000; time < wake; time += 4000 {
					m.sample("sleep", event.Sample{State: event.Blocked}, time)
				}
				m.now = wake
			}
			m.wantPhases(gpuIdle, map[string]Phase{"sleep blocked": map[bool]Phase{true: AwaitingRequest, false: Repeating}[test.isPaced], "sync [driver]": Repeating})
			share := float64(total(m.blameWithLoops(), gain)) / (steps * 8 * ms)
			if test.isPaced && share > 0.1 || !test.isPaced && share < 0.95 {
				t.Errorf("the sync gains %.2f of the kernels' time", share)
			}
		})
	}
}

func TestARoundPeriodMakesNoPauseOfARanksSleep(t *testing.T) {
	m := newMachine(t)
	for step := range int64(50) {
		m.kernel("ncclDevKernel_AllReduce", 0, 8000)
		m.syncStream("sync", 0)
		m.sample("sleep", event.Sample{State: event.Blocked}, m.now+2000, m.now+6000, m.now+10_000)
		m.now = (step + 1) * 20_000
	}
	m.wantPhases(gpuIdle, map[string]Phase{"sleep blocked": Repeating, "sync [driver]": Repeating})
}
