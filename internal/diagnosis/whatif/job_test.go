package whatif_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"gpublame/internal/diagnosis/whatif"
	"gpublame/internal/testkit/madeup"
)

func saveJob(t testing.TB, job *madeup.Simulated) []string {
	t.Helper()
	paths, err := job.Save(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	return paths
}

func answerOnJob(t testing.TB, paths []string, q whatif.Question) *whatif.Result {
	t.Helper()
	result, err := whatif.Answer(paths, q)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// faults has a late host, a rank that is less late for another reason, and a rank with an extra kernel.
func faults(decode, augment, extra float64) madeup.Fault {
	return func(p *madeup.Program, _ int) float64 {
		switch p.Rank {
		case 4:
			p.Host("decode", decode)
		case 0:
			p.Host("augment", augment)
		case 6:
			p.Kernel(0, "extra", extra)
		}
		return 1
	}
}

func TestPredictionsForAJobMatchWhatItsFixesGain(t *testing.T) {
	type step = func(int, madeup.Fault) func(*madeup.Program, int)
	faster := func(name string, factor float64) []whatif.Speedup {
		return []whatif.Speedup{{Name: name, Factor: factor}}
	}
	for kind, step := range map[string]step{"data-parallel": madeup.DataParallel, "sharded": madeup.Sharded, "pipelined": madeup.Pipelined} {
		for _, size := range []madeup.Cluster{{Ranks: 8}, {Ranks: 16, HasOwnClocks: true}, {Ranks: 64}} {
			t.Run(fmt.Sprint(kind, " ", size.Ranks), func(t *testing.T) {
				if testing.Short() && size.Ranks > 8 {
					t.Skip()
				}
				run := func(fault madeup.Fault) *madeup.Simulated {
					size.Steps, size.Jitter, size.Step = 12, 0.02, step(size.Ranks, fault)
					return size.Run()
				}
				base := run(faults(40, 20, 12))
				paths := saveJob(t, base)
				for name, c := range map[string]struct {
					whatif.Question
					fixed madeup.Fault
				}{
					"the latest":      {whatif.Question{Host: faster("decode", 1000)}, faults(0.04, 20, 12)},
					"not the latest":  {whatif.Question{Host: faster("augment", 1000)}, faults(40, 0.02, 12)},
					"all of the late": {whatif.Question{Host: append(faster("decode", 1000), faster("augment", 1000)...), Kernels: faster("extra", 4)}, faults(0.04, 0.02, 3)},
				} {
					result := answerOnJob(t, paths, c.Question)
					predicted, measured := float64(result.Recorded-result.Predicted)/float64(base.Time), 1-float64(run(c.fixed).Time)/float64(base.Time)
					t.Logf("%s: predicted %.3f, measured %.3f", name, predicted, measured)
					if math.Abs(predicted-measured) > max(0.05*measured, 0.002) || len(result.Warnings) > 0 {
						t.Errorf("%s: predicted %.3f of the run, and measured %.3f; warnings %q", name, predicted, measured, result.Warnings)
					}
				}
			})
		}
	}
}

// overlapping waits for its kernel before it loads the next batch, unless that is fixed.
func overlapping(collective string, isFixed bool) madeup.Cluster {
	return madeup.Cluster{Ranks: 4, Steps: 40, Jitter: 0.01, Step: func(p *madeup.Program, _ int) {
		p.Host("load", 2+3*float64(p.Rank))
		p.Kernel(0, "layer", 20)
		p.Collective(0, collective, "world", 4, 1)
		if !isFixed {
			p.Sync("read_loss")
		}
	}}
}

func TestRemovingASyncOnAllRanksSavesWhatTheLatestGains(t *testing.T) {
	for _, collective := range []string{madeup.AllReduce, "exchange"} {
		base := overlapping(collective, false).Run()
		result := answerOnJob(t, saveJob(t, base), whatif.Question{Remove: []string{"read_loss"}})
		predicted, measured := float64(result.Recorded-result.Predicted), float64(base.Time-overlapping(collective, true).Run().Time)
		if math.Abs(predicted/measured-1) > 0.05 {
			t.Errorf("%s: predicted %.0f ms, and measured %.0f", collective, predicted/1e6, measured/1e6)
		}
	}
}

func TestWhatAJobLacksIsSaid(t *testing.T) {
	cluster := overlapping(madeup.AllReduce, false)
	cluster.HasOwnClocks = true
	paths := saveJob(t, cluster.Run())
	for want, some := range map[string][]string{"name the recordings of all ranks": paths[3:], "no file of rank 1. ": {paths[0], paths[2], paths[3]}} {
		if got := strings.Join(answerOnJob(t, some, whatif.Question{}).Warnings, "\n"); !strings.Contains(got, want) {
			t.Errorf("warnings = %q, want %q", got, want)
		}
	}
	if _, err := whatif.Answer([]string{paths[1], saveJob(t, cluster.Run())[1]}, whatif.Question{}); err == nil || !strings.Contains(err.Error(), "both have rank 1") {
		t.Errorf("error = %v, want two files of rank 1 to be refused", err)
	}
}

func TestALateRankIsFollowedThroughACollectiveOnTheCopyEngines(t *testing.T) {
	base := overlapping(madeup.CopyEngines, false).Run()
	result := answerOnJob(t, saveJob(t, base), whatif.Question{Host: []whatif.Speedup{{Name: "load", Factor: 2}}})
	// The latest rank loads for 11 ms a step.
	if saved := (result.Recorded - result.Predicted).Seconds() * 1e3 / 40; math.Abs(saved-5.5) > 0.5 {
		t.Errorf("it saves %.1f ms a step, want 5.5", saved)
	}
}

func TestALateHostIsNotAlignedWithOneThatOnlyRunsInStep(t *testing.T) {
	run := func(ms float64) *madeup.Simulated {
		return madeup.Cluster{Ranks: 6, Steps: 40, Jitter: 0.02, HasOwnClocks: true, Step: func(p *madeup.Program, step int) {
			madeup.LateHost(5, ms)(p, step)
			for range 40 {
				p.Kernel(0, "layer", 0.3)
				p.Collective(0, madeup.AllReduce, fmt.Sprint(p.Rank/2), 2, 0.03)
			}
			p.Collective(0, madeup.ReduceScatter, "world", 6, 1)
			p.Sync("read_loss")
		}}.Run()
	}
	base := run(20)
	result := answerOnJob(t, saveJob(t, base), whatif.Question{Host: []whatif.Speedup{{Name: "decode", Factor: 100}}})
	if predicted, measured := float64(result.Recorded-result.Predicted), float64(base.Time-run(0.2).Time); math.Abs(predicted/measured-1) > 0.05 {
		t.Errorf("predicted %.0f ms, and measured %.0f", predicted/1e6, measured/1e6)
	}
}

// cureOfLateRank returns the prediction for a job whose rank 1 is late, and how much of the true gain that is.
func cureOfLateRank(t *testing.T, c madeup.Cluster, step func(int, madeup.Fault) func(*madeup.Program, int)) (*whatif.Result, float64) {
	t.Helper()
	c.Steps, c.Jitter, c.Step = 12, 0.02, step(c.Ranks, madeup.LateHost(1, 30))
	base := c.Run()
	result := answerOnJob(t, saveJob(t, base), whatif.Question{Host: []whatif.Speedup{{Name: "decode", Factor: 100}}})
	c.Step = step(c.Ranks, madeup.LateHost(1, 0.3))
	return result, (1 - float64(result.Predicted)/float64(result.Recorded)) / (1 - float64(c.Run().Time)/float64(base.Time))
}

// tracedAt gives rank 1 some steps, and all the others some.
func tracedAt(from, to, othersFrom, othersTo int) func(int) (int, int) {
	return func(rank int) (int, int) {
		if rank == 1 {
			return from, to
		}
		return othersFrom, othersTo
	}
}

func TestCollectivesThatEndApartOrAreCutOffStillGiveTheGain(t *testing.T) {
	for name, c := range map[string]struct {
		madeup.Cluster
		step func(int, madeup.Fault) func(*madeup.Program, int)
	}{
		"two take turns":            {madeup.Cluster{Ranks: 2, Lag: 2.2, HasWallClocks: true}, madeup.FullySharded},
		"four take turns":           {madeup.Cluster{Ranks: 4, Lag: 2.2}, madeup.FullySharded},
		"in turns, and cut":         {madeup.Cluster{Ranks: 2, Lag: 2.2, HasWallClocks: true, Traced: tracedAt(0, 9, 3, 12)}, madeup.FullySharded},
		"the late one begins later": {madeup.Cluster{Ranks: 4, HasOwnClocks: true, Traced: tracedAt(3, 12, 0, 12)}, madeup.DataParallel},
		"both ends differ":          {madeup.Cluster{Ranks: 8, HasOwnClocks: true, Traced: tracedAt(0, 9, 3, 12)}, madeup.Sharded},
		"a late stage ends later":   {madeup.Cluster{Ranks: 8, HasWallClocks: true, Traced: tracedAt(0, 12, 0, 8)}, madeup.Pipelined},
	} {
		result, share := cureOfLateRank(t, c.Cluster, c.step)
		isSaid := strings.Contains(strings.Join(result.Warnings, ""), "different collectives")
		if math.Abs(share-1) > 0.06 || result.CannotTell != "" || isSaid != (c.Traced != nil) {
			t.Errorf("%s: it predicts %.2f of the gain, with the doubt %q and the warnings %q", name, share, result.CannotTell, result.Warnings)
		}
	}
}

func TestCollectivesThatCannotBeMatchedGiveNoFigure(t *testing.T) {
	// Neither their ends nor one order tells these communicators apart.
	for _, lag := range []float64{0.1, 0.5, 2.2} {
		if result, share := cureOfLateRank(t, madeup.Cluster{Ranks: 8, Lag: lag, HasOwnClocks: true}, madeup.Sharded); !strings.Contains(result.CannotTell, "from rank to rank") {
			t.Errorf("with a lag of %g ms it predicts %.2f of the gain, with the doubt %q", lag, share, result.CannotTell)
		}
	}
}

func TestFasterKernelsCountOnlyInTheTimeThatAllFilesCover(t *testing.T) {
	cluster := overlapping(madeup.AllReduce, false)
	cluster.HasOwnClocks, cluster.Traced = true, tracedAt(0, 40, 0, 20)
	result := answerOnJob(t, saveJob(t, cluster.Run()), whatif.Question{Kernels: []whatif.Speedup{{Name: "layer", Factor: 2}}})
	if saved := (result.Recorded - result.Predicted).Seconds() * 1e3; math.Abs(saved-200) > 10 {
		t.Errorf("it saves %.0f ms, want 10 in each of 20 steps", saved)
	}
}
