package diagnosis

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/attribution/loops"
	"gpublame/internal/testkit/madeup"
)

func script(function string, line int) string {
	return fmt.Sprintf("%s||/src/train.py|%d", function, line)
}

// inTorch returns a stack that ends in some operators and a call.
func inTorch(frames []string, call string, operators ...string) []string {
	return slices.Concat(frames, madeup.Operators(operators...), []string{call})
}

// smallSteps launches 10,000 kernels of 2 us from each of some lines, with 100 ms of idle time between them.
func smallSteps(r *madeup.Run, function string, lines ...int) {
	for _, line := range lines {
		stack := r.Stack(inTorch([]string{script("main", 50), script(function, line)}, "cudaLaunchKernel", "add")...)
		r.Launch(stack, "add", 10_000, 20)
		r.Idle(stack, 10_000, 100)
		r.Row(attribution.Key{Stack: stack, State: event.Running}, attribution.Values{HostTime: 110 * madeup.Ms})
	}
}

// readBack adds 10,000 read-backs of a number, which gain as long as they wait.
func readBack(r *madeup.Run, frames []string, ms int64, operators ...string) {
	stack := r.Stack(inTorch(frames, syncCall, operators...)...)
	r.Wait(r.Sync(stack, event.BlockingCopy, 10_000, ms), r.Launch(stack, "copy DtoH", 1000, 1), ms)
	r.Idle(stack, 10_000, ms)
}

func TestAReadBackTakesTheSmallLaunchesThatFeedIt(t *testing.T) {
	r := madeup.New(1)
	smallSteps(r, "solve", 10, 11, 12)
	smallSteps(r, "converged", 3, 4)
	readBack(r, []string{script("main", 50), script("converged", 4)}, 30, "is_nonzero", "item")
	top := analyze(t, r).Findings[0]
	wantEqual(t, "the top finding", []any{top.Places[0].Site.String(), top.Saves}, []any{"train.py:4 converged", (30 + 2*110) * ms})
}

func TestNumbersThatAFunctionReadsOneByOneAreOneFinding(t *testing.T) {
	r := madeup.New(1)
	smallSteps(r, "paste", 3, 4, 9)
	for _, line := range []int{3, 4} {
		readBack(r, []string{script("main", 50), script("paste", line)}, 10, "item")
	}
	top := analyze(t, r).Findings[0]
	wantEqual(t, "lines, saving and fix", []any{len(top.Places), top.Saves, strings.Contains(top.Fixes[0], "tolist")}, []any{2, 240 * ms, true})
}

func TestAGraphComesWithTheSyncsThatMustGoUnlessThoseAreAnEditOfTheirOwn(t *testing.T) {
	for _, test := range []struct {
		syncLines []int
		gain      int64
		want      string
	}{
		{[]int{30}, 0, "360ms []"},
		{[]int{12}, 0, "360ms [train.py:12 step]"},
		{[]int{5, 12}, 0, "360ms [train.py:12 step]"},
		{[]int{12}, 60, "0s [train.py:12 step]"},
		{[]int{11, 12, 13, 14, 15, 16, 17, 18, 19}, 0, "0s"},
	} {
		r := madeup.New(1)
		smallSteps(r, "step", 10, 11, 23, 24)
		for _, line := range test.syncLines {
			r.Sync(r.Stack(script("main", 50), script("step", line), syncCall), event.Explicit, 100, test.gain)
		}
		findings := analyze(t, r).Findings
		graph := findings[slices.IndexFunc(findings, func(f Finding) bool { return f.Cause == patternLaunches })]
		if got := fmt.Sprint(graph.Saves, " ", graph.BlockedBy); !strings.HasPrefix(got, test.want) || strings.Contains(graph.Fixes[0], "SYNCS") {
			t.Errorf("%v: the saving and the syncs in the way are %s, and the fix %q", test, got, graph.Fixes[0])
		}
	}
}

func TestNoGraphHoldsTheHostsAnswerToADownload(t *testing.T) {
	for answered, want := range map[bool]string{false: "remove the syncs at train.py:12, and replay train.py:10-24", true: "replay train.py:22-24"} {
		r := madeup.New(1)
		smallSteps(r, "step", 10, 11, 22, 23, 24)
		copyAt := func(line int, direction string) {
			stack := r.Stack(inTorch([]string{script("main", 50), script("step", line)}, syncCall, "to", "copy_")...)
			r.Launch(stack, direction, 100, 0)
			r.Sync(stack, event.BlockingCopy, 100, 0)
		}
		if copyAt(12, "copy DtoH"); answered {
			copyAt(14, "copy HtoD")
		}
		if fix := analyze(t, r).Findings[0].Fixes[0]; !strings.HasPrefix(fix, want) {
			t.Errorf("got %q, want %q", fix, want)
		}
	}
}

