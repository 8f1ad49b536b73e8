package diagnosis

import (
	"fmt"
	"regexp"
	"slices"
	"testing"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/attribution/loops"
	"gpublame/internal/testkit/madeup"
)

// trainingSteps has two layers that call one operator, for 10 ms and 30 ms, and 80 ms of its backward node.
func trainingSteps() *madeup.Run {
	r := madeup.New(1)
	r.Blame.Loops = []loops.Loop{madeup.Loop(10, 15)}
	launch := func(ms int64, frames ...string) {
		r.Launch(r.Stack(slices.Concat(frames, []string{"cudaLaunchKernel"})...), "gemm", 10, ms)
	}
	const model, addmm = "Module._call_impl||" + madeup.Torch + "nn/modules/module.py|1", "torch::autograd::VariableType::addmm|libtorch_cpu.so"
	launch(10, "train||/src/train.py|90", model, "Attention.forward||/src/model.py|10", addmm)
	launch(30, "train||/src/train.py|90", model, "Head.forward||/src/model.py|20", addmm)
	launch(80, "train||/src/train.py|91", "Tensor.backward||"+madeup.Torch+"_tensor.py|1",
		"torch::autograd::generated::AddmmBackward0::apply|libtorch_cpu.so", "torch::autograd::VariableType::mm|libtorch_cpu.so")
	launch(5, "train||/src/train.py|92", "Adam.step||"+madeup.Torch+"optim/adam.py|1")
	r.Idle(r.Stack("train||/src/train.py|93", "log||/src/train.py|5", "dumps||/usr/lib/python3.12/json/__init__.py|1"), 10, 25)
	return r
}

func TestAStepIsDividedByEachKind(t *testing.T) {
	for by, want := range map[string]string{
		"phase":    "[backward 80ms forward 40ms log 25ms optimizer 5ms]",
		"module":   "[Head 90ms Attention 30ms train.py 30ms]",
		"function": "[model.py Head.forward 90ms model.py Attention.forward 30ms train.py log 25ms train.py train 5ms]",
		"range":    "[(no range) 150ms]",
	} {
		var parts []any
		for _, part := range Analyze(trainingSteps().Result(), Options{By: by}).Rollup.Parts {
			parts = append(parts, part.Name, part.Cost())
		}
		wantEqual(t, by, fmt.Sprint(parts), want)
	}
}

func TestPhasesHaveNamesThatAUserKnows(t *testing.T) {
	r := madeup.New(1)
	l := madeup.Loop(100, 15, 900)
	l.Longest[0].Causes[0].Frames = []loops.Frame{{Function: "__libc_start_main", Module: "libc.so.6"}}
	r.Blame.Loops = []loops.Loop{l}
	launch := func(ms int64, line string, ranges ...string) {
		stack := r.Stack("train||/src/train.py|"+line, "cudaLaunchKernel")
		r.Catalog.Stacks[stack-1].Ranges = ranges
		r.Launch(stack, "gemm", ms, ms)
	}
	launch(50, "1", "step 1", "attend")
	launch(40, "2", "step 2", "XlaModule:#hlo_module=jit_update,program_id=7#", "Thunk:#hlo_op=fusion#")
	launch(20, "3", "all2all")
	launch(8, "4", "## Backward pass ##")
	launch(7, "5", "backward")
	launch(6, "6", "cub::DeviceReduce::Sum")
	r.Idle(r.Stack("clone|libc.so.6", "syscall|libc.so.6"), 1, 5)
	r.Idle(r.Stack("[libc.so.6]|libc.so.6"), 1, 5)
	got := analyze(t, r)
	var names []string
	for _, part := range got.Phases {
		names = append(names, part.Name)
	}
	wantEqual(t, "phases", names, []string{"attend", "jit_update", "all2all", "backward", "library code", "train.py:6"})
	wantEqual(t, "second function", Analyze(r.Result(), Options{By: byFunction}).Rollup.Parts[1].Name, "library code")
	wantEqual(t, "cause", got.Loops[0].Slow[0].Why(1, 80), "885 ms more in library code")
}

