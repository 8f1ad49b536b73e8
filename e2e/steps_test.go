package e2e

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"gpublame/internal/diagnosis"
	"gpublame/internal/testkit/harness"
)

func TestRequestsAreRecognisedHoweverTheyReachTheGPU(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	program := cases(t, "service")
	for way, isServer := range map[string]bool{
		"handed_on queue": true, "handed_on thread": true, "handed_on batches": false, "brokered direct": true, "brokered queue": true,
	} {
		parallel(t, way, func(t *testing.T) {
			harness.Retry(t, func() error {
				command := harness.Record(t, append([]string{program}, strings.Fields(way)...)...)
				command.Succeed()
				r := reportOf(t, command.Dir)
				if len(r.Loops) != 1 || r.Loops[0].Steps != 40 || isServer != r.Loops[0].Serves || isServer != (r.Time.Pauses > r.Verdict.Idle) {
					return fmt.Errorf("got the loops %+v, with %v of pauses and %v of idle time", r.Loops, r.Time.Pauses, r.Verdict.Idle)
				}
				return nil
			})
		})
	}
}

func TestTheSourceTellsABranchFromALoop(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	for _, level := range []string{"-O0", "-O3"} {
		program := cases(t, "branches", level)
		for _, name := range []string{
			"every_nth", "every_nth_after_a_call", "every_nth_after_one_kernel", "nested", "nested_in_a_call", "repeated_on_one_line", "all_in_one_branch",
		} {
			parallel(t, name+level, func(t *testing.T) {
				run := harness.Record(t, "--keep", "run.rec", program, name).Succeed()
				for _, file := range []string{harness.ProfileName, "run.rec"} {
					if l := reportOf(t, run.Dir, file).Loops; len(l) != 1 || l[0].Steps != 60 {
						t.Errorf("%s has the loops %+v, want one of 60 steps", file, l)
					}
				}
			})
		}
	}
}

func TestAWindowCanBeChosenAfterwards(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	folder := t.TempDir()
	items, ranged := harness.Recording(t, "two_items"), harness.Recording(t, "torch-nvtx")
	whole := reportOf(t, folder, items)
	some := reportOf(t, folder, "--steps", "10-59", items)
	if share := float64(some.Verdict.Span()) / float64(whole.Verdict.Span()); whole.Loops[0].Steps != 200 || some.Loops[0].Steps != 50 || math.Abs(share-0.25) > 0.01 {
		t.Errorf("%d steps of %d have %.3f of the time, want 50 of 200 and a quarter", some.Loops[0].Steps, whole.Loops[0].Steps, share)
	}
	if r := reportOf(t, folder, "--steps", "7", items); len(r.Loops) != 1 || r.Loops[0].Steps != 1 || r.Syncs != 2 {
		t.Errorf("one step has %d syncs and the loops %+v", r.Syncs, r.Loops)
	}
	if l := reportOf(t, folder, "--step", "train_step", "--steps", "7-8", items).Loops; len(l) != 1 || l[0].Steps != 2 {
		t.Errorf("two named steps have the loops %+v", l)
	}
	// The host's time after a step's last call is that step's.
	first, second := reportOf(t, folder, "--steps", "10-19", items), reportOf(t, folder, "--steps", "20-59", items)
	if lost := some.Verdict.Span() - first.Verdict.Span() - second.Verdict.Span(); lost.Abs() > 100*time.Microsecond {
		t.Errorf("%v lie between two windows of steps", lost)
	}
	for _, end := range []string{"10.501", "10.502", "10.503", "10.504"} {
		if after := reportOf(t, folder, "--time", "10-"+end, items).Time.After; after != 0 {
			t.Errorf("a window that ends in the loop at %s s leaves out its last %v", end, after)
		}
	}
	if r := reportOf(t, folder, "--time", "10-10.5", items); r.Wall != 500*time.Millisecond || r.Verdict.Bound != whole.Verdict.Bound {
		t.Errorf("half a second takes %v, and is bound by %s", r.Wall, r.Verdict.Bound)
	}
	all, inRange := reportOf(t, folder, "--by", "range", ranged), reportOf(t, folder, "--range", "eval*", ranged)
	i := slices.IndexFunc(all.Rollup.Parts, func(p diagnosis.Part) bool { return p.Name == "evaluate" })
	if i < 0 || inRange.Launches < all.Rollup.Parts[i].Launches || inRange.Launches >= all.Launches {
		t.Errorf("the range has %d launches, and the rollup is %+v", inRange.Launches, all.Rollup.Parts)
	}
	wantText(t, harness.Gpublame(t, "whatif", "--steps", "10-59", items).Succeed().Stdout, "Recorded 645 ms")
	wantText(t, harness.Gpublame(t, "timeline", "--steps", "10-11", items).In(folder).Succeed().Stderr, "4 waits")
}