func TestAGraphSavesWhatFeedsTheSyncsThatMustGo(t *testing.T) {
	r := madeup.New(1)
	smallSteps(r, "step", 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30)
	smallSteps(r, "step", 20)
	readBack(r, []string{script("main", 50), script("step", 20)}, 10, "item")
	top := analyze(t, r).Findings[0]
	// The idle time of 21 lines and of the sync, less 1 us a launch.
	wantEqual(t, "the top finding", []any{top.Cause, len(top.BlockedBy), top.Saves}, []any{patternLaunches, 1, (2110 - 211) * ms})
}

func TestTheHostTimeBetweenGraphsIsASavingButNotThatBetweenTheirNodes(t *testing.T) {
	for leaf, want := range map[event.LeafKind]time.Duration{event.NoLeaf: 290 * ms, event.LaunchLatency: 0} {
		r := madeup.New(1)
		stack := r.Stack(at(10), "cudaGraphLaunch")
		r.Launch(stack, "add", 10_000, 20)
		r.Row(attribution.Key{Stack: stack, Leaf: event.Leaf{Kind: leaf}}, attribution.Values{GPUIdle: 300 * madeup.Ms, Gaps: 10_000})
		wantEqual(t, "the saving", analyze(t, r).Findings[0].Saves, want)
	}
}

func TestSmallUploadsTakeTheirHostCodeAndAreNoReadBacks(t *testing.T) {
	r := madeup.New(1)
	smallSteps(r, "step", 9)
	for _, line := range []int{3, 4} {
		stack := r.Stack(slices.Concat([]string{script("main", 50), script("step", line), "THPVariable_tensor|libtorch_python.so"}, madeup.Operators("copy_"), []string{"cudaMemcpyAsync"})...)
		r.Wait(r.Sync(stack, event.BlockingCopy, 10_000, 10), r.Launch(stack, "copy HtoD", 10_000, 10), 10)
		r.Idle(stack, 10_000, 100)
		r.Row(attribution.Key{Stack: stack, State: event.Running}, attribution.Values{HostTime: 90 * madeup.Ms})
	}
	top := analyze(t, r).Findings[0]
	wantEqual(t, "lines, saving and fix", []any{len(top.Places), top.Saves, strings.Contains(top.Fixes[0], "once")}, []any{2, 200 * ms, true})
}

func TestWorkOnCPUTensorsIsNoCostOfLaunching(t *testing.T) {
	r := madeup.New(1)
	smallSteps(r, "step", 3, 5)
	r.Idle(r.Stack(inTorch([]string{script("main", 50), script("step", 4)}, "at::native::AVX2::exponential_kernel|libtorch_cpu.so", "multinomial")...), 5000, 600)
	top := analyze(t, r).Findings[0]
	wantEqual(t, "the top finding", []any{top.Cause, top.Saves, top.Places[0].Site.String()}, []any{patternCPUTensors, 600 * ms, "train.py:4 step"})
}

func TestAHostFunctionIsOneFindingThoughItUsesCPUTensors(t *testing.T) {
	r, _ := busy()
	r.Idle(r.Stack(at(12), script("augment", 3)), 10, 100)
	r.Idle(r.Stack(inTorch([]string{at(12), script("augment", 4), script("noise", 9)}, "at::native::AVX2::normal_kernel|libtorch_cpu.so", "normal_")...), 10, 200)
	wantEqual(t, "findings", outline(analyze(t, r).Findings), "host_code 300ms 20: train.py:4 train.py:3")
}

func TestADownloadIsARoundTripOnlyIfTheUploadRepeatsWithIt(t *testing.T) {
	for uploads, want := range map[int64]bool{1: false, 10: true} {
		r, work := busy()
		up := r.Launch(r.Stack(at(3), "cudaMemcpy"), "copy HtoD", uploads, 1)
		download := r.Stack(at(12), "cudaMemcpy")
		down := r.Launch(download, "copy DtoH", 10, 1)
		r.Row(up, attribution.Values{Copied: 1000 * uploads})
		r.Row(down, attribution.Values{Copied: 1000 * 10})
		r.Wait(r.Sync(download, event.BlockingCopy, 10, 300), work, 900)
		wantEqual(t, fmt.Sprint("a round trip, with ", uploads, " uploads"), strings.Contains(analyze(t, r).Findings[0].Fixes[0], "next upload"), want)
	}
}

