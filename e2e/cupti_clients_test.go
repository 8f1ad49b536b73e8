package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gpublame/attribution/event"
	"gpublame/internal/testkit/harness"
)

// checkTurns wants the program's own profiler to get all its kernels, twice, and us all the others.
func checkTurns(t *testing.T, command *harness.Command) {
	t.Helper()
	run := command.Succeed()
	if run.Stdout != "turn0=3\nturn1=3\n" {
		t.Errorf("want three kernels in each of the program's turns: %v", run)
	}
	for _, stretch := range []string{"before", "between", "after"} {
		wantKernelTime(t, run, stretch+" heavy", 6)
	}
	p := run.Profile
	wantSum(t, p, "launches", "", 15)
	if !p.Totals.Notices.Has(event.GPUTimesInterrupted) || p.Totals.Notices.Has(event.NoGPUTimes) || lostRecords(p) {
		t.Errorf("want no loss, and a notice of the interruption alone: %v", run)
	}
}

//gpublame:also sanitizers
func TestGPUTimesGoOnAfterTheProgramsOwnProfiler(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	cupti := harness.Simulation(t).LinkCUPTI()[0]
	for route, program := range map[string]string{"looked up": cases(t, "profiled", "-ldl"), "linked": cases(t, "profiled", "-DLINKED", cupti)} {
		for _, habit := range []string{"set_up_once", "finalizing", "v2", "v2_shared"} {
			parallel(t, route+"/"+habit, func(t *testing.T) { checkTurns(t, harness.Record(t, program, habit).With("CUPTI_PATH="+cupti)) })
		}
	}
}

// checkFallback wants estimates once the program's profiler has stopped, if that keeps CUPTI.
func checkFallback(t *testing.T, record recorder, cupti string) {
	harness.Retry(t, func() error {
		run := record(t, cases(t, "profiled", "-ldl"), "v2_stays_subscribed").With("GPUBLAME_CUPTI="+cupti, "CUPTI_PATH="+cupti).Timed()
		if run.Stdout != "turn0=3\n" || lostRecords(run.Profile) {
			t.Errorf("want three kernels in the program's turn, and no loss: %v", run)
		}
		wantKernelTime(t, run, "before heavy", 6)
		wantNotice(t, run.Profile, "CUDA events took its place")
		return run.Profile.Check(harness.Answer{SampleType: "gpu_time", Words: "after heavy", Want: 6, Tolerance: 1})
	})
}

func TestEventsTakeThePlaceOfACUPTIThatIsNotGivenBack(t *testing.T) {
	harness.Slow(t)
	checkFallback(t, harness.Record, harness.Simulation(t).LinkCUPTI()[0])
}

func checkInjectedTool(t *testing.T, record recorder, tool, cupti string) {
	t.Helper()
	run := record(t, cases(t, "profiled", "-ldl"), "unprofiled").With("CUDA_INJECTION64_PATH="+tool, "CUPTI_PATH="+cupti).Succeed()
	if run.Stdout != "tool=3\n" {
		t.Errorf("want the tool to see three kernels: %v", run)
	}
	wantNotice(t, run.Profile, "a profiler of its own")
	wantSum(t, run.Profile, "syncs", "before", 3)
}

func TestAnInjectedToolGetsCUPTI(t *testing.T) {
	t.Parallel()
	cupti := harness.Simulation(t).LinkCUPTI()[0]
	checkInjectedTool(t, harness.Record, library(t, "injected_tool"), cupti)
	checkInjectedTool(t, harness.Record, library(t, "injected_tool", "-DLINKED", cupti), cupti)
}

func TestACUPTIThatRecursesDoesNotKillTheProgram(t *testing.T) {
	t.Parallel()
	// The program loads a library on another thread afterwards, which needs the loader's lock.
	program := cases(t, "profiled", "-ldl")
	for _, setting := range []string{"IN_CUPTI=1", "IN_LOADER=1"} {
		run := harness.Record(t, program, "load_afterwards").With("GPUBLAME_CUPTI="+library(t, "recursing_cupti"), setting).Succeed()
		wantNotice(t, run.Profile, "CUPTI would not start")
		wantSum(t, run.Profile, "syncs", "before", 3)
	}
}

// GPUBLAME_TEST_CUPTIS lists the copies of CUPTI to try, with colons between them.
// Runs take turns, since kernels that share a GPU last longer.
func TestOtherClientsOfCUPTIOnHardware(t *testing.T) {
	needGPU(t)
	copies := filepath.SplitList(os.Getenv("GPUBLAME_TEST_CUPTIS"))
	if len(copies) == 0 {
		t.Skip("GPUBLAME_TEST_CUPTIS names no CUPTI")
	}
	for _, cupti := range copies {
		habits := []string{"set_up_once"}
		content := string(harness.ReadFile(t, cupti))
		if strings.Contains(content, "cuptiActivityEnableDriverApi") {
			habits = append(habits, "finalizing")
		}
		if strings.Contains(content, "cuptiActivityEnable_v2") {
			habits = append(habits, "v2", "v2_shared")
			t.Run(filepath.Base(cupti)+"/kept", func(t *testing.T) { checkFallback(t, recordOnGPU, cupti) })
			t.Run(filepath.Base(cupti)+"/unattached", func(t *testing.T) {
				run := recordOnGPU(t, cases(t, "profiled", "-ldl"), "load_afterwards").With("GPUBLAME_CUPTI="+cupti, "CUPTI_NO_LIBCUDA=1").Succeed()
				wantNotice(t, run.Profile, "CUPTI would not start")
			})
		}
		for _, habit := range habits {
			t.Run(filepath.Base(cupti)+"/"+habit, func(t *testing.T) {
				checkTurns(t, recordOnGPU(t, cases(t, "profiled", "-ldl"), habit).With("GPUBLAME_CUPTI="+cupti, "CUPTI_PATH="+cupti))
			})
		}
		t.Run(filepath.Base(cupti)+"/injected", func(t *testing.T) { checkInjectedTool(t, recordOnGPU, library(t, "injected_tool"), cupti) })
	}
}

func TestGPUTimesGoOnAfterTorchProfilerOnHardware(t *testing.T) {
	needGPU(t)
	for _, teardown := range []string{"TEARDOWN_CUPTI=0", "TEARDOWN_CUPTI=1"} {
		t.Run(teardown, func(t *testing.T) {
			run := recordOnGPU(t, "python3", harness.Path(t, "testdata/gpu/profiled_steps.py")).With(teardown).Succeed()
			p := run.Profile
			if run.Printed(t, "turn0") != 20 || run.Printed(t, "turn1") != 20 {
				t.Errorf("want torch.profiler to see 20 kernels in each turn: %v", run)
			}
			want := p.Ms("gpu_time", "before")
			t.Logf("%g ms before, %g between and %g after\n%v", want, p.Ms("gpu_time", "between"), p.Ms("gpu_time", "after"), run)
			for _, stretch := range []string{"between", "after"} {
				wantKernelTime(t, run, stretch, want)
			}
			if want == 0 || lostRecords(p) {
				t.Errorf("want GPU times, and no loss: %v", run)
			}
		})
	}
}
