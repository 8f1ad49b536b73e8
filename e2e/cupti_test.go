package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"gpublame/internal/testkit/harness"
)

func TestWithoutCUPTIWaitsAreStillMeasured(t *testing.T) {
	harness.Slow(t)
	simulation := harness.Simulation(t)
	for name, test := range map[string]struct {
		env    []string
		notice string
	}{
		"absent":       {simulation.EnvWithoutCUPTI(), "pip install nvidia-cuda-cupti"},
		"switched off": {[]string{"GPUBLAME_CUPTI=none"}, "GPU times are not known"},
		"not a CUPTI":  {[]string{"GPUBLAME_CUPTI=" + library(t, "plugin")}, "GPUBLAME_CUPTI"},
	} {
		t.Run(name, func(t *testing.T) {
			harness.Retry(t, func() error {
				run := harness.Record(t, cases(t, "calls"), "timed_wait").With(test.env...).Timed()
				p := run.Profile
				if name == "absent" && machineHasCUPTI(p) {
					t.Skip("this machine has a CUPTI of its own")
				}
				wantNotice(t, p, test.notice)
				wantText(t, run.Stderr, "CUPTI")
				wantSum(t, p, "launches", "", 2)
				if name != "switched off" {
					wantNotice(t, p, "CUDA events took its place")
					return check(run, about("wait", "await_heavy", run.Printed(t, "await_heavy"), 0.5), about("gpu_time", "heavy", 100, 3))
				}
				wantStack(t, p, "wait", "", "await_heavy > cuCtxSynchronize > [after heavy]")
				for _, sampleType := range []string{"gpu_time", "gpu_idle", "gaps", "gain"} {
					if p.Has(sampleType) {
						t.Errorf("the profile has %s, which cannot be known", sampleType)
					}
				}
				return check(run, about("wait", "", run.Printed(t, "await_heavy"), 0.5))
			})
		})
	}
}

// machineHasCUPTI reports whether a run that was given no CUPTI found one.
func machineHasCUPTI(p *harness.Profile) bool {
	installed, _ := filepath.Glob("/usr/local/cuda*")
	_, named := os.LookupEnv("CUDA_HOME")
	return (len(installed) > 0 || named) && !strings.Contains(fmt.Sprint(p.Totals.Notices), "CUPTI was not found")
}

func TestCUPTIIsFoundWhereTheUserSays(t *testing.T) {
	t.Parallel()
	simulation := harness.Simulation(t)
	toolkit := t.TempDir()
	if err := os.Symlink(simulation.CUPTI, filepath.Join(toolkit, "lib64")); err != nil {
		t.Fatal(err)
	}
	for _, setting := range []string{"GPUBLAME_CUPTI=" + filepath.Join(simulation.CUPTI, "libcupti.so.13"), "CUDA_HOME=" + toolkit} {
		run := harness.Record(t, cases(t, "calls"), "linked").With(simulation.EnvWithoutCUPTI()...).With(setting).Succeed()
		wantFiveRounds(t, run.Profile, "linked")
	}
}

func TestAnOldCUPTIGivesTheSameProfile(t *testing.T) {
	t.Parallel()
	wantFiveRounds(t, harness.Record(t, cases(t, "calls"), "linked").With("GPUBLAME_SIM_OLD_CUPTI=1").Succeed().Profile, "linked")
}

func TestDroppedRecordsAreCountedAndNeverTakenForIdleTime(t *testing.T) {
	harness.Slow(t)
	for _, every := range []string{"2", "7"} {
		t.Run("every "+every, func(t *testing.T) {
			harness.Retry(t, func() error {
				run := harness.Record(t, cases(t, "calls"), "back_to_back").With("GPUBLAME_SIM_DROP_EVERY=" + every).Timed()
				wantText(t, fmt.Sprint(run.Profile.Totals.Losses), "dropped by CUPTI")
				wantText(t, run.Stderr, "dropped by CUPTI")
				wantSum(t, run.Profile, "launches", "back_to_back", 200)
				wantSum(t, run.Profile, "launches", "", 200)
				return check(run, about("wait", "await_heavy", run.Printed(t, "await_heavy"), 0.5), about("gpu_idle", "", 0, 1))
			})
		})
	}
}

func TestAProfilerWithItsOwnCUPTIGetsAllItsRecords(t *testing.T) {
	second := harness.WriteFile(t, t.TempDir(), "libcupti.so", harness.ReadFile(t, filepath.Join(harness.Simulation(t).CUPTI, "libcupti.so.13")))
	run := harness.Record(t, compileLocal(t, "peer", []string{"peer.c"}, "-ldl"), second).Succeed()
	if run.Stdout != "3\n" {
		t.Errorf("the profiler got %q records, want 3", run.Stdout)
	}
	wantNotice(t, run.Profile, "a profiler of its own")
	// The kernel that was running at the handover is not lost.
	if err := run.Profile.Check(harness.Answer{SampleType: "gpu_time", Words: "before_peer work", Want: 20}); err != nil {
		t.Error(err)
	}
}

func TestAKilledProgramThatKeptTheGPUBusyLosesOnlyItsLastKernels(t *testing.T) {
	harness.Slow(t)
	const launched, bufferful = 200, 40
	p := harness.Record(t, cases(t, "service"), "busy_until_killed", strconv.Itoa(launched)).Run().Profile
	if p.Totals.Kernels < launched-2*bufferful {
		t.Errorf("%d of %d kernels have times, want all but %d", p.Totals.Kernels, launched, 2*bufferful)
	}
}
