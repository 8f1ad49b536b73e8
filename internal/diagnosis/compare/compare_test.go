package compare

import (
	"fmt"
	"strings"
	"testing"

	"gpublame/attribution/event"
	"gpublame/internal/diagnosis"
	"gpublame/internal/present/screen"
	"gpublame/internal/testkit/madeup"
)

// build is one version of a program. Its lines move by shift.
type build struct {
	untimed                  bool
	shift                    int
	kernel, idle             int64
	await, fetch, other      int64 // ms waited; with 0 the sync point is not there
	awaitGain, awaitsPerStep int64
	readBacks, moreKernels   int64
}

func (b build) report(t *testing.T) *diagnosis.Report {
	t.Helper()
	r := madeup.New(map[bool]int{false: 1}[b.untimed])
	stack := func(function string, line int, call string) event.StackID {
		return r.Stack(fmt.Sprintf("%s|app%d|/ci/%[2]d/app.cu|%d", function, b.shift, line+b.shift), call)
	}
	heavy := r.Launch(stack("launch", 1, "cudaLaunchKernel"), "heavy", 20, 1000+b.kernel)
	light := r.Launch(stack("launch", 2, "cudaLaunchKernel"), "light", 20, 500)
	r.Launch(stack("fetch", 20, "cudaMemcpy"), "copy DtoH", b.readBacks, 0)
	r.Launch(stack("launch", 2, "cudaLaunchKernel"), "light", b.moreKernels, 0)
	if b.await > 0 {
		r.Wait(r.Sync(stack("await", 10, "cudaStreamSynchronize"), event.Explicit, 20*max(b.awaitsPerStep, 1), b.awaitGain), heavy, b.await)
	}
	if b.fetch > 0 {
		r.Wait(r.Sync(stack("fetch", 20, "cudaMemcpy"), event.BlockingCopy, 20, 0), heavy, b.fetch)
	}
	if b.other > 0 {
		r.Wait(r.Sync(stack("other", 30, "cudaFree"), event.Free, 20, 0), light, b.other)
	}
	r.Idle(r.Stack(fmt.Sprint("parse|app|/src/io.cu|", 5+b.shift)), 20, b.idle)
	return diagnosis.Analyze(r.Result(), diagnosis.Options{})
}

