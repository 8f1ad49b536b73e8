package target

import (
	"cmp"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// Outcome is how a program ended.
type Outcome struct {
	status unix.WaitStatus
}

// Exited is the outcome of a program that exits with this status.
func Exited(status uint8) Outcome { return Outcome{unix.WaitStatus(status) << 8} }

// Signal names the signal that killed the program, or is empty.
func (o Outcome) Signal() string {
	if !o.status.Signaled() {
		return ""
	}
	return cmp.Or(unix.SignalName(o.status.Signal()), o.status.Signal().String())
}

// AsksToEnd reports whether a signal is how a job is asked to end.
func AsksToEnd(number unix.Signal) bool {
	return slices.Contains([]unix.Signal{unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGPIPE}, number)
}

// Crashed reports whether the program died of any other signal.
func (o Outcome) Crashed() bool { return o.status.Signaled() && !AsksToEnd(o.status.Signal()) }

// Failure returns the program's exit status, or 0 where that only tells, as a shell's does, that it was asked to end.
func (o Outcome) Failure() int {
	const afterSignal = 128
	if status := o.status.ExitStatus(); status > 0 && !AsksToEnd(unix.Signal(status-afterSignal)) {
		return status
	}
	return 0
}

// WasToldToEnd reports whether the program died of such a request, or exited as a shell then does.
func (o Outcome) WasToldToEnd() bool { return !o.Succeeded() && !o.Crashed() && o.Failure() == 0 }

// Succeeded reports whether the program exited with status 0.
func (o Outcome) Succeeded() bool { return o.status == 0 }

// Exit ends this process in the same way. A shell stops a script only for a
// command that really died of SIGINT, so a status of 130 would not do.
func (o Outcome) Exit() {
	if !o.status.Signaled() {
		os.Exit(o.status.ExitStatus())
	}
	number := o.status.Signal()
	// The core worth having is the program's.
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
	suffer(number, func() bool { return true })
	os.Exit(128 + int(number))
}
