package e2e

import (
	"strings"
	"testing"

	"gpublame/internal/testkit/harness"
)

func lookupsProgram(t *testing.T) string { return harness.Compile(t, "cases/lookups.c", "-ldl") }

// wantFiveRounds checks for five 8 ms launches and five syncs, all made by one function.
func wantFiveRounds(t *testing.T, p *harness.Profile, site string) {
	t.Helper()
	wantComplete(t, p)
	wantSum(t, p, "launches", "", 5)
	wantSum(t, p, "syncs", "", 5)
	wantSum(t, p, "gpu_time", "", 40e6)
	wantStack(t, p, "gpu_time", "", site+" > cuLaunchKernel > [gpu] heavy")
	wantStack(t, p, "syncs", "", site+" > cuStreamSynchronize")
	wantStack(t, p, "wait", "heavy", site+" > cuStreamSynchronize > [gpu] heavy")
}

//gpublame:also sanitizers arm64-ci
func TestEveryRouteToTheDriverIsSeenOnce(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	for name, flags := range map[string][]string{"lazy": nil, "bound at start": {"-fno-plt", "-Wl,-z,now"}, "fixed address": {"-no-pie"}} {
		parallel(t, name, func(t *testing.T) {
			wantFiveRounds(t, harness.Record(t, cases(t, "calls", flags...), "linked").Succeed().Profile, "main > linked")
		})
	}
	for _, route := range []string{
		"by_handle", "by_default_scope", "by_program_handle", "by_proc_address", "by_per_thread_lookup", "by_old_proc_address", "by_looked_up_lookup",
	} {
		parallel(t, route, func(t *testing.T) {
			wantFiveRounds(t, harness.Record(t, lookupsProgram(t), route).Succeed().Profile, "play")
		})
	}
	parallel(t, "private driver", func(t *testing.T) {
		run := harness.Record(t, lookupsProgram(t), "by_plugin", library(t, "plugin")).Succeed()
		wantFiveRounds(t, run.Profile, "plugin_run > play")
	})
}

func TestTheVersionChoosesTheSignature(t *testing.T) {
	t.Parallel()
	wantSum(t, harness.Record(t, lookupsProgram(t), "by_version").Succeed().Profile, "syncs", "by_version cuCtxSynchronize", 3)
}

//gpublame:also sanitizers arm64
func TestLookupsAnswerAsTheyDoAlone(t *testing.T) {
	t.Parallel()
	for probe, want := range map[string]string{
		"probe_without_driver": "undefined symbol: cuInit",
		"probe_private_driver": "libcuda.so.1, errno 18, dlerror none",
		"probe_from_plugin":    "its own driver: 1",
		"probe_proc_address":   "sum 5",
		"probe_pending_error":  "undefined symbol: absent",
	} {
		parallel(t, probe, func(t *testing.T) {
			arguments := []string{lookupsProgram(t), probe, library(t, "plugin")}
			alone := harness.Bare(t, arguments[0], arguments[1:]...).Succeed().Stdout
			wantText(t, alone, want)
			if got := harness.Record(t, arguments...).Succeed().Stdout; got != alone {
				t.Errorf("recorded:\n%s\nalone:\n%s", got, alone)
			}
		})
	}
}

//gpublame:also arm64
func TestAnotherInterposerStillSeesEachCall(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	for _, test := range []struct{ flags, route, site string }{
		{"", "linked", "linked"},
		{"-DBY_HANDLE", "linked", "linked"},
		{"-DBY_HANDLE", "by_default_scope", "play"},
		{"-DBY_HANDLE -DHOOK_DLSYM", "linked", "linked"},
		{"-DBY_HANDLE -DHOOK_DLSYM", "by_handle", "play"},
	} {
		parallel(t, test.route+test.flags, func(t *testing.T) {
			if strings.Contains(test.flags, "HOOK_DLSYM") {
				harness.SkipSanitized(t, "calls dlsym before it works")
			}
			interposer := harness.Compile(t, "cases/interposer.c", strings.Fields(test.flags+" -shared -fPIC -ldl")...)
			program := lookupsProgram(t)
			if test.route == "linked" {
				program = cases(t, "calls")
			}
			run := harness.Record(t, program, test.route).With("LD_PRELOAD=" + interposer).Succeed()
			wantText(t, run.Stdout, "the other interposer saw 5 launches")
			wantFiveRounds(t, run.Profile, test.site)
		})
	}
}