func TestAFrameworksPlumbingNamesNoPhase(t *testing.T) {
	r := madeup.New(1)
	r.Blame.Loops = []loops.Loop{madeup.Loop(10, 15)}
	stack := r.Stack("train||/src/train.py|1", "_Wrapper.__call__||/venv/lib/python3.12/site-packages/layers/_jit.py|9", "cudaLaunchKernel")
	r.Catalog.Stacks[stack-1].Ranges = []string{"Thunk:#hlo_op=copy.3,unique_hlo_op_id=7#"}
	r.Launch(stack, "gemm", 10, 50)
	for by, want := range map[string]string{byPhase: "[train.py:1]", byRange: "[copy]"} {
		var names []string
		for _, part := range Analyze(r.Result(), Options{By: by}).Rollup.Parts {
			names = append(names, part.Name)
		}
		wantEqual(t, by, fmt.Sprint(names), want)
	}
}

func TestBackwardWorkIsShownAtItsForwardLine(t *testing.T) {
	top := analyze(t, trainingSteps()).TopLaunches[0]
	wantEqual(t, "top line", []any{top.Site.String(), top.Time, top.Backward}, []any{"model.py:20 Head.forward", 90 * ms, 60 * ms})
}

func TestASlowStepSaysWhatTheHostWasDoing(t *testing.T) {
	r := trainingSteps()
	l := madeup.Loop(100, 15, 900)
	l.Longest[0].Causes[0].Frames = slices.Insert(l.Longest[0].Causes[0].Frames, 0, loops.Frame{Function: event.FrameGC})
	r.Blame.Loops = []loops.Loop{l}
	got := analyze(t, r)
	slow := got.Loops[0].Slow[0]
	wantEqual(t, "slow step", []any{slow.Step, slow.Why(1, 80)}, []any{int64(50), "885 ms more at train.py:30 save, in Python's garbage collector"})
	wantEqual(t, "saving", got.Share(got.Findings[0]), "17%, 250 us a step")
}

func TestARunWithNoLoopGetsNoAdviceAboutOne(t *testing.T) {
	r := madeup.New(1)
	r.Phase = attribution.OneOff
	work := r.Launch(r.Stack("main||/src/app.cu|1", "cudaLaunchKernel"), "gemm", 2, 100)
	r.Wait(r.Sync(r.Stack("main||/src/app.cu|2", "cudaDeviceSynchronize"), event.Explicit, 1, 40), work, 50)
	r.Idle(r.Stack("main||/src/app.cu|3", "parse||/src/app.cu|9"), 1, 90)
	findings := analyze(t, r).Findings
	for _, f := range findings {
		if regexp.MustCompile(`loop|step`).MatchString(fmt.Sprint(f.Fixes)) {
			t.Errorf("the fixes are %q", f.Fixes)
		}
	}
	wantEqual(t, "findings", len(findings), 2)
}

func TestALoopThatIsCalledFromTwoLinesCountsTheStepsOfBoth(t *testing.T) {
	calledAt := func(function string, line int64) loops.Loop {
		l := madeup.Loop(10, 15)
		l.Frames = []loops.Frame{{Function: function, File: "/src/train.py", Line: 5}, {Function: "main", File: "/src/train.py", Line: line}}
		return l
	}
	r := trainingSteps()
	r.Blame.Loops = []loops.Loop{calledAt("epoch", 20), calledAt("epoch", 21), calledAt("evaluate", 22)}
	wantEqual(t, "a step's part of 100 ms", analyze(t, r).PerStep(100*ms), 5*ms)
}

func TestAnInstalledTrainersLoopIsCalledAtTheProgramsOwnLine(t *testing.T) {
	const trainer = "/venv/lib/python3.12/site-packages/trainer/"
	r := trainingSteps()
	r.Blame.Loops[0].Frames = []loops.Frame{
		{Function: "advance", File: trainer + "epoch.py", Line: 322}, {Function: "fit", File: trainer + "fit.py", Line: 9}, {Function: "main", File: "/src/train.py", Line: 47},
	}
	l := analyze(t, r).Loops[0]
	wantEqual(t, "lines", []string{l.Site.Position(), l.CalledAt.Position()}, []string{"epoch.py:322", "train.py:47"})

	r.Blame.Loops[0].Frames = []loops.Frame{{Function: "main", File: "/src/train.py", Line: 47}, {Function: "run", File: trainer + "app.py", Line: 9}}
	wantEqual(t, "the caller of a loop that only a launcher calls", analyze(t, r).Loops[0].CalledAt.Line, int64(0))
}
