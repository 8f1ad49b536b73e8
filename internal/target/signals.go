package target

import (
	"os"
	"os/signal"
	"slices"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// relay passes on the signals that are sent to gpublame, which outlives them so
// as to write the profile.
type relay struct {
	caught chan os.Signal
	ended  atomic.Bool
}

func catchSignals(kept []os.Signal) *relay {
	r := &relay{caught: make(chan os.Signal, 16)}
	for _, number := range []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM} {
		// Left alone, an ignored signal stays ignored in the program too.
		if !signal.Ignored(number) && !slices.Contains(kept, number) {
			signal.Notify(r.caught, number)
		}
	}
	return r
}

func (r *relay) release() { signal.Stop(r.caught) }

func (r *relay) stopRelaying() { r.ended.Store(true) }

func (r *relay) relayTo(pid int) {
	go func() {
		for caught := range r.caught {
			number := caught.(syscall.Signal)
			fromKeyboard := (number == unix.SIGINT || number == unix.SIGQUIT) && isInForeground(pid)
			if !r.ended.Load() && !fromKeyboard {
				_ = unix.Kill(pid, number)
			}
		}
	}()
}

// isInForeground reports whether the terminal sends the process its own signals.
func isInForeground(pid int) bool {
	terminal, err := unix.Open("/dev/tty", unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NOCTTY, 0)
	if err != nil {
		return false
	}
	defer func() { _ = unix.Close(terminal) }()
	foreground, err := unix.IoctlGetUint32(terminal, unix.TIOCGPGRP)
	group, _ := unix.Getpgid(pid)
	return err == nil && int(foreground) == group
}
