package target

import (
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// relay passes on the signals that are sent to gpublame alone, which outlives them so
// as to write the profile.
type relay struct {
	caught         chan os.Signal
	ended, stopped chan struct{}
}

func catchSignals(kept []os.Signal) *relay {
	r := &relay{caught: make(chan os.Signal, 16), ended: make(chan struct{}), stopped: make(chan struct{})}
	for _, number := range []os.Signal{unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM} {
		// Left alone, an ignored signal stays ignored in the program too.
		if !signal.Ignored(number) && !slices.Contains(kept, number) {
			signal.Notify(r.caught, number)
		}
	}
	return r
}

func (r *relay) release() { signal.Stop(r.caught) }

// stopRelaying goes on catching signals, so that the profile is still written.
func (r *relay) stopRelaying() {
	close(r.ended)
	<-r.stopped
}

func (r *relay) relayTo(pid int) {
	go func() {
		defer close(r.stopped)
		seer := startWitness()
		defer func() { seer.stop() }()
		var shared uint64 // sent to the whole group, and not yet caught
		for {
			select {
			case <-r.ended:
				return
			case caught := <-r.caught:
				// A scheduler signals a job's processes one by one.
				time.Sleep(10 * time.Millisecond)
				if seer.pending() != 0 {
					// Only a new witness can see the same signal again.
					old := seer
					seer = startWitness()
					shared |= old.pending()
					old.stop()
				}
				number := caught.(syscall.Signal)
				bit := uint64(1) << (number - 1)
				if group, _ := unix.Getpgid(pid); shared&bit == 0 || group != unix.Getpgrp() {
					_ = unix.Kill(pid, number)
				}
				shared &^= bit
			}
		}
	}()
}
