package e2e

import (
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"gpublame/internal/testkit/harness"
)

// chosenEndings are those of endings.h, with the signal that each dies of, if any.
var chosenEndings = map[string]syscall.Signal{
	"exit": 0, "_exit": 0, "_Exit": 0, "quick_exit": 0, "execve": 0, "execv": 0, "execvp": 0, "execl": 0, "execlp": 0, "execle": 0,
	"abort": syscall.SIGABRT, "SIGTERM": syscall.SIGTERM, "SIGKILL": syscall.SIGKILL, "SIGALRM": syscall.SIGALRM,
	"restored": syscall.SIGTERM, "once": syscall.SIGTERM,
}

// wantKernelTime allows for a real GPU, on which a kernel overruns a little.
func wantKernelTime(t *testing.T, run harness.Result, words string, ms float64) {
	t.Helper()
	if run.Profile == nil {
		t.Fatalf("no profile: %v", run)
	}
	if got := run.Profile.Ms("gpu_time", words); math.Abs(got-ms) > ms/25 {
		t.Errorf("gpu_time under %q is %g ms, want %g:\n%s%v", words, got, ms, run.Profile.Dump("gpu_time", ""), run)
	}
}

func wantEnding(t *testing.T, run harness.Result, status int, signal syscall.Signal) {
	t.Helper()
	if run.Signal != signal || signal == 0 && run.Status != status {
		t.Errorf("got %v; want status %d or signal %d", run, status, signal)
	}
}

// A recorder is harness.Record or recordOnGPU.
type recorder func(t testing.TB, arguments ...string) *harness.Command

func checkChosenEnding(t *testing.T, record recorder, how string) {
	run := record(t, cases(t, "endings"), "end_after_sync", how).Run()
	wantEnding(t, run, 3, chosenEndings[how])
	wantKernelTime(t, run, "synced heavy", 5)
}

//gpublame:also sanitizers
func TestSyncedWorkHasItsTimesAtAnyChosenEnding(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	for how := range chosenEndings {
		parallel(t, how, func(t *testing.T) { checkChosenEnding(t, harness.Record, how) })
	}
}

func TestTerminatedWorkersKeepTheirGPUTimes(t *testing.T) {
	t.Parallel()
	wantKernelTime(t, harness.Record(t, cases(t, "endings"), "pool").Succeed(), "synced heavy", 15)
	harness.Retry(t, func() error {
		p := harness.Record(t, cases(t, "endings"), "pool", "busy").Succeed().Profile
		return p.Check(harness.Answer{SampleType: "gpu_time", Words: "synced heavy", Want: 15})
	})
}

func TestAFailedExecCostsNoGPUTimes(t *testing.T) {
	t.Parallel()
	run := harness.Record(t, cases(t, "endings"), "failed_exec").Succeed()
	wantComplete(t, run.Profile)
	wantKernelTime(t, run, "", 25)
}

func TestTheProgramSeesOnlyItsOwnSignalHandlers(t *testing.T) {
	t.Parallel()
	wantKernelTime(t, harness.Record(t, cases(t, "endings"), "own_dispositions").Succeed(), "", 5)
}

// goProgram builds testdata/cgo, unless GPUBLAME_TEST_GO_PROGRAM names it, for a machine with no Go.
func goProgram(t *testing.T) string {
	t.Helper()
	if built := os.Getenv("GPUBLAME_TEST_GO_PROGRAM"); built != "" {
		return built
	}
	simulation, program := harness.Simulation(t), filepath.Join(t.TempDir(), "program")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", program, "./testdata/cgo")
	build.Dir = harness.Path(t, "e2e")
	build.Env = append(os.Environ(), "CGO_ENABLED=1", "CPATH="+simulation.Include, "CGO_LDFLAGS="+strings.Join(simulation.LinkDriver(), " "))
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", build, err, output)
	}
	return program
}

func checkGoEndings(t *testing.T, record recorder, program string) {
	for how, status := range map[string]int{"return": 0, "os.Exit": 3, "SIGTERM": 0} {
		run := record(t, program, how).Run()
		wantEnding(t, run, status, chosenEndings[how])
		wantKernelTime(t, run, "synced heavy", 5)
	}
}

func TestAGoProgramKeepsItsGPUTimesAndIsToldWhatCannotBeSeen(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	program := goProgram(t)
	checkGoEndings(t, harness.Record, program)
	report := harness.Record(t, program, "compute").Succeed().Stderr
	wantText(t, report, "Stacks stop where Go calls")
	if strings.Contains(report, "longer run") || !strings.Contains(report, "CPU profiler") {
		t.Errorf("want advice that a Go program can follow:\n%s", report)
	}
}

func TestChosenEndingsOnHardware(t *testing.T) {
	needGPU(t)
	for _, how := range []string{"_exit", "execv", "SIGTERM", "abort"} {
		t.Run(how, func(t *testing.T) { checkChosenEnding(t, recordOnGPU, how) })
	}
	t.Run("pool", func(t *testing.T) {
		wantKernelTime(t, recordOnGPU(t, cases(t, "endings"), "pool", "busy").Succeed(), "synced heavy", 15)
	})
	t.Run("go", func(t *testing.T) { checkGoEndings(t, recordOnGPU, goProgram(t)) })
}