func TestAGraphOfLaunchesWithNoLinesIsOfTheStep(t *testing.T) {
	r := madeup.New(1)
	stack := r.Stack(inTorch(nil, "cudaLaunchKernel", "add")...)
	r.Launch(stack, "add", 10_000, 20)
	r.Idle(stack, 10_000, 100)
	if fix := analyze(t, r).Findings[0].Fixes[0]; !strings.HasPrefix(fix, "replay the step as") {
		t.Errorf("the fix is %q", fix)
	}
}

func TestNoGraphIsPromisedWhereNothingRepeats(t *testing.T) {
	table := slices.Clone(builtinAdvice())
	table.withoutLoop()
	for _, entry := range table {
		if entry.needsNoSync && (!entry.hasNoEstimate || strings.Contains(entry.fix, "SYNCS")) {
			t.Errorf("with no loop, %v promises a saving or names syncs: %q", entry.conditions, entry.fix)
		}
	}
}

func TestElementwiseKernelsAreWorthFusingWhereFewOthersComeBetween(t *testing.T) {
	for products, want := range map[int64]time.Duration{0: 850 * ms, 20: 700 * ms, 100: 0} {
		r := madeup.New(1)
		var last attribution.Key
		for line := range 10 {
			last = r.Launch(r.Stack(inTorch([]string{script("main", 50), script("gelu", line+1)}, "cudaLaunchKernel", "mul")...), "vectorized_elementwise_kernel", 10, 100)
		}
		r.Launch(r.Stack(script("main", 50), script("gelu", 20), "cudaLaunchKernel"), "gemm", products, products)
		r.Wait(r.Sync(r.Stack(script("main", 51), syncCall), event.Explicit, 10, 0), last, 950)
		var saves time.Duration
		for _, f := range analyze(t, r).Findings {
			saves += f.Saves
		}
		wantEqual(t, fmt.Sprint("the saving, with ", products, " products"), saves, want)
	}
}

func TestARemovableCauseOutranksTheSyncThatExposesIt(t *testing.T) {
	for call, want := range map[string]string{
		"cudaGraphInstantiate":             "graph_setup 300ms [], explicit 100ms [1], host_code 0s [2]",
		"pthread_cond_timedwait|libc.so.6": "gil 300ms [], explicit 100ms [1], host_code 0s [2]",
		"parse|app|/src/io.cu|1":           "explicit 400ms [], host_code 0s [1], host_code 0s [1]",
	} {
		r, work := busy()
		r.Wait(r.Sync(r.Stack(at(11), syncCall), event.Explicit, 10, 400), work, 900)
		r.Idle(r.Stack(at(12), script("step", 3), call), 10, 300)
		r.Idle(r.Stack(at(13), "log|app|/src/io.cu|9"), 10, 100)
		var got []string
		for _, f := range analyze(t, r).Findings {
			got = append(got, fmt.Sprint(f.Cause, " ", f.Saves, " ", f.After))
		}
		wantEqual(t, "findings", strings.Join(got, ", "), want)
	}
}

func TestASearchForKernelsOwnsItsWorkAndItsWaits(t *testing.T) {
	r, _ := busy()
	search := []string{script("step", 5), "at::native::get_plans_from_find|libtorch_cuda.so"}
	trial := r.Launch(r.Stack(append(search, "cuLaunchKernel")...), "conv", 100, 300)
	r.Wait(r.Sync(r.Stack(append(search, "emptyCache|libc10_cuda.so", "cudaFree")...), event.Free, 10, 50), trial, 300)
	r.Idle(r.Stack(search...), 10, 200)
	got := analyze(t, r).Findings
	wantEqual(t, "findings", outline(got), "autotune 500ms 10: train.py:5")
	if !strings.Contains(got[0].Fixes[0], "cudnn.benchmark") {
		t.Errorf("the fix is %q", got[0].Fixes)
	}
}

