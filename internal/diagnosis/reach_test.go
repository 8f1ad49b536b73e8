package diagnosis

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/attribution/loops"
	"gpublame/internal/testkit/madeup"
)

// syncing is 100 steps that run 10 ms on the GPU, sync, and leave it idle for 1 ms. Steps 50 and 51 take 211 ms.
func syncing(syncs, gainMs int64) *madeup.Run {
	r := madeup.New(1)
	r.Blame.Loops = []loops.Loop{madeup.Loop(100, 11, 211, 211)}
	work := r.Launch(r.Stack(script("train", 90), "cudaLaunchKernel"), "gemm", 100, 1000)
	r.Wait(r.Sync(r.Stack(script("train", 91), syncCall), event.Explicit, syncs, gainMs), work, 1000)
	r.Idle(r.Stack(script("train", 92), script("load", 5)), 100, 100)
	return r
}

func TestASyncSavesNothingByRunningAheadIntoWhatFollowsItsLoop(t *testing.T) {
	// Work on another stream could overlap, though.
	for other, want := range map[attribution.StreamLabel]time.Duration{1: 101 * ms, 2: 301 * ms} {
		r := syncing(100, 900)
		r.Launch(r.Stack(script("train", 93), "cudaLaunchKernel"), "reduce", 100, 200)
		for i := range r.Blame.Rows {
			r.Blame.Rows[i].Stream = 1
		}
		r.Blame.Rows[len(r.Blame.Rows)-1].Stream = other
		got := analyze(t, r)
		wantEqual(t, "gain and saving", []any{got.Verdict.Gain.Round(ms), got.Findings[0].Saves.Round(ms)}, []any{want, want})
	}
}

func TestAStallOutranksTheSyncOfEveryStep(t *testing.T) {
	for _, test := range []struct {
		syncs    int64
		function string
		want     string
	}{
		{100, "save", "host: save 400ms, train 100ms, load 0s"},
		{2, "save", "syncs: train 500ms, save 0s, load 0s"}, // without its own sync, the host is far enough ahead
		{100, "log", "syncs: train 500ms, log 0s, load 0s"}, // it made no step slow, so its gaps were only counted elsewhere
	} {
		r := syncing(test.syncs, 500)
		r.Idle(r.Stack(script("train", 94), script(test.function, 30)), 2, 400)
		got := analyze(t, r)
		var findings []string
		for _, f := range got.Findings {
			findings = append(findings, fmt.Sprint(f.Places[0].Function, " ", f.Saves))
		}
		wantEqual(t, "verdict and findings", fmt.Sprint(got.Verdict.Bound, ": ", strings.Join(findings, ", ")), test.want)
	}
}

func TestAStallOutranksTheDownloadThatFeedsIt(t *testing.T) {
	r := syncing(0, 0)
	download := r.Stack(script("train", 93), "cudaMemcpy")
	r.Wait(r.Sync(download, event.BlockingCopy, 2, 400), r.Launch(download, "copy DtoH", 2, 1), 500)
	r.Idle(r.Stack(script("train", 94), script("save", 30)), 2, 400)
	got := analyze(t, r)
	wantEqual(t, "verdict and top finding", []any{got.Verdict.Bound, got.Findings[0].Places[0].Function, got.Findings[0].Saves}, []any{BoundByHost, "save", 400 * ms})
}

func TestASlowStepIsShownAtTheFunctionThatTheLoopCalls(t *testing.T) {
	frame := func(function string, line int) loops.Frame {
		return loops.Frame{Function: function, File: "/src/train.py", Line: int64(line)}
	}
	for caller, want := range map[string]string{"train": "train.py:30 save, in pack", "evaluate": "train.py:94 evaluate, in pack"} {
		r := syncing(100, 0)
		r.Blame.Loops[0].Longest[0].Causes[0].Frames = []loops.Frame{frame("pack", 7), frame("save", 30), frame(caller, 94), frame("train", 95)}
		evaluation := madeup.Loop(10, 5)
		evaluation.Frames = []loops.Frame{frame("evaluate", 96), frame("train", 95)}
		r.Blame.Loops = append(r.Blame.Loops, evaluation)
		r.Launch(r.Stack(script("train", 95), script("evaluate", 96), "cudaLaunchKernel"), "gemm", 10, 50)
		wantEqual(t, "cause", analyze(t, r).Loops[0].Slow[0].Why(1, 80), "200 ms more at "+want)
	}
}

func TestAQueueOfProcessesIsNoFile(t *testing.T) {
	r := syncing(100, 0)
	stack := r.Stack(script("train", 89), "Connection._recv||/usr/lib/python3.12/multiprocessing/connection.py|1", "read|libc.so.6")
	r.Row(attribution.Key{Stack: stack, State: event.Blocked}, attribution.Values{GPUIdle: 500 * madeup.Ms, Gaps: 100})
	wantEqual(t, "title", analyze(t, r).Findings[0].Title, "GPU idle, waiting for a thread that was not running")
}
