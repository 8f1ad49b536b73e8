package loops

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestQuantilesAreWithinABucket(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var halves [2]counter
	var times []int64
	for i := range 10_000 {
		time := random.Int64N(1 << (10 + i%20))
		times = append(times, time)
		halves[i%2].add(time, Bucket{1, time})
	}
	slices.Sort(times)
	both := halves[0].histogram().With(halves[1].histogram())
	for share, want := range map[float64]int64{0.5: times[4999], 0.99: times[9899], 1: times[9999]} {
		if got := both.Quantile(share); got < want-want/60 || got > want+want/60 {
			t.Errorf("Quantile(%v) = %d, want about %d", share, got, want)
		}
	}
}

func TestASeriesKeepsEveryStepInFewPoints(t *testing.T) {
	const steps, stalled = 100_000, 77_777
	var early, late Series
	for step := range int64(steps) {
		time, to := int64(10), &early
		if step >= 60_001 {
			to = &late
		}
		if step == stalled {
			time = 5000
		}
		to.add(step, Point{1, time, time})
	}
	all, sum := late.With(early), Point{}
	for _, point := range all.Points {
		sum.add(point)
	}
	at := slices.IndexFunc(all.Points, func(p Point) bool { return p.Longest() == 5000 })
	if len(all.Points) > mostPoints || sum != (Point{steps, 10*steps + 4990, 5000}) || all.StepAt(at) > stalled || all.StepAt(at+1) <= stalled {
		t.Errorf("%d points add up to %v, with the stall from step %d", len(all.Points), sum, all.StepAt(at))
	}
}

func TestALoopFromAFileIsChecked(t *testing.T) {
	for name, spoil := range map[string]func(*Loop){
		"":                 func(*Loop) {},
		"no steps":         func(l *Loop) { l.Steps = 0 },
		"only warm-up":     func(l *Loop) { l.WarmUp = l.Steps },
		"no times":         func(l *Loop) { l.Times = nil },
		"a negative time":  func(l *Loop) { l.Times[0][1] = -1 },
		"a series too far": func(l *Loop) { l.Series.First, l.Series.Shift = 1<<40, 40 },
	} {
		l := Loop{Steps: 3, Time: 30, Times: Histogram{{3, 30}}}
		if spoil(&l); l.IsValid() != (name == "") {
			t.Errorf("with %q, IsValid = %t", name, l.IsValid())
		}
	}
}

func TestRolesGoByNames(t *testing.T) {
	const torch = "/venv/lib/python3.12/site-packages/torch/"
	for frame, want := range map[[2]string]Role{
		{"Module._call_impl", torch + "nn/modules/module.py"}:                Forward,
		{"Module._apply", torch + "nn/modules/module.py"}:                    Setup,
		{"_BaseDataLoaderIter.__next__", torch + "utils/data/dataloader.py"}: Data,
		{"gpt2_backward", "train.cu"}:                                        Backward,
		{"adamw_kernel<float>", ""}:                                          Optimizer,
		{"hadamard", ""}:                                                     NoRole,
		{"at::_ops::nll_loss_forward::call", ""}:                             NoRole,
	} {
		if got := (Roles{}).Of(frame[0], frame[1]); got != want {
			t.Errorf("%s has the role %q, want %q", frame[0], got, want)
		}
	}
}

// loopOf has steps that take so many milliseconds.
func loopOf(steps int64, timeOf func(step int64) int64) *Loop {
	var all timings
	l := &Loop{Steps: steps}
	for step := range steps {
		time := timeOf(step) * millisecond
		all.add(step, time)
		l.Longest = append(l.Longest, Step{Number: step, Time: time})
	}
	l.Times, l.Series, l.Longest = all.times.histogram(), all.series, longestOf(l.Longest)
	return l
}

// noise lengthens one step in n.
func noise(random *rand.Rand, n int, most int64) int64 {
	if random.IntN(n) > 0 {
		return 0
	}
	return random.Int64N(most)
}

func TestRegularSlowStepsAreToldFromNoise(t *testing.T) {
	for seed := range uint64(50) {
		for _, c := range []struct{ steps, every int64 }{{200, 50}, {300, 20}, {2000, 25}, {200, 0}, {2000, 0}} {
			random := rand.New(rand.NewPCG(seed, 1))
			l := loopOf(c.steps, func(step int64) int64 {
				if c.every > 0 && step%c.every == 7 {
					return 400 + random.Int64N(50)
				}
				return 10 + noise(random, 20, 40)
			})
			if got := l.SlowEvery(); got != c.every {
				t.Errorf("seed %d, %+v: SlowEvery = %d", seed, c, got)
			}
		}
	}
}

func TestDriftIsToldFromNoise(t *testing.T) {
	for seed := range uint64(50) {
		for _, growth := range []int64{0, 60} {
			random := rand.New(rand.NewPCG(seed, 2))
			l := loopOf(200, func(step int64) int64 { return 100 + growth*step/200 + noise(random, 3, 200) })
			if first, last, drifts := l.Series.Drift(); drifts != (growth > 0) {
				t.Errorf("seed %d, growth %d%%: Drift = %d, %d, %t", seed, growth, first, last, drifts)
			}
		}
	}
}
