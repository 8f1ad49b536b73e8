package collect

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"gpublame/attribution/event"
	"gpublame/internal/capture/shared"
	"gpublame/internal/symbols/stacks"
)

// watch samples a thread from outside, through /proc, when it is not running. A
// signal would interrupt its system call.
type watch struct {
	syscall, schedstat int // descriptors, or -1

	failingFor      int64
	slicesOnRequest int64 // when it was last seen waiting for a request

	lookedAt     int64
	lookedSlices int64 // how often it had had a processor by then
	ran          int64 // total time on a processor
	queued       int64 // total time spent waiting for a processor
	unplaced     int64 // of that, what no sample has carried yet

	// The last blocked sample, which holds until the thread runs again.
	slices       int64
	line         []byte
	sleeps       bool
	mayBringWork bool
	sample       event.Sample
	site         site
}

const noticeNoAccess = "Blocked threads were not sampled, because gpublame cannot read the program through /proc (ptrace access, or another PID namespace); " +
	"GPU idle time spent sleeping or waiting is shown as [unsampled], or under the code that ran beside it."

func (t *thread) newWatch() *watch {
	open := func(name string) int {
		fd, err := unix.Open(fmt.Sprintf("/proc/%d/task/%d/%s", t.pid, t.tid, name), unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			return -1
		}
		return fd
	}
	return &watch{syscall: open("syscall"), schedstat: open("schedstat")}
}

func (w *watch) close() {
	if w != nil {
		_ = unix.Close(w.syscall)
		_ = unix.Close(w.schedstat)
	}
}

func (c *Collector) sampleBlocked() {
	c.busiest.isAway = false
	earlier, areAllBlocked := len(c.raw.chunk.Events.Samples), true
	for _, p := range c.processes {
		for _, t := range p.slots {
			if t != nil && t.usesCUDA() && !t.look() {
				areAllBlocked = false
			}
		}
		p.lookForRequests()
	}
	// While a thread that uses CUDA is at work, the listener may only be waiting for its answer.
	if areAllBlocked && c.busiest.isAway {
		for i := earlier; i < len(c.raw.chunk.Events.Samples); i++ {
			c.raw.chunk.Events.Samples[i].ListenerAway = true
		}
	}
}

// look reports whether it found the thread blocked, outside any wait for the GPU.
func (t *thread) look() bool {
	if t.watch == nil {
		t.watch = t.newWatch()
	}
	w, now := t.watch, shared.Now()
	ran, queued, slices := w.readSchedule()
	newlyRan, wakings := ran-w.ran, slices-w.lookedSlices
	w.lookedSlices = slices
	elapsed, newlyQueued, isFirst := now-w.lookedAt, queued-w.queued, w.lookedAt == 0
	w.lookedAt, w.ran, w.queued = now, max(w.ran, ran), max(w.queued, queued)
	callee, inCall := t.callInProgress()
	if isFirst || now-elapsed < t.window.openedAt-int64(idlePeriod) || inCall && t.functions.roles[callee.Function] == shared.RoleWait {
		return false
	}
	w.unplaced += max(newlyQueued, 0)

	var buffer [256]byte
	line, err := w.readSyscall(buffer[:])
	// The files of a thread that is ending cannot be opened either, but its slot soon says so.
	if w.syscall >= 0 && !stacks.IsDenied(err) {
		w.failingFor = 0
	} else {
		w.failingFor += min(elapsed, int64(idlePeriod))
	}
	if w.failingFor > int64(5*idlePeriod) && t.isAlive() {
		t.facts.notice(noticeNoAccess)
	}
	if line == nil {
		return false
	}
	if slices == 0 || slices != w.slices || !bytes.Equal(line, w.line) {
		// The thread may have left its call before it blocked, and this sample holds for as long as it stays.
		if callee, _ = t.callInProgress(); !t.sampleSyscall(line, slices, callee) {
			return false
		}
		w.slices, w.line = slices, append(w.line[:0], line...)
	}
	w.sample.Time, w.sample.Weight, w.sample.Ran = now, elapsed, min(max(newlyRan, 0), elapsed)
	if w.mayBringWork {
		w.sample.Wakes = w.countWakes(slices)
	}
	t.busiest.addLook(w, w.sample.OnRequest, int64(w.sample.Wakes))
	// So many short sleeps in a row poll for something.
	w.sample.Spins = w.sleeps && wakings >= 4
	t.emitSample(w.sample, w.site)
	return true
}

