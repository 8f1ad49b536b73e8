package torchtrace_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"gpublame/attribution/event"
	"gpublame/internal/run"
)

func wantWaits(t *testing.T, r *run.Run, want map[string]time.Duration) {
	t.Helper()
	got := waitsByWork(r)
	for name := range got {
		got[name] = got[name].Round(us)
	}
	if !maps.Equal(got, want) || len(r.Losses) > 0 {
		t.Errorf("waits = %v and losses = %v, want %v and none", got, r.Losses, want)
	}
}

func TestAStreamSyncWaitsForTheStreamThatDrainsBeforeItReturns(t *testing.T) {
	var m madeUp
	m.launch("short", 20, 0, 10, 1000)
	m.launch("long", 7, 20, 30, 9000)
	m.call("cudaStreamSynchronize", 100, 1003)
	r := replay(t, m.String())
	wantWaits(t, r, map[string]time.Duration{"short": 900 * us})
	if !r.Notices.Has(event.InferredOrder) {
		t.Errorf("notices = %v, and none says that the stream was inferred", r.Notices)
	}
}

func TestAnEventSyncWaitsForWorkInTheMiddleOfAStream(t *testing.T) {
	var m madeUp
	m.launch("first", 7, 0, 10, 1000)
	m.launch("second", 7, 20, 1001, 9000)
	m.call("cudaEventSynchronize", 100, 1003)
	wantWaits(t, replay(t, m.String()), map[string]time.Duration{"first": 900 * us})
}

func TestSyncRecordsOverruleTheTimes(t *testing.T) {
	var m madeUp
	m.launch("recorded", 20, 0, 10, 995)
	m.call("cudaEventRecord", 6, 8)
	m.launch("bystander", 7, 20, 30, 1000)
	m.call("cudaEventSynchronize", 100, 1003)
	m.add("cuda_sync", "Event Sync", 101, 1002, `"wait_on_stream": 20, "wait_on_cuda_event_record_corr_id": 2, "stream": -1, "correlation": 4, "device": 0`)
	r := replay(t, m.String())
	wantWaits(t, r, map[string]time.Duration{"recorded": 895 * us})
	if r.Notices.Has(event.InferredOrder) {
		t.Errorf("notices = %v, though nothing was inferred", r.Notices)
	}
}

func TestAWaitIsFollowedToTheStreamThatHeldItsWorkUp(t *testing.T) {
	var m madeUp
	m.launch("producer", 20, 0, 10, 1000)
	m.call("cudaStreamWaitEvent", 10, 12)
	m.launch("consumer", 7, 20, 1003, 2000)
	m.call("cudaStreamSynchronize", 100, 2003)
	r := replay(t, m.String())
	wantWaits(t, r, map[string]time.Duration{"producer": 900 * us, "consumer": 1000 * us})
	if d := r.Devices[0]; d.Idle != 3*us || d.Unknown != 0 {
		t.Errorf("idle = %v and unknown = %v, want 3µs and 0", d.Idle, d.Unknown)
	}
}

func TestASyncGainsNothingThatAWaitBetweenStreamsWouldTakeBack(t *testing.T) {
	gain := func(waits bool) time.Duration {
		var m madeUp
		m.launch("producer", 20, 0, 10, 5000)
		m.call("cudaStreamSynchronize", 10, 5003)
		if waits {
			m.call("cudaStreamWaitEvent", 5005, 5007)
		}
		m.call("cudaMemcpyAsync", 5010, 5015)
		m.work("gpu_memcpy", "Memcpy DtoH (Device -> Pinned)", 7, 5020, 9000)
		return report(replay(t, m.String())).WaitSites[0].Gain
	}
	if free, ordered := gain(false), gain(true); free < 3900*us || ordered > 30*us {
		t.Errorf("gain = %v with no wait and %v with one, want about 4ms and 20µs", free, ordered)
	}
}