func TestOnlyAProgramThatEmptiesTheCacheIsToldNotTo(t *testing.T) {
	for _, empties := range []bool{false, true} {
		r, _ := busy()
		r.Idle(r.Stack(inTorch([]string{script("step", 7)}, "cudaMalloc", "empty")...), 10, 300)
		if empties {
			r.Sync(r.Stack(script("step", 9), "empty_cache||"+madeup.Torch+"cuda/memory.py|1", "cudaFree"), event.Free, 10, 0)
		}
		if fix := analyze(t, r).Findings[0].Fixes[0]; strings.Contains(fix, "empty_cache") != empties {
			t.Errorf("the program calls empty_cache: %t; the fix is %q", empties, fix)
		}
	}
}

func TestEmptyingTheCacheAndAllocatingAnewAreOneEdit(t *testing.T) {
	r, _ := busy()
	r.Idle(r.Stack(inTorch([]string{script("step", 7)}, "cudaMalloc", "empty")...), 10, 300)
	r.Sync(r.Stack(script("step", 9), "empty_cache||"+madeup.Torch+"cuda/memory.py|1", "cudaFree"), event.Free, 200, 100)
	if got := analyze(t, r).Findings; len(got) != 1 {
		t.Errorf("the findings are %+v", got)
	}
}

func TestSlowProductsAreAFindingWithAFasterFormAndNoEasierCure(t *testing.T) {
	for _, test := range []struct {
		device       string
		idle, causes int64
		want         time.Duration
	}{{"NVIDIA H100 80GB HBM3", 0, 1, 800 * ms}, {"Tesla V100", 0, 1, 0}, {"NVIDIA H100 80GB HBM3", 900, 1, 0}, {"NVIDIA H100 80GB HBM3", 900, 9, 800 * ms}} {
		r := madeup.New(1)
		r.Catalog.Devices[0].Name = test.device
		product := r.Launch(r.Stack(at(10), "cuLaunchKernel"), "cutlass_80_simt_sgemm_256x128_8x4_nn_align1", 10, 1000)
		r.Wait(r.Sync(r.Stack(at(11), syncCall), event.Explicit, 10, 0), product, 950)
		for i := range test.causes {
			r.Idle(r.Stack(at(12), script(fmt.Sprint("part", i), 1)), 10, test.idle/test.causes)
		}
		got, saves := analyze(t, r), time.Duration(0)
		for _, f := range got.Findings {
			if f.Kind == Work {
				saves = f.Saves
			}
		}
		wantEqual(t, fmt.Sprint(test), []any{saves, got.WorkKinds[0].Name}, []any{test.want, "matrix products"})
	}
}

func TestADistributionsCheckIsSwitchedOffByItsArgument(t *testing.T) {
	for _, function := range []string{"Distribution.__init__", "Distribution._validate_sample"} {
		r, _ := busy()
		readBack(r, []string{script("act", 7), function + "||" + madeup.Torch + "distributions/distribution.py|76"}, 300, "is_nonzero", "item")
		if fix := analyze(t, r).Findings[0].Fixes[0]; !strings.HasPrefix(fix, "pass validate_args=False") {
			t.Errorf("for %s the fix is %q", function, fix)
		}
	}
}

func TestOnlyTheEnginesOwnCheckIsTakenForAnomalyDetection(t *testing.T) {
	const engine, item = "torch::autograd::Engine::evaluate_function|libtorch_cpu.so", "at::Tensor::item<bool>|libtorch_cpu.so"
	for want, frames := range map[string][]string{
		"remove torch.autograd.set_detect_anomaly": {script("step", 7), engine, item},
		"keep it on the GPU":                       {script("step", 7), engine, "torch::autograd::generated::details::prod_backward|libtorch_cpu.so", item},
	} {
		r, _ := busy()
		readBack(r, frames, 300, "item")
		if fix := analyze(t, r).Findings[0].Fixes[0]; !strings.HasPrefix(fix, want) {
			t.Errorf("the fix is %q, want %q", fix, want)
		}
	}
}

func TestCuPysCopyBeforeAnUploadIsAvoidedByPinning(t *testing.T) {
	const cupy = "/venv/lib/python3.12/site-packages/cupy/"
	r, _ := busy()
	r.Idle(r.Stack(script("step", 5), "asarray||"+cupy+"_creation/from_data.py|88", "__pyx_f_4cupy_5_core_4core__array_default|"+cupy+"_core/core.so"), 100, 800)
	if fix := analyze(t, r).Findings[0].Fixes[0]; !strings.Contains(fix, "cupyx.empty_pinned") {
		t.Errorf("the fix is %q", fix)
	}
}

