package record

import (
	"fmt"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"gpublame/attribution/event"
	"gpublame/internal/capture/shared"
	"gpublame/internal/capture/target"
)

// ending is how a recording ends: with its program, or before a program that hangs.
type ending struct {
	stop     chan struct{} // closed when it does
	terms    chan int64    // the times of SIGTERMs
	warnings chan int64    // and of the other signals that a SIGKILL may follow
	toldAt   atomic.Int64  // when the program was last asked to end

	at       int64
	hung     bool
	unseen   target.Unseen
	watching errgroup.Group // sets those three

	outcome target.Outcome
	waiting errgroup.Group // sets that, which for a hung program may take for ever
}

// watched is what an ending needs of the collector.
type watched interface {
	OldestCall() int64
	ExpectEnd()
}

func watchForEnd(process *target.Process, library string, collector watched) *ending {
	e, exited := &ending{stop: make(chan struct{}), terms: make(chan int64, 1), warnings: make(chan int64, 1)}, make(chan struct{})
	e.waiting.Go(func() (err error) {
		defer close(exited)
		// A signal for the program alone shows only in how it ends.
		if e.outcome, err = process.Wait(); e.outcome.WasToldToEnd() {
			e.toldAt.CompareAndSwap(0, shared.Now())
		}
		return err
	})
	e.watching.Go(func() error {
		defer close(e.stop)
		e.hung, e.at = e.awaitHang(process.EndRequests(), collector, exited), shared.Now()
		return nil
	})
	e.watching.Go(func() error {
		e.unseen = target.FindUnseen(library, e.stop)
		return nil
	})
	return e
}

// describe waits for the end, and adds it to what the collector has found.
func (e *ending) describe(run *event.Run, program target.Program, library string) {
	_ = e.watching.Wait()
	run.End = max(run.End, e.at)
	if e.hung {
		run.Notices.Note(event.Remark, run.Program+" was told to end, but stayed in a CUDA call, so the recording ends there.")
	} else {
		run.Notices.Add(e.outcome.Notices(run.Program, "recorded")...)
		if status := e.outcome.Failure(); status != 0 && (run.UsedCUDA || run.JobSize > 1) {
			run.Notices.Note(event.ErrorExit, fmt.Sprintf("%s failed, with exit status %d.", run.Program, status))
		}
	}
	run.Notices.Note(event.Remark, program.ConfinementNotices(e.unseen, library, run.UsedCUDA)...)
	if strays := e.unseen.Strays; len(strays) > 0 {
		run.Losses = append(run.Losses, event.Loss{Count: int64(len(strays)), Kind: event.StrayPrograms, Detail: target.ListOf(strays) +
			". That happens without LD_PRELOAD, as under env -i, or in another network namespace. Put gpublame record inside that command."})
	}
}

const (
	// Until then there are drafts, and the call may yet return. Most schedulers send SIGKILL after 30 s.
	patienceAfterTerm = 20 * time.Second
	// One Ctrl-C may only be meant for a step of an interactive program, so it takes two.
	patienceAfterInterrupts = time.Second
)

// awaitHang reports whether the program, before it ends, is told to and cannot, being
// in a CUDA call: Python acts on a signal only between calls. The recording must then
// end before a SIGKILL for the whole job, since a draft lacks what the call holds back.
func (e *ending) awaitHang(requests <-chan syscall.Signal, collector watched, exited <-chan struct{}) bool {
	var termDue, interruptsDue <-chan time.Time
	var termAt, lastInterruptAt, interruptBeforeAt int64
	for {
		select {
		case <-exited:
			return false
		case number := <-requests:
			now := shared.Now()
			if e.announce(number, now); target.AsksToEnd(number) {
				collector.ExpectEnd()
			}
			if number == syscall.SIGTERM && termDue == nil {
				termAt, termDue = now, time.After(patienceAfterTerm)
			} else if number == syscall.SIGINT {
				if interruptBeforeAt, lastInterruptAt = lastInterruptAt, now; interruptsDue == nil {
					interruptsDue = time.After(patienceAfterInterrupts)
				}
			}
		case <-termDue:
			if termDue = nil; collector.OldestCall() < termAt {
				return true
			}
		case <-interruptsDue:
			if interruptsDue = nil; collector.OldestCall() < interruptBeforeAt {
				return true
			}
		}
	}
}

// announce tells the drafts of a signal, unless they have one like it still to read.
func (e *ending) announce(number syscall.Signal, at int64) {
	if target.AsksToEnd(number) {
		e.toldAt.Store(at)
	}
	times := e.warnings
	if number == syscall.SIGTERM {
		times = e.terms
	}
	if len(times) == 0 {
		times <- at
	}
}
