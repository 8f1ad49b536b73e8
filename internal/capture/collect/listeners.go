package collect

import (
	"slices"
	"sync/atomic"

	"gpublame/attribution/event"
)

// This file watches the threads that take a server's requests. They mostly make no CUDA call, so
// they are not sampled while blocked. How often they wake tells a queue of requests from one of batches.

const mostListeners = 4

// listeners is a process's threads outside CUDA that have been seen to wait for a request.
type listeners struct {
	known []*thread
	next  int // the slot to try next
}

// look visits those that are known, and one other thread.
func (l *listeners) look(slots []*thread) {
	l.known = slices.DeleteFunc(l.known, func(t *thread) bool { return !slices.Contains(slots, t) || t.usesCUDA() })
	for _, t := range l.known {
		t.lookForRequests()
	}
	for range slots {
		l.next = (l.next + 1) % len(slots)
		t := slots[l.next]
		if t == nil || t.usesCUDA() || slices.Contains(l.known, t) {
			continue
		}
		if len(l.known) < mostListeners && t.lookForRequests() {
			l.known = append(l.known, t)
		} else {
			// A program may have more threads than gpublame may have descriptors.
			t.watch.close()
			t.watch = nil
		}
		return
	}
}

func (t *thread) usesCUDA() bool { return atomic.LoadUint32(&t.slot.Uses_cuda) != 0 }

// lookForRequests reports whether the thread is waiting for a request, and notes how often it has woken.
func (t *thread) lookForRequests() bool {
	if t.watch == nil {
		t.watch = t.newWatch()
	}
	var buffer [256]byte
	line, _ := t.watch.readSyscall(buffer[:])
	call, _, pc := parseSyscall(line)
	if pc == 0 || !t.waitsForPeer(call) || !t.awaitsRequest(call, siteKey{native: pc ^ call.arguments[0]<<48}) {
		return false
	}
	_, _, slices := t.watch.readSchedule()
	if wakes := t.watch.countWakes(slices); wakes > 0 {
		t.emitSample(event.Sample{Time: Now(), State: event.Blocked, OnPeer: true, OnRequest: true, Wakes: wakes}, site{})
	}
	return true
}

// countWakes takes how often a thread that waits for a request has had a processor.
func (w *watch) countWakes(slices int64) uint32 {
	wakes := min(max(slices-w.slicesOnRequest, 0), 1<<16)
	if w.slicesOnRequest == 0 {
		wakes = 1
	}
	w.slicesOnRequest = max(slices, 1)
	return uint32(wakes)
}
