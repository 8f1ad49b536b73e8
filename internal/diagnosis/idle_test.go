package diagnosis

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/testkit/madeup"
)

func TestABusyFunctionAndItsCalleesAreOneFinding(t *testing.T) {
	r, _ := busy()
	for i := range 50 {
		r.Idle(r.Stack(at(12), fmt.Sprint("prepare|app|/src/io.cu|", 100+i), fmt.Sprintf("helper%d|app|/src/io.cu|%d", i, i+1)), 1, 5)
	}
	r.Idle(r.Stack(at(12), "prepare|app|/src/io.cu|30", "strtod|libc.so.6", "round|libc.so.6"), 10, 200)
	findings := analyze(t, r).Findings
	wantEqual(t, "findings", outline(findings), "host_code 450ms 60: io.cu:30")
	wantEqual(t, "inside", findings[0].Inside[0], Share{Name: "strtod", Time: 200 * ms})
}

func TestScatteredShortGapsAreTheCostOfLaunching(t *testing.T) {
	r, _ := busy()
	for i := range 40 {
		r.Idle(r.Stack(loop, fmt.Sprintf("layer%d|app|/src/net.cu|1", i)), 1000, 20)
	}
	r.Idle(r.Stack(loop, "marshal|app|/src/net.cu|9"), 8000, 400)
	r.Row(attribution.Key{Stack: r.Stack(loop, "cudaLaunchKernel"), Leaf: event.Leaf{Kind: event.LaunchLatency}},
		attribution.Values{GPUIdle: 100 * madeup.Ms, Gaps: 7})
	got := analyze(t, r)
	wantEqual(t, "findings", outline(got.Findings), "launches 900ms 100: app.cu:10 net.cu:1 net.cu:1; host_code 400ms 8000: net.cu:9")
	wantEqual(t, "verdict", got.Verdict.Bound, BoundByLaunches)
}

func TestPatternsOfIdleTime(t *testing.T) {
	const (
		script = "step||/src/train.py|7"
		loader = "__next__||" + madeup.Torch + "utils/data/dataloader.py|1"
		frozen = "_find_and_load||<frozen importlib._bootstrap>|1"
	)
	for _, test := range []struct {
		want      string
		state     event.State
		meanwhile bool
		frames    []string
	}{
		{patternGC, event.Running, false, []string{script, "[python gc]"}},
		{patternGIL, event.Blocked, true, []string{script, "pthread_cond_timedwait|libc.so.6", "[libc.so.6]|libc.so.6"}},
		{patternGIL, event.Blocked, true, []string{script, "call|/usr/lib/python3.12/lib-dynload/_ctypes.cpython-312-x86_64-linux-gnu.so|/tmp/Python-3.12.1/Modules/_ctypes/callproc.c|9", "pthread_cond_timedwait|libc.so.6"}},
		{patternBlocked, event.Blocked, false, []string{script, "Queue::pop|libfeeder.so", "pthread_cond_timedwait|libc.so.6"}},
		{patternPeer, event.Blocked, true, []string{script, "sem_wait|libc.so.6"}},
		{"loader_workers", event.Blocked, true, []string{script, loader, "poll|libc.so.6"}},
		{"loader_inline", event.Running, false, []string{script, loader, "fetch||" + madeup.Torch + "utils/data/_utils/fetch.py|1", "__getitem__||/src/data.py|3"}},
		{"compile", event.Running, false, []string{script, "nvrtcCompileProgram|libnvrtc.so.13"}},
		{"compile", event.Blocked, true, []string{script, "xla::gpu::GpuCompiler::RunBackend|xla_cuda_plugin.so", "poll|libc.so.6"}},
		{patternCode, event.Running, false, []string{script, "cudagraphify.<locals>.run||" + madeup.Torch + "_inductor/compile_fx.py|1"}},
		{"import", event.Running, false, []string{script, frozen, "<module>||/src/tables.py|1"}},
		{patternCode, event.Running, false, []string{"<module>||/src/main.py|1", frozen, script}},
		{"sleep", event.Blocked, false, []string{script, "clock_nanosleep|libc.so.6"}},
		{"file", event.Running, false, []string{script, "fread|libc.so.6", "__GI___libc_read|libc.so.6"}},
		{"network", event.Blocked, false, []string{script, "recv|libc.so.6"}},
		{"event_loop", event.Blocked, false, []string{script, "BaseEventLoop._run_once||/usr/lib/python3.12/asyncio/base_events.py|1961", "epoll_wait|libc.so.6"}},
		{patternBlocked, event.Blocked, false, []string{script, "waitpid|libc.so.6"}},
		{patternNoCPU, event.Runnable, false, []string{script}},
		{"allocation", event.Running, false, []string{script, "cudaMalloc"}},
		{"module_load", event.Running, false, []string{script, "cuLibraryLoadData"}},
		{"graph_setup", event.Running, false, []string{script, "cudaGraphInstantiate"}},
	} {
		r := madeup.New(1)
		r.Launch(r.Stack(script, "cudaLaunchKernel"), "heavy", 10, 1000)
		key := attribution.Key{Stack: r.Stack(test.frames...), State: test.state}
		if test.meanwhile {
			key.Meanwhile = r.Stack("decode||/src/data.py|9")
		}
		r.Row(key, attribution.Values{GPUIdle: 500 * madeup.Ms, Gaps: 10})
		findings := analyze(t, r).Findings
		wantEqual(t, fmt.Sprint(test.frames), outline(findings), test.want+" 500ms 10: train.py:7")
		if generic := findings[0].Title == "GPU idle, in host code"; generic != (test.want == patternCode) {
			t.Errorf("%s has the title %q", test.want, findings[0].Title)
		}
	}
}

