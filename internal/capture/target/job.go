package target

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// job makes gpublame and the program look like one process to a shell.
type job struct {
	pid       int
	hasNews   func() bool    // of signals or of the program, that are still to be told
	stoppedBy syscall.Signal // 0 while the program runs, or once gpublame has followed
	askedAt   time.Time      // when gpublame was sent a signal to stop, unless it was continued since
}

// deliver passes a signal on, unless the program has had it as one of our group.
func (j *job) deliver(number syscall.Signal, toGroup bool) {
	if stopSignals.has(number) {
		j.askedAt = time.Now()
	} else if number == unix.SIGCONT {
		j.askedAt, j.stoppedBy = time.Time{}, 0
	}
	switch group, _ := unix.Getpgid(j.pid); {
	case toGroup && group == jobGroup():
	case toGroup && j.standsForGroup():
		_ = unix.Kill(-j.pid, number)
	default:
		_ = unix.Kill(j.pid, number)
	}
}

// standsForGroup reports whether the program has made a group of its own, as
// timeout does. Run alone, it would have led the job's, and stayed in it.
func (j *job) standsForGroup() bool {
	group, _ := unix.Getpgid(j.pid)
	return group == j.pid && jobGroup() == Pid()
}

func (j *job) changed(status unix.WaitStatus) {
	j.stoppedBy = 0
	if status.Stopped() {
		j.stoppedBy = status.StopSignal()
	}
}

// follow stops gpublame once the program has stopped, which is how a shell learns
// of it. A program that somebody stops by its own number will be continued that way
// too, so gpublame then goes on.
func (j *job) follow() {
	if j.stoppedBy == 0 || standIn != nil {
		return
	}
	// A program may tidy up before it stops, or may never stop.
	const patience = 5 * time.Second
	terminal, foreground, err := openTerminal(unix.O_RDWR)
	if err == nil {
		defer func() { _ = unix.Close(terminal) }()
	}
	wantsTerminal := (j.stoppedBy == unix.SIGTTIN || j.stoppedBy == unix.SIGTTOU) && j.standsForGroup()
	switch {
	case wantsTerminal && foreground == unix.Getpgrp():
		_ = unix.IoctlSetPointerInt(terminal, unix.TIOCSPGRP, j.pid)
		_ = unix.Kill(-j.pid, unix.SIGCONT)
		j.stoppedBy = 0
	case time.Since(j.askedAt) < patience, wantsTerminal, j.stoppedBy == unix.SIGTSTP && (foreground == unix.Getpgrp() || foreground == j.pid):
		j.stop()
	}
}

func (j *job) stop() {
	number := j.stoppedBy
	if number == unix.SIGSTOP {
		number = unix.SIGTSTP
	}
	// A SIGCONT from now on cancels the stop, and one from before is news.
	suffer(number, func() bool {
		time.Sleep(spread)
		if j.hasNews() {
			return false
		}
		j.stoppedBy, j.askedAt = 0, time.Time{}
		return isStopped(j.pid)
	})
}

// isStopped looks for itself, since a program that is continued and at once ends tells of no continuation.
// With no /proc, one that still exists is taken to be.
func isStopped(pid int) bool {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", pid))
	if threads == nil {
		return !errors.Is(unix.Kill(pid, 0), unix.ESRCH)
	}
	return slices.ContainsFunc(threads, func(path string) bool {
		fields := statFields(path)
		return len(fields) > 0 && strings.EqualFold(fields[0], "T")
	})
}

// openTerminal returns the controlling terminal, which the caller closes, and its foreground group.
func openTerminal(access int) (terminal, foreground int, err error) {
	if terminal, err = unix.Open("/dev/tty", access|unix.O_CLOEXEC|unix.O_NONBLOCK, 0); err == nil {
		foreground, _ = unix.IoctlGetInt(terminal, unix.TIOCGPGRP)
	}
	return terminal, foreground, err
}