func TestTheDriverCanBeUnloadedAndLoadedElsewhere(t *testing.T) {
	t.Parallel()
	driver := harness.Compile(t, "cases/tiny_driver.c", "-DDRIVER", "-shared", "-fPIC")
	plugin := harness.Compile(t, "cases/tiny_driver.c", "-shared", "-fPIC", driver)
	p := harness.Record(t, lookupsProgram(t), "reload_driver", plugin).Succeed().Profile
	wantSum(t, p, "syncs", "main reload_driver cuCtxSynchronize", 6)
	wantSum(t, p, "syncs", "plugin_synchronize", 3)
}

//gpublame:also sanitizers arm64
func TestEveryKindOfLaunchIsMatchedToItsKernel(t *testing.T) {
	t.Parallel()
	p := harness.Record(t, cases(t, "calls"), "launches").Succeed().Profile
	wantComplete(t, p)
	wantSum(t, p, "launches", "", 5)
	for words, want := range map[string]int64{
		"cuLaunchKernel heavy": 1e6, "cuLaunchKernelEx heavy": 2e6, "cuLaunchCooperativeKernel heavy": 1e6,
		"cuGraphLaunch captured cuLaunchKernelEx light": 1e6,
	} {
		wantSum(t, p, "gpu_time", words, want)
	}
}

//gpublame:also sanitizers arm64
func TestEveryKindOfCopyCountsItsBytes(t *testing.T) {
	t.Parallel()
	p := harness.Record(t, cases(t, "calls"), "copies").Succeed().Profile
	wantComplete(t, p)
	for words, want := range map[string]struct {
		bytes  int64
		reason string // "" for a copy that is no sync point
	}{
		"cuMemcpy HtoD":           {11, "blocking_copy"},
		"cuMemcpyHtoD HtoD":       {12, "blocking_copy"},
		"cuMemcpyDtoH DtoH":       {13, "blocking_copy"},
		"cuMemcpyDtoD DtoD":       {14, ""},
		"cuMemcpy2D DtoH":         {70, "blocking_copy"},
		"cuMemcpy3D DtoH":         {210, "blocking_copy"},
		"cuMemcpyAsync DtoH":      {15, "pageable_copy"},
		"cuMemcpyHtoDAsync HtoD":  {16, ""},
		"cuMemcpy2DAsync DtoH":    {70, "pageable_copy"},
		"cuMemcpy3DAsync DtoH":    {210, ""},
		"cuMemcpyPeerAsync copy":  {17, ""},
		"cuMemcpyBatchAsync HtoD": {300, ""},
	} {
		wantSum(t, p, "copied", words, want.bytes)
		call, _, _ := strings.Cut(words, " ")
		if want.reason == "" {
			wantSum(t, p, "syncs", call+" reason=blocking_copy", 0)
			wantSum(t, p, "syncs", call+" reason=pageable_copy", 0)
		} else {
			wantSum(t, p, "syncs", call+" reason="+want.reason, 1)
		}
	}
	wantStack(t, p, "gpu_time", "memset", "copies > cuMemsetD2D16Async > [gpu] memset")
}

func TestFreesAreSyncPointsEvenOnAnIdleGPU(t *testing.T) {
	t.Parallel()
	p := harness.Record(t, cases(t, "calls"), "frees").Succeed().Profile
	for _, call := range []string{"cuMemFree", "cuMemFreeHost", "cuMemHostUnregister", "cuArrayDestroy"} {
		wantSum(t, p, "syncs", call+" reason=free", 1)
	}
	wantSum(t, p, "syncs", "", 4)
}