func TestTheEdgesOfATraceAreNoLosses(t *testing.T) {
	m := madeUp{correlation: 5}
	m.work("kernel", "before", 7, 0, 1000)
	m.add("user_annotation", "ProfilerStep#3", 15, 3020, "")
	m.launch("inside", 7, 20, 1001, 2000)
	m.correlation++
	m.work("kernel", "untraced_launch", 7, 2001, 3000)
	m.call("cudaStreamSynchronize", 100, 3003)
	m.call("cudaLaunchKernel", 3010, 3015)
	r := replay(t, m.String())
	wantWaits(t, r, map[string]time.Duration{"before": 900 * us, "inside": 1000 * us, "untraced_launch": 1000 * us})
	if d := r.Devices[0]; d.RepeatingBusy != d.Busy {
		t.Errorf("%v of %v are in the loop, want all", d.RepeatingBusy, d.Busy)
	}
	if !r.Notices.Has(event.InferredLaunches) {
		t.Errorf("notices = %v, and none tells of the launches that were supplied", r.Notices)
	}
}

func TestALaunchWithNoKernelIsALossUnlessItWasCaptured(t *testing.T) {
	for isCaptured, want := range map[bool][]event.Loss{true: nil, false: {{Kind: event.UntimedLaunches, Count: 1}}} {
		var m madeUp
		if isCaptured {
			m.call("cudaStreamBeginCapture_v10000", 0, 5)
		}
		m.call("cudaLaunchKernel", 10, 15)
		m.call("cudaStreamEndCapture", 20, 25)
		m.launch("next", 7, 30, 40, 100)
		if got := replay(t, m.String()).Losses; !slices.Equal(got, want) {
			t.Errorf("captured %v: losses = %v, want %v", isCaptured, got, want)
		}
	}
}

func TestOnlyTheProfilersOwnLastSyncIsLeftOut(t *testing.T) {
	for caller, want := range map[string]int64{"torch/autograd/profiler.py(403): __exit__": 0, "train.py(3): main": 1} {
		var m madeUp
		m.launch("kernel", 7, 0, 10, 1000)
		m.python(caller, 90, 1010)
		m.call("cudaDeviceSynchronize", 100, 1003)
		if got := report(replay(t, m.String())).Syncs; got != want {
			t.Errorf("under %s: %d syncs, want %d", caller, got, want)
		}
	}
}

func TestCallsThatTouchKeepTheirOwnWork(t *testing.T) {
	var m madeUp
	m.python("a.py(1): one", 0, 5)
	m.launch("first", 7, 0, 10, 100)
	m.python("a.py(5): two", 5, 10)
	m.launch("second", 7, 5, 101, 300)
	r := replay(t, m.String())
	got := map[string]string{}
	for _, row := range r.Rows {
		if _, host := r.Catalog.Split(row.Stack); row.GPUTime > 0 {
			got[r.Catalog.Kernels[row.Leaf.Kernel-1].Name] = r.Catalog.Locations[host[0]-1].Lines[0].Function
		}
	}
	if want := map[string]string{"first": "one", "second": "two"}; !maps.Equal(got, want) {
		t.Errorf("launched by %v, want %v", got, want)
	}
}

func TestIdleTimeGoesToWhatTheHostRan(t *testing.T) {
	var withPython, without madeUp
	for _, m := range []*madeUp{&withPython, &without} {
		m.launch("first", 7, 0, 10, 1000)
		m.add("user_annotation", "prepare", 1050, 4050, "")
		m.add("cpu_op", "aten::stack", 2000, 4000, "")
		m.add("cpu_op", "aten::mm", 8990, 9010, "")
		m.launch("second", 7, 9000, 9010, 10000)
	}
	// An annotation begins inside one call, and ends inside another.
	withPython.python("torch/autograd/profiler.py(854): __enter__", 1040, 1060)
	withPython.python("train.py(1): collate", 1100, 4020)
	withPython.python("train.py(9): rest", 4040, 8980)
	withPython.python("<built-in function sleep>", 5000, 8000)
	for m, wants := range map[*madeUp]map[string]time.Duration{
		&withPython: {"collate": 2920 * us, "aten::stack": 2000 * us, "rest": 4940 * us, "built-in sleep": 3000 * us},
		&without:    {"prepare": 3000 * us, "aten::stack": 2000 * us, "[host code before aten::mm]": 4990 * us},
	} {
		r := replay(t, m.String())
		for function, want := range wants {
			if got := idleUnder(r, function); (got - want).Abs() > 100*us {
				t.Errorf("idle under %s = %v, want %v", function, got, want)
			}
		}
	}
}

