package target

import (
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"
)

func TestTheEndOfADescendantIsKnown(t *testing.T) {
	command := exec.Command("sleep", "100")
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	watched := Watch(command.Process.Pid)
	defer watched.Close()
	if got := watched.Outcome(); !got.Succeeded() {
		t.Errorf("while it lives, the outcome is %v", got)
	}
	_ = command.Process.Kill()
	_ = unix.Waitid(unix.P_PID, command.Process.Pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil)
	if got := watched.Outcome().Signal(); got != "SIGKILL" {
		t.Errorf("as a zombie, its signal is %q", got)
	}
	_ = command.Wait()
	info := unix.PidfdInfo{Mask: unix.PIDFD_INFO_EXIT}
	if got := watched.Outcome().Signal(); got != "SIGKILL" && unix.IoctlPidfdInfo(watched.pidfd, &info) == nil {
		t.Errorf("once it is gone, its signal is %q", got)
	}
}
