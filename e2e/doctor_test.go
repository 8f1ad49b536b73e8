package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gpublame/internal/simulation"
	"gpublame/internal/testkit/harness"
)

// checkup checks doctor's status, and that each pattern starts a line.
func checkup(run harness.Result, status int, patterns ...string) error {
	var wrong []error
	if run.Status != status {
		wrong = append(wrong, fmt.Errorf("want status %d", status))
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)^" + pattern).MatchString(run.Stdout) {
			wrong = append(wrong, fmt.Errorf("no line like %q", pattern))
		}
	}
	if failures, remedies := regexp.MustCompile("(?m)^(FAIL|none)").FindAllString(run.Stdout, -1), strings.Count(run.Stdout, "Remedy: "); len(failures) != remedies {
		wrong = append(wrong, fmt.Errorf("%d failures have %d remedies", len(failures), remedies))
	}
	if len(wrong) > 0 {
		return fmt.Errorf("%w\n%v", errors.Join(wrong...), run)
	}
	return nil
}

func callDoctor(t *testing.T, arguments ...string) *harness.Command {
	return harness.Gpublame(t, append([]string{"doctor"}, arguments...)...).With("COLUMNS=1000")
}

// disguisedDriver returns a folder with the simulated driver under another
// device name, which doctor takes for a real one.
func disguisedDriver(t *testing.T) string {
	driver, folder := harness.ReadFile(t, harness.Simulation(t).LinkDriver()[0]), t.TempDir()
	harness.WriteFile(t, folder, "libcuda.so.1", bytes.ReplaceAll(driver, []byte(simulation.DeviceName), []byte(strings.ToUpper(simulation.DeviceName))))
	return folder
}

func TestDoctorPassesAMachineWhereEverythingWorks(t *testing.T) {
	python := "ok +Python +stacks show the Python frames of CPython 3"
	if _, err := exec.LookPath("python3"); err != nil {
		python = "skip +Python"
	}
	harness.Retry(t, func() error {
		command := callDoctor(t).With("LD_LIBRARY_PATH=" + disguisedDriver(t) + ":" + harness.Simulation(t).CUPTI)
		run := command.TimedToAnyEnd()
		if left := listFolder(t, run.Dir); len(left) > 0 {
			t.Errorf("doctor left %q behind", left)
		}
		return checkup(run, 0, "ok +compiler", "ok +driver +GPUBLAME SIMULATED GPU, with a driver for CUDA 13.0",
			"ok +scene .* on the GPU", "ok +CUPTI .*/libcupti.so.13$", "ok +sampling", "ok +blocked", python)
	})
}

func TestDoctorSaysWhenItUsesTheSimulation(t *testing.T) {
	harness.Retry(t, func() error {
		return checkup(callDoctor(t).TimedToAnyEnd(), 2, "none +driver .*run on a simulated GPU", "ok +scene .* on the simulation", "skip +CUPTI", "ok +sampling")
	})
}

func TestDoctorNamesEachFault(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	driverThat := func(version, initError int) string {
		source := fmt.Sprintf("int cuInit(void) { return %d; }\nint cuDriverGetVersion(int *v) { *v = %d; return 0; }\n", initError, version)
		return "LD_LIBRARY_PATH=" + filepath.Dir(harness.CompileFiles(t, "libcuda.so.1", map[string][]byte{"driver.c": []byte(source)}, "-shared", "-fPIC"))
	}
	disguised := "LD_LIBRARY_PATH=" + disguisedDriver(t) + ":" + harness.Simulation(t).CUPTI
	for _, test := range []struct {
		settings []string
		want     string
	}{
		{[]string{"CC=absent-compiler", "GPUBLAME_CFLAGS=-DNEVER_BUILT"}, `FAIL +compiler .*no C compiler "absent-compiler".*\n +Remedy: .*install gcc.*\nskip +driver`},
		{[]string{driverThat(13000, 34)}, `FAIL +driver .*stub.*\n +Remedy: .*LD_LIBRARY_PATH`},
		{[]string{driverThat(13000, 999)}, `FAIL +driver .*CUDA error 999`},
		{[]string{driverThat(11080, 0)}, `FAIL +driver .*CUDA 11.8`},
		{[]string{disguised, "GPUBLAME_CUPTI=" + os.DevNull}, `FAIL +CUPTI +CUPTI was not found.*\n +Remedy: .*pip install`},
		{[]string{disguised, "GPUBLAME_CUPTI=libcupti.so"}, `FAIL +CUPTI +GPUBLAME_CUPTI is "libcupti.so"`},
		{[]string{disguised, "GPUBLAME_SIM_DROP_EVERY=3"}, `FAIL +scene .*wrong profile on the GPU`},
	} {
		parallel(t, strings.Fields(test.want)[1][1:], func(t *testing.T) {
			if err := checkup(callDoctor(t, "--python", "absent-python").With(test.settings...).Run(), 1, test.want, `(FAIL +Python .*absent-python|skip +Python)`); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestDoctorOnHardware(t *testing.T) {
	needGPU(t)
	run := callDoctor(t).WithoutSimulation().Run()
	t.Log(run)
	if err := checkup(run, 0, "ok +driver", "ok +scene .* on the GPU", "ok +CUPTI", "ok +sampling", "ok +blocked", "ok +Python"); err != nil {
		t.Error(err)
	}
	hidden := callDoctor(t).WithoutSimulation().With("CUDA_VISIBLE_DEVICES=").Run()
	if err := checkup(hidden, 2, "none +driver +the driver finds no GPU", "ok +scene .* on the simulation", "ok +Python"); err != nil {
		t.Error(err)
	}
}