func TestTheAutogradThreadWorksUnderTheCallerOfBackward(t *testing.T) {
	var m madeUp
	m.launch("forward", 7, 0, 10, 1000)
	m.python("train.py(1): learn", 900, 9000)
	m.thread = 1
	for _, start := range []int{1000, 5000} {
		m.add("cpu_op", "autograd::engine::evaluate_function: MmBackward0", start, start+3000, "")
		m.add("cpu_op", "MmBackward0", start+1, start+2999, "")
	}
	for range 8 {
		m.add("cpu_op", "aten::mm", 7980, 7998, "")
	}
	m.launch("backward", 7, 7990, 8000, 9000)
	if got := idleUnder(replay(t, m.String()), "learn"); (got - 7000*us).Abs() > 20*us {
		t.Errorf("idle under learn = %v, want 7ms", got)
	}
}

func TestUnmarkedStepsAreFoundByHowOftenKernelsRepeat(t *testing.T) {
	var m madeUp
	at := 0
	for range 5 {
		for _, kernel := range []string{"gemm", "relu", "gemm", "relu", "gemm", "relu", "softmax"} {
			m.add("cpu_op", "aten::"+kernel, at, at+8, "")
			m.launch(kernel, 7, at+1, at+10, at+90)
			at += 100
		}
	}
	if loops := replay(t, m.String()).Loops; len(loops) != 1 || loops[0].Steps != 5 || !isNear(time.Duration(loops[0].Median()), 700*us, 2) {
		t.Errorf("loops = %+v, want one of 5 steps of 700µs", loops)
	}
}

func TestALoaderIsOneFindingWhateverOperatorsItRuns(t *testing.T) {
	var m madeUp
	for at := 0; at < 50_000; at += 10_000 {
		m.add("user_annotation", "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__", at, at+8900, "")
		m.add("cpu_op", "aten::div", at+1000, at+4000, "")
		m.add("cpu_op", "aten::stack", at+5000, at+8000, "")
		m.add("cpu_op", "aten::mm", at+8980, at+9000, "")
		m.launch("gemm", 7, at+8990, at+9000, at+10_000)
	}
	causes := report(replay(t, m.String())).IdleCauses
	if first := causes[0]; first.Pattern != "loader_inline" || first.Function != "DataLoader" || len(causes) > 1 && causes[1].Pattern == first.Pattern {
		t.Errorf("idle causes = %#v, want the DataLoader first, and once", causes)
	}
}

func TestADevicesTimesAreThoseOfTheTrace(t *testing.T) {
	var m madeUp
	m.launch("first", 7, 0, 10, 1000)
	for at := 1000; at < 2000; at += 10 {
		m.add("cpu_op", "aten::view", at, at+8, "")
	}
	m.launch("second", 7, 2000, 2010, 3000)
	m.launch("late for no reason", 7, 2100, 9000, 10_000)
	if d := report(replay(t, m.String())).Devices[0]; d.Busy != 2980*us || d.Idle != 7010*us {
		t.Errorf("busy = %v and idle = %v, want 2.98ms and 7.01ms", d.Busy, d.Idle)
	}
}

func TestAThreadThatLaunchesALongCollectiveStillTakesTurnsWithTheMainOne(t *testing.T) {
	const steps, step = 8, 36_000
	var m madeUp
	for at := 0; at < steps*step; at += step {
		m.thread = 0
		m.launch("forward", 7, at, at+10, at+310)
		m.thread = 1
		m.launch("ncclDevKernel_AllReduce", 7, at+400, at+410, at+30_410)
		m.thread = 0
		m.call("cudaStreamSynchronize", at+500, at+30_415)
	}
	if got, want := report(replay(t, m.String())).Verdict.Gain, (steps-1)*5600*us; !isNear(got, want, 15) {
		t.Errorf("the gain is %v, want about %v: the host's time after each sync", got, want)
	}
}

func TestATraceWithNoCallsHasLostItsSyncs(t *testing.T) {
	m := madeUp{correlation: 1}
	m.work("kernel", "alone", 7, 100, 200)
	if losses := replay(t, m.String()).Losses; len(losses) != 1 || losses[0].Damage() != event.CallsLost {
		t.Errorf("losses = %v, want one of calls", losses)
	}
}