func TestAWaitIsNamedByWhatTheUserCalled(t *testing.T) {
	const installed = "/venv/lib/python3.12/site-packages/"
	for want, frames := range map[string][]string{
		"app.cu:11 loop (cublasSdot_v2), from unknown code: keep results on the GPU (cublasSetPointerMode": {at(11), "cublasSdot_v2|libcublas.so.13", "[libcublas.so.13]|libcublas.so.13"},
		"sim.py:7 step (Sim::rebuildList), from train.py:3 main: read it less often": {
			script("main", 3), "step||" + installed + "sim/sim.py|7", "_wrap_step|venv/site-packages/sim/_sim.so", "Sim::rebuildList|libSim.so",
		},
	} {
		r, work := busy()
		stack := r.Stack(append(frames, "cudaMemcpy")...)
		r.Launch(stack, "copy DtoH", 10, 0)
		r.Wait(r.Sync(stack, event.BlockingCopy, 10, 100), work, 500)
		f := analyze(t, r).Findings[0]
		if got := fmt.Sprintf("%s, from %s: %s", f.Places[0], f.Places[0].CalledFrom, f.Fixes[0]); !strings.HasPrefix(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestOneStallDoesNotTakeTheGainOfAWaitInEveryStep(t *testing.T) {
	r := madeup.New(1)
	smallSteps(r, "step", 3)
	readBack(r, []string{script("main", 50), script("log", 8)}, 200, "nonzero")
	r.Idle(r.Stack(script("main", 51), "[python gc]"), 1, 900)
	findings := analyze(t, r).Findings
	wantEqual(t, "the first two", []any{findings[0].Cause, findings[1].Kind, findings[1].Saves}, []any{patternGC, Wait, 200 * ms})
}

func TestPinningACopyAndNotWaitingForItSaveItsTimeOnlyOnce(t *testing.T) {
	r := madeup.New(1)
	stack := r.Stack(inTorch([]string{script("main", 50)}, "cudaMemcpyAsync", "to", "copy_")...)
	copied := attribution.Key{Stack: stack, Device: 1, Reason: event.PageableCopy, Leaf: event.Leaf{Kind: event.GPUWork, Work: event.CopyHtoD}}
	r.Row(copied, attribution.Values{Launches: 40, GPUTime: 500 * madeup.Ms, Copied: 40 * 75e6})
	r.Wait(r.Sync(stack, event.PageableCopy, 40, 450), copied, 500)
	r.Idle(r.Stack(script("main", 51)), 40, 450)
	r.Launch(r.Stack(script("main", 52), "cudaLaunchKernel"), "gemm", 40, 1000)
	top := analyze(t, r).Findings[0]
	wantEqual(t, "saving and fix", []any{top.Saves, strings.Contains(top.Fixes[0], "pin_memory")}, []any{500 * ms, true})
}

func TestEachPieceOfHostCodeStaysBelowAWaitThatIsWithinReach(t *testing.T) {
	r, work := busy()
	r.Wait(r.Sync(r.Stack(at(11), syncCall), event.Explicit, 10, 400), work, 900)
	r.Idle(r.Stack(at(12), "parse|app|/src/io.cu|1"), 10, 1000)
	r.Idle(r.Stack(at(13), "log|app|/src/io.cu|9"), 10, 900)
	var got []string
	for _, f := range analyze(t, r).Findings {
		got = append(got, fmt.Sprint(f.Places[0].Function, " ", f.AloneSaves, " ", f.After))
	}
	wantEqual(t, "findings", strings.Join(got, ", "), "loop 400ms [], parse 1s [1], log 900ms [1]")
}

func TestFeedingThatTheGPUWouldHideSavesNothing(t *testing.T) {
	r, work := busy()
	line := []string{script("main", 50), script("converged", 4)}
	smallSteps(r, "converged", 4)
	r.Wait(r.Sync(r.Stack(inTorch(line, syncCall, "is_nonzero", "item")...), event.BlockingCopy, 1000, 200), work, 900)
	r.Idle(r.Stack(at(12), "log|app|/src/io.cu|9"), 1000, 400)
	wantEqual(t, "the gain and the small kernels", analyze(t, r).Findings[0].Saves, (200+20)*ms)
}

func TestAWaitInASmallHelperShowsTheCallerThatWaitsMost(t *testing.T) {
	r, work := busy()
	for i, waited := range []int64{300, 250, 250} {
		frames := []string{at(20 + i), script("log", 30+10*min(i, 1)), script("mean", 8), script("to_host", 5), syncCall}
		r.Wait(r.Sync(r.Stack(frames...), event.Explicit, 10, 100), work, waited)
	}
	r.Wait(r.Sync(r.Stack(at(20), script("log", 35), syncCall), event.Explicit, 10, 50), work, 50)
	findings := analyze(t, r).Findings
	wantEqual(t, "the callers", []string{findings[0].Places[0].CalledFrom.String(), findings[1].Places[0].CalledFrom.File}, []string{"train.py:40 log", ""})
}

func TestAGraphsFixSaysWhereItBeginsAndEnds(t *testing.T) {
	r := madeup.New(1)
	smallSteps(r, "step", 10, 11, 14)
	if fix := analyze(t, r).Findings[0].Fixes[0]; !strings.HasPrefix(fix, "replay train.py:10-14 as") {
		t.Errorf("the fix is %q", fix)
	}
}

func TestDataThatMakesARoundTripMayStayOnTheGPU(t *testing.T) {
	for other, want := range map[string]bool{"copy HtoD": true, "copy DtoH": false} {
		r, work := busy()
		for line, kind := range []string{other, "copy DtoH"} {
			stack := r.Stack(at(20+10*line), "cudaMemcpy")
			r.Row(r.Launch(stack, kind, 10, 1), attribution.Values{Copied: 1e7})
			r.Wait(r.Sync(stack, event.BlockingCopy, 10, int64(100*line)), work, int64(500*line))
		}
		wantEqual(t, "after a "+other, strings.Contains(analyze(t, r).Findings[0].Fixes[0], "in a kernel"), want)
	}
}

func TestOnlyAProgramsOwnMatrixProductIsComparedWithCuBLAS(t *testing.T) {
	for kernel, want := range map[string]bool{"matmul_forward": true, "sm90_xmma_gemm_tf32": false} {
		r := madeup.New(1)
		r.Launch(r.Stack(at(10), "cudaLaunchKernel"), kernel, 10, 1000)
		result := r.Result()
		result.Simulated = false
		wantEqual(t, kernel, strings.Contains(Analyze(result, Options{}).TopLaunches[0].Hint, "cuBLAS"), want)
	}
}

func TestAGraphHoldsNeitherAnotherLoopNorWhatComesBeforeTheStep(t *testing.T) {
	r := madeup.New(1)
	smallSteps(r, "train", 70, 80, 90, 91, 92, 93)
	for _, line := range []int64{90, 70} {
		l := madeup.Loop(line, 5)
		l.Frames = []loops.Frame{{Function: "train", File: "/src/train.py", Line: line}, {Function: "main", File: "/src/train.py", Line: 50}}
		r.Blame.Loops = append(r.Blame.Loops, l)
	}
	top := analyze(t, r).Findings[0]
	wantEqual(t, "saving and lines", []any{top.Saves, strings.Contains(top.Fixes[0], "train.py:90-93")}, []any{360 * ms, true})
}

func TestAJAXCallThatWaitsForItsArgumentIsToldToUploadItOnce(t *testing.T) {
	r, work := busy()
	stack := r.Stack(script("main", 50), "xla::BufferSequencingEvent::WaitForEventOnStream|xla_cuda_plugin.so", "syscall|libc.so.6")
	r.Wait(r.Sync(stack, event.OutsideCUDA, 10, 200), work, 500)
	if fix := analyze(t, r).Findings[0].Fixes[0]; !strings.Contains(fix, "device_put") {
		t.Errorf("the fix is %q", fix)
	}
}

func TestHostCodeIsALittleFasterOnceJAXNoLongerSleeps(t *testing.T) {
	// The run takes 3 s. The extra is a twentieth of what remains, and at most a third of the gain.
	for gain, want := range map[int64]int64{1000: 1100, 90: 120} {
		r, work := busy()
		r.Idle(r.Stack(script("main", 50), script("next_batch", 3)), 100, 2000)
		stack := r.Stack(script("main", 51), "_value||/site-packages/jax/_src/array.py|1", "syscall|libc.so.6")
		r.Wait(r.Sync(stack, event.OutsideCUDA, 100, gain), work, 1000)
		findings := analyze(t, r).Findings
		wait := findings[slices.IndexFunc(findings, func(f Finding) bool { return f.Kind == Wait })]
		wantEqual(t, fmt.Sprint("the saving with a gain of ", gain), wait.AloneSaves.Milliseconds(), want)
	}
}