func TestWorkersAreThoseSeenInTheCodeThatIsWaitedFor(t *testing.T) {
	const decode = "decode||/src/data.py|9"
	r, _ := busy()
	r.Row(attribution.Key{Stack: r.Stack(at(12)), State: event.Blocked, Meanwhile: r.Stack(decode)}, attribution.Values{GPUIdle: 1000 * madeup.Ms, Gaps: 10})
	run := func(process, frame string, ms int64) {
		r.Thread(event.Group{Process: process, Thread: "worker"})
		r.Row(attribution.Key{Stack: r.Stack(frame), State: event.Running}, attribution.Values{HostTime: ms * madeup.Ms})
	}
	run("train", decode, 1900)
	run("train#2", decode, 1900)
	run("train#3", decode, 600)
	run("train#3", "resize||/src/data.py|20", 600)
	run("train#4", decode, 100)
	run("logger", "flush||/src/log.py|1", 1900)
	f := analyze(t, r).Findings[0]
	wantEqual(t, "busy workers, and all", []int{f.BusyWorkers, f.Workers}, []int{2, 3})
	run("train#5", decode, 100)
	run("train#6", decode, 100)
	wantEqual(t, "fix when most are idle", analyze(t, r).Findings[0].Fixes, []string{"they mostly do not run: give them more cores, or hand them their work earlier"})
}

func TestNoEditMakesAStepOutrunItsDataLoader(t *testing.T) {
	const loader = madeup.Torch + "utils/data/_utils/worker.py"
	for _, c := range []struct {
		file                   string
		loading, waited, saves int64
		needsWorkers           bool
	}{
		{"/src/logger.py", 400, 0, 360, false},
		{loader, 250, 0, 230, false},
		{loader, 500, 60, 40, false},
		{loader, 400, 0, 280, true}, // twice as many take 200 ms of the 480
	} {
		r := madeup.New(1)
		smallSteps(r, "step", 10, 11, 12, 13)
		if c.waited > 0 {
			r.Idle(r.Stack(script("main", 49), "__next__||"+madeup.Torch+"utils/data/dataloader.py|1"), 10, c.waited)
		}
		r.Thread(event.Group{Process: "worker", Thread: "main"})
		r.Row(attribution.Key{Stack: r.Stack("loop||" + c.file + "|1"), State: event.Running}, attribution.Values{HostTime: c.loading * madeup.Ms})
		findings := analyze(t, r).Findings
		f := findings[slices.IndexFunc(findings, func(f Finding) bool { return f.Cause == "launches" })]
		wantEqual(t, fmt.Sprint(c), []any{f.Saves.Milliseconds(), strings.Contains(strings.Join(f.Fixes, ""), "num_workers")}, []any{c.saves, c.needsWorkers})
	}
}

