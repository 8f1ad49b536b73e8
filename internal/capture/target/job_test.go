package target

import (
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAProgramThatEndsAsItIsContinuedIsNotTakenToBeStopped(t *testing.T) {
	program := exec.Command("sleep", "60")
	if err := program.Start(); err != nil {
		t.Fatal(err)
	}
	pid := program.Process.Pid
	for _, step := range []struct {
		signal    unix.Signal
		change    int
		isStopped bool
	}{{unix.SIGSTOP, unix.WSTOPPED, true}, {unix.SIGCONT, unix.WCONTINUED, false}, {unix.SIGSTOP, unix.WSTOPPED, true}, {unix.SIGKILL, unix.WEXITED, false}} {
		_ = unix.Kill(pid, step.signal)
		for unix.Waitid(unix.P_PID, pid, new(unix.Siginfo), step.change|unix.WNOWAIT, nil) == unix.EINTR {
		}
		if isStopped(pid) != step.isStopped {
			t.Errorf("after %v, isStopped = %t", step.signal, !step.isStopped)
		}
	}
	if _ = program.Wait(); isStopped(pid) {
		t.Error("a program that has gone is taken to be stopped")
	}
}
