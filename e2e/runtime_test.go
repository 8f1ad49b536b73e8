package e2e

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"gpublame/internal/testkit/harness"
)

// eachRuntime runs a subtest on runtime.c with each way to link the runtime.
func eachRuntime(t *testing.T, test func(t *testing.T, program string)) {
	simulation := harness.Simulation(t)
	for name, flags := range map[string][]string{"static": simulation.LinkStaticRuntime(), "shared": simulation.LinkSharedRuntime()} {
		t.Run(name, func(t *testing.T) { test(t, cases(t, "runtime", flags...)) })
	}
}

// runtimeWaits gives the reason of each wait of every_wait.
var runtimeWaits = map[string]string{
	"await_stream > cudaStreamSynchronize": "explicit", "await_per_thread > cudaStreamSynchronize": "explicit",
	"await_device > cudaDeviceSynchronize": "explicit", "await_event > cudaEventSynchronize": "explicit",
	"fetch > cudaMemcpy": "blocking_copy", "fetch_async > cudaMemcpyAsync": "pageable_copy",
	"poll_stream > cudaStreamQuery": "poll", "release > cudaFree": "free",
}

//gpublame:also sanitizers
func TestRuntimeCallsAreNamedAsTheUserWroteThem(t *testing.T) {
	harness.Slow(t)
	eachRuntime(t, func(t *testing.T, program string) {
		const rounds = harness.Rounds
		var p *harness.Profile
		var answers []harness.Answer
		for frames, reason := range runtimeWaits {
			answers = append(answers, about("wait", strings.ReplaceAll(frames, ">", "")+" heavy reason="+reason, 5, 1))
		}
		harness.Retry(t, func() error {
			run := harness.Record(t, program, "every_wait_in_rounds").InRounds().Timed()
			p = run.Profile
			return checkTypical(run, answers...)
		})
		wantComplete(t, p)
		// A poll is a wait, but no sync point.
		wantSum(t, p, "syncs", "", rounds*int64(len(runtimeWaits)-1))
		for frames := range runtimeWaits {
			wantStack(t, p, "wait", strings.Fields(frames)[0]+" heavy", frames+" > [gpu] heavy")
		}
		wantSum(t, p, "gpu_time", "heavy", rounds*8*5e6)
		wantSum(t, p, "launches", "heavy", rounds*8)
		for site, call := range map[string]string{
			"launch": "cudaLaunchKernel", "launch_with_chevrons": "cudaLaunchKernel", "launch_per_thread": "cudaLaunchKernel",
			"launch_cooperative": "cudaLaunchCooperativeKernel", "launch_configured": "cudaLaunchKernelExC",
		} {
			wantStack(t, p, "gpu_time", site, site+" > "+call+" > [gpu] heavy")
		}
		wantSum(t, p, "copied", "fetch cudaMemcpy", rounds*1000)
	})
}

// A CUPTI that starts late reports runtime calls in place of the driver's.
func TestRuntimeCallsAreMatchedToTheirWorkInALateWindow(t *testing.T) {
	eachRuntime(t, func(t *testing.T, program string) {
		p := harness.Record(t, "--range", "cudaProfilerStart", program, "in_range").Succeed().Profile
		if len(p.Totals.Losses) > 0 {
			t.Errorf("losses = %v", p.Totals.Losses)
		}
		wantSum(t, p, "launches", "heavy", 9)
		wantSum(t, p, "gpu_time", "in_range heavy", 9*5e6)
		wantStack(t, p, "gpu_time", "launch_configured", "launch_configured > cudaLaunchKernelExC > [gpu] heavy")
		wantSum(t, p, "copied", "fetch cudaMemcpy", 1000)
		wantSum(t, p, "copied", "fetch_by_driver cuMemcpyDtoH", 10)
	})
}

func TestSamplesInsideTheRuntimeShowNoPrivateFrames(t *testing.T) {
	harness.Slow(t)
	eachRuntime(t, func(t *testing.T, program string) {
		harness.Retry(t, func() error {
			run := harness.Record(t, program, "spin_in_runtime").Timed()
			var leak error
			for _, sample := range run.Profile.Samples("host_time", "spin_in_runtime") {
				if stack := strings.Join(harness.Frames(sample), " > "); strings.Contains(stack, "libcudart") || strings.Contains(stack, "gb_") {
					leak = fmt.Errorf("a private frame in %s", stack)
				}
			}
			return errors.Join(leak, check(run, about("host_time", "spin_in_runtime state=running", run.Printed(t, "spin_cpu"), 20)))
		})
	})
}

func TestAStrippedStaticRuntimeGivesTheDriversNames(t *testing.T) {
	t.Parallel()
	program := cases(t, "runtime", append(harness.Simulation(t).LinkStaticRuntime(), "-s")...)
	p := harness.Record(t, program, "copies").Succeed().Profile
	wantComplete(t, p)
	wantSum(t, p, "syncs", "cuMemcpyDtoH", 40)
	wantSum(t, p, "gpu_time", "cuLaunchKernel heavy", 40*5e6)
}

func TestARuntimeWithNoDriverFailsAsItDoesAlone(t *testing.T) {
	t.Parallel()
	simulation := harness.Simulation(t)
	// The loader stops at the first file of that name, even on a machine with a driver.
	folder := t.TempDir()
	harness.WriteFile(t, folder, "libcuda.so.1", nil)
	for linking, flags := range map[string][]string{"static": simulation.LinkStaticRuntime(), "shared": simulation.LinkSharedRuntime()} {
		program := harness.Compile(t, "cases/runtime.c", append(flags, "-DWITHOUT_DRIVER")...)
		run := harness.Record(t, program, "without_driver").With("LD_LIBRARY_PATH=" + folder + ":" + simulation.Runtime).Succeed()
		if want := "35\n"; run.Stdout != want {
			t.Errorf("cudaSetDevice gave %q, want %q", run.Stdout, want)
		}
		// A static runtime with no driver makes no call that can be seen.
		if linking == "shared" {
			wantNotice(t, run.Profile, "the driver never started")
		}
	}
}