func TestLoadingSavesOnlyWhatTheWorkersNamedKeepUpWith(t *testing.T) {
	for loading, want := range map[int64]string{300: "300ms num_workers=4", 700: "700ms num_workers=8", 1500: "1.4125s num_workers=8"} {
		r := madeup.New(1)
		r.Launch(r.Stack("step||/src/train.py|9", "cudaLaunchKernel"), "heavy", 10, 100)
		r.Idle(r.Stack("step||/src/train.py|7", "__next__||"+madeup.Torch+"utils/data/dataloader.py|1", "fetch||"+madeup.Torch+"utils/data/_utils/fetch.py|1"), 10, loading)
		f := analyze(t, r).Findings[0]
		wantEqual(t, "the saving and the fix", fmt.Sprint(f.Saves, " ", regexp.MustCompile(`num_workers=\d+`).FindString(f.Fixes[0])), want)
	}
}

func TestAThreadThatWaitsForACompilerIsCompiling(t *testing.T) {
	r, _ := busy()
	key := attribution.Key{Stack: r.Stack(at(12), "sem_wait|libc.so.6"), State: event.Blocked, Meanwhile: r.Stack("[ptxas]|ptxas")}
	r.Row(key, attribution.Values{GPUIdle: 500 * madeup.Ms, Gaps: 10})
	wantEqual(t, "the cause", analyze(t, r).Findings[0].Cause, "compile")
}

func TestOneWaitIsOneFindingWhetherOrNotItsWorkerWasSeen(t *testing.T) {
	r, _ := busy()
	waits := attribution.Key{Stack: r.Stack(at(12), "sem_wait|libc.so.6"), State: event.Blocked}
	r.Row(waits, attribution.Values{GPUIdle: 200 * madeup.Ms, Gaps: 4})
	waits.Meanwhile = r.Stack("decode||/src/data.py|9")
	r.Row(waits, attribution.Values{GPUIdle: 300 * madeup.Ms, Gaps: 6})
	wantEqual(t, "findings", outline(analyze(t, r).Findings), "other_thread 500ms 10: app.cu:12")
}

func TestAFrameworksOwnThreadsAreNotTheUsersToRearrange(t *testing.T) {
	const (
		script   = "step||/src/train.py|7"
		backward = "backward||" + madeup.Torch + "_tensor.py|1"
		sleeps   = "pthread_cond_wait|libc.so.6"
	)
	for _, test := range []struct {
		frames []string
		gaps   int64
		want   string
	}{
		{[]string{script, backward, sleeps}, 5000, "launches: CUDA graph"},
		{[]string{script, backward, "hook||/src/train.py|3", sleeps}, 5000, "other_thread: queue"},
		{[]string{script, sleeps}, 5000, "other_thread: queue"},
		{[]string{"xla::Worker::Run|xla_cuda_plugin.so", sleeps}, 10, "other_thread: jax.device_put"},
	} {
		r := madeup.New(1)
		r.Launch(r.Stack(script, "cudaLaunchKernel"), "small", 10000, 1000)
		key := attribution.Key{Stack: r.Stack(test.frames...), State: event.Blocked, Meanwhile: r.Stack("decode||/src/data.py|9")}
		r.Row(key, attribution.Values{GPUIdle: 500 * madeup.Ms, Gaps: test.gaps})
		f := analyze(t, r).Findings[0]
		wantEqual(t, fmt.Sprint(test.frames), f.Cause+": "+regexp.MustCompile(`CUDA graph|queue|jax.device_put`).FindString(f.Fixes[0]), test.want)
		wantEqual(t, "the other thread is named", len(f.Meanwhile) > 0, f.Cause == patternPeer)
	}
}

