package target

import (
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

var (
	// gpublame brings these on itself. SIGURG is how Go preempts.
	ownSignals  = setOf(unix.SIGCHLD, unix.SIGPIPE, unix.SIGURG, unix.SIGXFSZ)
	stopSignals = setOf(unix.SIGTSTP, unix.SIGTTIN, unix.SIGTTOU)
	// Schedulers and container engines send one of these some seconds before a SIGKILL.
	warningSignals = setOf(unix.SIGTERM, unix.SIGINT, unix.SIGHUP, unix.SIGQUIT, unix.SIGUSR1, unix.SIGUSR2, unix.SIGXCPU)
)

// spread is the time that a signal may take to reach all of a job: a scheduler
// signals its processes one by one.
const spread = 10 * time.Millisecond

// relay passes on the signals that are sent to gpublame alone, which outlives them so
// as to write the profile.
type relay struct {
	caught         chan os.Signal
	wanted         signalSet
	changes        chan unix.WaitStatus // the program's stops and continuations
	requests       chan syscall.Signal  // to end
	ended, stopped chan struct{}
	witness        *witness
}

func newRelay(kept []os.Signal) *relay {
	r := &relay{
		caught: make(chan os.Signal, 64), wanted: everySignal &^ ownSignals,
		changes: make(chan unix.WaitStatus, 16), requests: make(chan syscall.Signal, 4),
		ended: make(chan struct{}), stopped: make(chan struct{}),
	}
	for _, number := range kept {
		r.wanted &^= setOf(number.(syscall.Signal))
	}
	return r
}

func (r *relay) catch(set signalSet) { Notify(r.caught, signalsOf(set&r.wanted)...) }

// callWitness comes just before the program starts, which has missed what the witness has seen.
func (r *relay) callWitness() {
	for range 3 {
		r.witness.stop()
		if r.witness = startWitness(); r.witness.pending() == 0 {
			return
		}
	}
}

// stopRelaying goes on catching signals, so that the profile is still written.
func (r *relay) stopRelaying() {
	close(r.ended)
	<-r.stopped
	// The report may go to a terminal that is no longer ours. If that signal were
	// caught, the write would be tried for ever.
	signal.Ignore(unix.SIGTTOU)
}

func (r *relay) relayTo(pid int) {
	defer close(r.stopped)
	defer func() { r.witness.stop() }()
	job := job{pid: pid, hasNews: func() bool { return len(r.caught)+len(r.changes) > 0 }}
	for {
		select {
		case <-r.ended:
			return
		case status := <-r.changes:
			job.changed(status)
		case first := <-r.caught:
			burst, shared := r.gather(first.(syscall.Signal))
			for _, number := range burst {
				if number == unix.SIGXCPU && isPastOwnCPULimit() {
					continue
				}
				job.deliver(number, shared.has(number))
				if warningSignals.has(number) {
					select {
					case r.requests <- number:
					default:
					}
				}
			}
		}
		job.follow()
	}
}

// isPastOwnCPULimit tells the kernel's SIGXCPU for gpublame from a scheduler's for the
// job. The kernel raises the limit by a second each time.
func isPastOwnCPULimit() bool {
	var limit unix.Rlimit
	var used unix.Timespec
	return unix.Getrlimit(unix.RLIMIT_CPU, &limit) == nil && unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &used) == nil &&
		uint64(used.Sec)+2 >= limit.Cur
}

// gather returns the signals that came at about one time, and which of them the
// whole group was sent. A witness can see each signal only once, so the burst
// lasts until a new one has seen nothing.
func (r *relay) gather(first syscall.Signal) (burst []syscall.Signal, shared signalSet) {
	const longest = 250 * time.Millisecond
	burst = append(burst, first)
	wasContinuedLast := false
	for deadline, settled := time.Now().Add(longest), false; !settled; {
		time.Sleep(spread)
		for len(r.caught) > 0 {
			burst = append(burst, (<-r.caught).(syscall.Signal))
		}
		seen := r.witness.pending()
		latest := seen
		if settled = seen == 0 || time.Now().After(deadline); !settled {
			old := r.witness
			r.witness = startWitness()
			latest = old.pending()
			seen |= latest
			old.stop()
		}
		wasContinuedLast = latest.has(unix.SIGCONT) || wasContinuedLast && latest&stopSignals == 0
		shared |= seen
	}
	// Go hands over signals that come together in the order of their numbers, which puts SIGCONT before a stop.
	if wasContinuedLast {
		burst = append(burst, unix.SIGCONT)
	}
	// A stop cancels a pending SIGCONT, and the reverse, so the witness has only the last.
	if shared.has(unix.SIGCONT) {
		shared |= stopSignals
	} else if shared&stopSignals != 0 && !slices.Contains(burst[max(slices.IndexFunc(burst, stopSignals.has), 0):], unix.SIGCONT) {
		shared |= setOf(unix.SIGCONT)
	}
	return slices.Compact(burst), shared
}