// isAlive goes by the process, whose threads can go long before its memory does.
func (t *thread) isAlive() bool {
	sizes, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", t.pid))
	return !bytes.HasPrefix(sizes, []byte("0 ")) && (err == nil || unix.Kill(t.pid, 0) == nil)
}

func (t *thread) callInProgress() (shared.Callee, bool) {
	if atomic.LoadInt64(&t.slot.Call_start) != 0 {
		if callee := t.slot.Site.Callee; t.functions.knows(callee) {
			return callee, true
		}
	}
	return shared.Callee{}, false
}

// readSchedule returns the time that the thread has had a processor and queued for one, and
// how often it got one.
func (w *watch) readSchedule() (ran, queued, slices int64) {
	var buffer [80]byte
	size, _ := unix.Pread(w.schedstat, buffer[:], 0)
	if fields := bytes.Fields(buffer[:max(size, 0)]); len(fields) == 3 {
		ran, _ = strconv.ParseInt(string(fields[0]), 10, 64)
		queued, _ = strconv.ParseInt(string(fields[1]), 10, 64)
		slices, _ = strconv.ParseInt(string(fields[2]), 10, 64)
	}
	return ran, queued, slices
}

// readSyscall returns "NUMBER [ARGUMENTS] SP PC", or nil unless the thread is blocked.
func (w *watch) readSyscall(buffer []byte) ([]byte, error) {
	size, err := unix.Pread(w.syscall, buffer, 0)
	if err != nil || size == 0 || bytes.HasPrefix(buffer, []byte("running")) {
		return nil, err
	}
	return buffer[:size], nil
}

// hasMoved reports whether the thread has run since these were read. A loop comes
// back to the same system call, so the line alone does not tell.
func (w *watch) hasMoved(line []byte, slices int64) bool {
	lineNow, _ := w.readSyscall(make([]byte, len(line)+1))
	_, _, slicesNow := w.readSchedule()
	return slicesNow != slices || !bytes.Equal(lineNow, line)
}

func (t *thread) sampleSyscall(line []byte, slices int64, callee shared.Callee) bool {
	call, sp, pc := parseSyscall(line)
	if pc == 0 {
		return false
	}
	stack := t.unwinder.Blocked(pc, sp, t.readStack(sp))
	var futex uint64
	if call.number == unix.SYS_FUTEX {
		futex = call.arguments[0]
	}
	pythonStack, onGIL := t.python.Blocked(futex)
	// What was read may be of a thread that had moved on.
	if (stack.Truncated || pythonStack != nil) && t.watch.hasMoved(line, slices) {
		return false
	}
	t.watch.site = site{stack: stack, python: pythonStack, ranges: innermost(t.pushed), callee: callee, throughWrapper: callee.Function != 0}
	t.watch.sleeps = call.number == unix.SYS_CLOCK_NANOSLEEP || call.number == unix.SYS_NANOSLEEP
	t.watch.sample = event.Sample{State: event.Blocked, OnGIL: onGIL, OnPeer: t.waitsForPeer(call)}
	from := otherSource
	if t.watch.sample.OnPeer {
		from = t.sourceOf(call, keyOf(t.watch.site))
	}
	t.watch.sample.OnRequest, t.watch.mayBringWork = from == client, from.mayBringWork(call)
	return true
}

func (t *thread) readStack(sp uint64) []byte {
	// On a switched stack this is as much as can be read.
	memory := t.stacks.Buffer(max(t.slot.Stack_high-sp, 1))
	read, err := stacks.ReadMemory(int(t.tid), sp, memory)
	if stacks.IsDenied(err) {
		t.facts.notice(noticeNoAccess)
	}
	return memory[:read]
}