func TestIdleCodeIsInsideTheModuleThatWasCalled(t *testing.T) {
	const module = "||" + madeup.Torch + "nn/modules/module.py|1"
	r, _ := busy()
	r.Idle(r.Stack("step||/src/train.py|7", "Module._wrapped_call_impl"+module, "Module._call_impl"+module, "Linear.forward"+module), 1, 500)
	wantEqual(t, "inside", analyze(t, r).Findings[0].Inside, []Share{{Name: "Linear.forward", Time: 500 * ms}})
}

func TestHostCodeSavesThePartThatRanBesideTheGPUToo(t *testing.T) {
	for _, syncs := range []bool{false, true} {
		// The launches take 4 ms, and their last kernel runs for 5 ms of the loader's 12.
		loading := func(ms float64) *Report {
			return reportOnJob(t, madeup.Cluster{Ranks: 1, Steps: 30, Jitter: 0.1, Step: func(p *madeup.Program, _ int) {
				p.Host("load", ms)
				if syncs {
					p.Sync("upload")
				}
				for range 1000 {
					p.Kernel(0, "small", 0.0001)
				}
				p.Kernel(0, "large", 5)
			}}.Run())
		}
		slow, fixed := loading(12), loading(0)
		gain := slow.Verdict.Span() - fixed.Verdict.Span()
		if top := slow.Findings[0]; (top.Saves - gain).Abs() > gain*15/100 {
			t.Errorf("with syncs %t: it promises %v, and gains %v", syncs, top.Saves, gain)
		}
	}
}

func TestTheLongestHostCodeIsFirstThoughTheGapsFallInAnother(t *testing.T) {
	// The kernel runs beside most of tokenize.
	loading := func(ms float64) *Report {
		return reportOnJob(t, madeup.Cluster{Ranks: 1, Steps: 60, Jitter: 0.1, Step: func(p *madeup.Program, _ int) {
			p.Host("tokenize", ms)
			p.Host("pad", 20)
			p.Kernel(0, "small", 0.1)
			p.Kernel(0, "large", 25)
		}}.Run())
	}
	slow, fixed := loading(30), loading(0)
	gain := slow.Verdict.Span() - fixed.Verdict.Span()
	top, next := slow.Findings[0], slow.Findings[1]
	if top.Places[0].Function != "tokenize" || (top.Saves-gain).Abs() > gain/10 {
		t.Errorf("%s promises %v, and tokenize gains %v", top.Places[0].Site, top.Saves, gain)
	}
	wantEqual(t, "the next", []any{next.Places[0].Function, next.Saves, next.After}, []any{"pad", 0 * ms, []int{1}})
}

func TestAForkedWorkerDoesNotLoadInTheMainThread(t *testing.T) {
	r, _ := busy()
	loader := "_worker_loop||" + madeup.Torch + "utils/data/"
	fetching := r.Stack(at(10), "DataLoader.__iter__||"+madeup.Torch+"utils/data/dataloader.py|1", loader+"_utils/fetch.py|1", "decode||/src/data.py|4")
	autograd := r.Stack("torch::autograd::Engine::thread_main|libtorch_cpu.so", "pthread_cond_wait|libc.so.6")
	r.Row(attribution.Key{Stack: autograd, State: event.Blocked, Meanwhile: fetching}, attribution.Values{GPUIdle: 100 * madeup.Ms, Gaps: 1000})
	r.Thread(event.Group{Process: "worker", Thread: "main"})
	r.Row(attribution.Key{Stack: fetching, State: event.Running}, attribution.Values{HostTime: 1000 * madeup.Ms})
	wantEqual(t, "the cause", analyze(t, r).IdleCauses[0].Pattern, patternLaunches)
}

func TestAWaitOnAQueueThatNobodyFillsMayBeAServers(t *testing.T) {
	r, _ := busy()
	r.Row(attribution.Key{Stack: r.Stack(at(12), "sem_wait|libc.so.6"), State: event.Blocked}, attribution.Values{GPUIdle: 500 * madeup.Ms, Gaps: 50})
	if fix := analyze(t, r).Findings[0].Fixes[0]; !strings.Contains(fix, "server") {
		t.Errorf("the fix is %q", fix)
	}
}