func TestARangeInsideAStepKeepsTheSteps(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	for _, test := range []struct {
		recording, steps string
		want             int64
	}{
		{"gmm", "0-", 598}, {"gmm", "100-199", 100}, {"gmm", "5-7", 3},
		{"nanogpt", "0-", 36}, // its ranges are on the autograd thread
	} {
		l := reportOf(t, t.TempDir(), "--range", "cub::*", "--steps", test.steps, harness.Recording(t, "programs/"+test.recording)).Loops
		if len(l) != 1 || l[0].Steps != test.want || l[0].Median == 0 {
			t.Errorf("%+v: got the loops %+v", test, l)
		}
	}
}

func TestOneStepIsOfTheWholeRunsLoop(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"programs/trainer", "nccl_ranks"} {
		whole, one := reportOf(t, t.TempDir(), harness.Recording(t, name)), reportOf(t, t.TempDir(), "--steps", "25", harness.Recording(t, name))
		all, l := whole.Loops[0], one.Loops[0]
		if l.Site != all.Site || l.Steps != 1 || (l.Median-all.Median).Abs() > all.Median/10 || (one.Verdict.Span()-l.Median).Abs() > l.Median/50 || one.Trust.Cost > whole.Trust.Cost/20 {
			t.Errorf("%s: got %+v in %v, at a cost of %v; the run has %+v", name, l, one.Verdict.Span(), one.Trust.Cost, all)
		}
	}
}

func TestThePhasesAddUpToTheSteps(t *testing.T) {
	t.Parallel()
	// Two ranks on one GPU, and two streams side by side.
	for _, name := range []string{"nccl_ranks", "parallel-O2", "programs/trainer"} {
		r := reportOf(t, t.TempDir(), harness.Recording(t, name))
		var sum time.Duration
		for _, phase := range r.Phases {
			sum += phase.GPU + phase.Idle
		}
		if span := r.Verdict.Span(); (sum - span).Abs() > span/100 {
			t.Errorf("%s: the phases take %v, and the steps %v", name, sum, span)
		}
	}
}

func TestTheNextCommandsReadTheSameWindow(t *testing.T) {
	t.Parallel()
	items := harness.Recording(t, "two_items")
	next := reportOf(t, t.TempDir(), "--steps", "10-59", "--time", "1s-", items).Next
	want := []string{"gpublame whatif --steps 10-59 --time 1s- " + items, "gpublame view --steps 10-59 --time 1s- " + items}
	if !slices.EqualFunc(next, want, func(step diagnosis.Step, command string) bool { return step.Command == command }) {
		t.Errorf("got %q, want %q", next, want)
	}
}

func TestAFileThatIsNamedTwiceCountsOnce(t *testing.T) {
	t.Parallel()
	items := harness.Recording(t, "two_items")
	once, twice := reportOf(t, t.TempDir(), items), reportOf(t, filepath.Dir(items), items, "./"+filepath.Base(items))
	if twice.Syncs != once.Syncs {
		t.Errorf("got %d syncs, want %d", twice.Syncs, once.Syncs)
	}
}
