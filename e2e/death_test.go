package e2e

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"gpublame/attribution/event"
	"gpublame/internal/testkit/harness"
)

// A killing ends a recorded program that hangs. The job's number is gpublame's.
type killing func(t *testing.T, folder string, job, program int)

func killProgram(t *testing.T, _ string, _, program int) { send(t, program, syscall.SIGKILL) }

// killJobAfter is for a program that outlives these signals.
func killJobAfter(signals ...syscall.Signal) killing {
	return func(t *testing.T, folder string, job, _ int) {
		for _, signal := range signals {
			send(t, -job, signal)
			time.Sleep(500 * time.Millisecond)
		}
		eventually(t, "the profile is written", func() bool {
			_, err := os.Stat(filepath.Join(folder, harness.ProfileName))
			return err == nil
		})
		send(t, -job, syscall.SIGKILL)
	}
}

// wantBothWaits kills a program that has had a finished_wait, and is in its last_wait.
func wantBothWaits(t *testing.T, command *harness.Command, call string, kill killing) *harness.Profile {
	t.Helper()
	const hang = 600 * time.Millisecond
	program, _ := startAndFindPID(t, command)
	time.Sleep(hang)
	kill(t, command.Dir, command.Process.Pid, program)
	run := command.Wait()
	p := run.Profile
	if run.Signal != syscall.SIGKILL || p == nil {
		t.Fatalf("got %v; want death by SIGKILL, and a profile", run)
	}
	if p.Ms("wait", "last_wait unknown "+call) < float64(hang.Milliseconds())/2 || p.Sum("syncs", "finished_wait") == 0 || p.Ms("gpu_time", "finished_wait") < 10 {
		t.Errorf("want the finished wait with its kernel, and the hung %s as unknown, among:\n%s%s%v", call, p.Dump("wait", ""), p.Dump("gpu_time", ""), run)
	}
	wantNotice(t, p, call+" had not returned after")
	if idle := p.Ms("gpu_idle", "last_wait "+call); idle > 5 {
		t.Errorf("%g ms of the hang are shown as idle", idle)
	}
	return p
}

func TestAHungProgramLeavesItsWaitInTheProfile(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	for name, kill := range map[string]killing{
		"SIGKILL": killProgram, "SIGTERM": killJobAfter(syscall.SIGTERM), "Ctrl-C twice": killJobAfter(syscall.SIGINT, syscall.SIGINT),
	} {
		parallel(t, name, func(t *testing.T) {
			p := wantBothWaits(t, harness.Record(t, cases(t, "mishaps"), "hang"), "cuCtxSynchronize", kill)
			wantNotice(t, p, map[string]string{"SIGKILL": "killed by SIGKILL", "SIGTERM": "written while the program ran", "Ctrl-C twice": "stayed in a CUDA call"}[name])
		})
	}
}

func faultyDriver(t *testing.T, flags ...string) string {
	return "LD_PRELOAD=" + harness.Compile(t, "cases/faulty_driver.c", append(flags, "-shared", "-fPIC", "-ldl")...)
}

//gpublame:also race sanitizers
func TestALaunchThatHangsLeavesItsStack(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	parallel(t, "asleep", func(t *testing.T) {
		wantBothWaits(t, harness.Record(t, cases(t, "mishaps"), "hang_in_launch"), "cuLaunchKernel", killProgram)
	})
	parallel(t, "spinning", func(t *testing.T) {
		p := wantBothWaits(t, harness.Record(t, cases(t, "mishaps"), "hang_in_launch").With(faultyDriver(t)), "cuLaunchKernel", killProgram)
		wantStack(t, p, "wait", "last_wait", "last_wait > cuLaunchKernel > [unknown]")
	})
}

func TestASignalThatIsSurvivedInALongWaitDoesNotEndTheRecording(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		parallel(t, signal.String(), func(t *testing.T) {
			command := harness.Record(t, cases(t, "mishaps"), "long_wait")
			startAndFindPID(t, command)
			time.Sleep(100 * time.Millisecond)
			send(t, -command.Process.Pid, signal)
			p := command.Wait().Profile
			wantComplete(t, p)
			wantSum(t, p, "syncs", "finished_wait", 2)
			if p.Totals.Notices.Has(event.Hang) || p.Totals.Notices.Has(event.Stalled) {
				t.Errorf("the run is taken to have hung: %v", p.Totals.Notices)
			}
		})
	}
}

func TestTheCallThatMeetsAGPUFaultIsNamed(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	run := harness.Record(t, cases(t, "mishaps"), "short_wait").With(faultyDriver(t, "-DASSERTS")).Run()
	if run.Status != 1 {
		t.Fatalf("got %v, want the program's status of 1", run)
	}
	wantNotice(t, run.Profile, "cuCtxSynchronize reported a device-side assert (error 710)")
	wantText(t, run.Stderr, "GPU FAULT  cuCtxSynchronize reported")
	wantSum(t, run.Profile, "syncs", "last_wait cuCtxSynchronize", 1)
}

func TestAHandlerMayCallExitInTheMiddleOfALaunch(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	for range 10 {
		run := harness.Record(t, cases(t, "mishaps"), "exit_in_handler").With("GPUBLAME_SIM_INSTANT=1").Run()
		if run.Status != int(syscall.SIGALRM) {
			t.Fatal(run)
		}
		wantSum(t, run.Profile, "syncs", "finished_wait", 1)
	}
}