func text(t *testing.T, before, after *diagnosis.Report, on screen.Screen) string {
	t.Helper()
	comparison, err := Runs(before, after)
	var out strings.Builder
	if err == nil {
		err = comparison.WriteText(&out, on)
	}
	if err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestComparisons(t *testing.T) {
	for name, test := range map[string]struct {
		old, new       build
		outcome, lists string
	}{
		"a rebuild with shifted lines": {
			build{await: 1000, idle: 500}, build{await: 1005, idle: 510, shift: 7},
			"NO CHANGE", "No wait, idle cause or kernel changed by more than noise.",
		},
		"a wait that only moved": {
			build{await: 1000, fetch: 1}, build{fetch: 1000, shift: 3},
			"NO CHANGE", `Moved:
  999 ms only moved from app.cu:10 await (cudaStreamSynchronize)
      to app.cu:23 fetch (cudaMemcpy)`,
		},
		"the same, with no GPU times": {
			build{await: 1000, other: 1, untimed: true}, build{other: 1000, untimed: true},
			"NO CHANGE", `Moved:
  999 ms only moved from app.cu:10 await (cudaStreamSynchronize)
      to app.cu:30 other (cudaFree)
Notes:
  The old run has no GPU times, so only waits are compared.
  The new run has no GPU times, so only waits are compared.`,
		},
		"a real gain": {
			build{await: 1000, fetch: 1, idle: 600}, build{fetch: 401},
			"FASTER  the part that repeats: 2.10 s -> 1.50 s (-29%).", `Better:
  app.cu:10 await (cudaStreamSynchronize): gone; it waited 1.00 s at 20 syncs
  GPU idle, in host code (io.cu parse): 600 ms -> 0 ns
Moved:
  400 ms of 1.00 s moved from app.cu:10 await (cudaStreamSynchronize)
      to app.cu:20 fetch (cudaMemcpy)`,
		},
		"a new wait for other work": {
			build{await: 500}, build{other: 500},
			"NO CHANGE", `Better:
  app.cu:10 await (cudaStreamSynchronize): gone; it waited 500 ms at 20 syncs
Worse:
  app.cu:30 other (cudaFree): new; it waits 500 ms at 20 syncs`,
		},
		"more syncs": {
			build{await: 500}, build{await: 500, awaitsPerStep: 3},
			"NO CHANGE", `Worse:
  app.cu:10 await (cudaStreamSynchronize): waits 500 ms -> 500 ms, 20 -> 60 syncs`,
		},
		"a slower kernel": {
			build{await: 1000}, build{await: 1500, kernel: 500},
			"SLOWER", `Worse:
  GPU time: heavy: 1.00 s -> 1.50 s
Waits of another length, through no change of their own:
  app.cu:10 await (cudaStreamSynchronize): waits 1.00 s -> 1.50 s`,
		},
		"a faster host, which leaves a wait more to gain": {
			build{await: 500, awaitGain: 500, idle: 1200}, build{await: 800, awaitGain: 800, idle: 900},
			"FASTER", `Better:
  GPU idle, in host code (io.cu parse): 1.20 s -> 900 ms
Waits of another length, through no change of their own:
  app.cu:10 await (cudaStreamSynchronize): waits 500 ms -> 800 ms`,
		},
		"fewer read-backs, in the same job": {
			build{readBacks: 40}, build{readBacks: 1},
			"NO CHANGE", "No wait, idle cause or kernel changed by more than noise.",
		},
		"another job": {
			build{readBacks: 40}, build{moreKernels: 40},
			"NO CHANGE", `No wait, idle cause or kernel changed by more than noise.
Notes:
  Apart from host copies, the old run has 40 launches and the new one 80; times compare only if both
    did the same job.`,
		},
		"a wait that now costs": {
			build{await: 500}, build{await: 900, awaitGain: 300},
			"NO CHANGE", `Worse:
  app.cu:10 await (cudaStreamSynchronize): waits 500 ms -> 900 ms`,
		},
	} {
		got := text(t, test.old.report(t), test.new.report(t), screen.Screen{Width: 100})
		if _, lists, _ := strings.Cut(got, "\n\n"); !strings.HasPrefix(got, test.outcome) || lists != test.lists+"\n" {
			t.Errorf("%s:\n%s\nwant %s, and:\n%s", name, got, test.outcome, test.lists)
		}
	}
}

func TestALongComparisonFitsTheScreen(t *testing.T) {
	before, after := build{}.report(t), build{}.report(t)
	for i := range 100 {
		after.WaitSites = append(after.WaitSites, diagnosis.WaitSite{Call: fmt.Sprint("cuda\x1b", i, strings.Repeat("x", 99)), Syncs: 1})
	}
	got := text(t, before, after, screen.Screen{Width: 60, Height: 23})
	if strings.Count(got, "\n") > 23 || !strings.Contains(got, " of 100; --all") || !strings.Contains(got, "at 1 sync\n") || strings.Contains(got, "\x1b") {
		t.Errorf("text:\n%s", got)
	}
}

func TestAWatchdogsCountIsNoChange(t *testing.T) {
	before, after := build{}.report(t), build{}.report(t)
	before.WaitSites = []diagnosis.WaitSite{{Call: "cudaStreamSynchronize", Syncs: 200, Passive: true}}
	after.WaitSites = []diagnosis.WaitSite{{Call: "cudaStreamSynchronize", Syncs: 260, Passive: true}}
	if got := text(t, before, after, screen.Screen{Width: 100}); !strings.Contains(got, "No wait, idle cause or kernel changed") {
		t.Errorf("text:\n%s", got)
	}
}

func TestARunWithoutCUDAIsRefused(t *testing.T) {
	if _, err := Runs(build{}.report(t), &diagnosis.Report{}); err == nil || !strings.Contains(err.Error(), "in the new run") {
		t.Errorf("error = %v, want one that names the new run", err)
	}
}
