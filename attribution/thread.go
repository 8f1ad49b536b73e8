package attribution

import (
	"cmp"
	"slices"
	"sort"

	"gpublame/attribution/event"
)

// thread is what is held for one thread.
type thread struct {
	event.Thread
	process                    *process
	firstCall, lastEvent, exit int64

	calls         queue[event.Call] // not yet applied
	notes         queue[heldNote]
	lastNote      int64
	notesUnsorted bool

	pace  pace
	stall stall

	usedStream    *stream
	lastCopy      hostCopy
	polls         map[pollKey]*poll
	interruptions uint64 // calls that end every poll

	waits        []*wait // not yet blamed, by start
	waitedUntil  int64
	waited       []waitSpan            // recent, in order
	samples      []entry[event.Sample] // recent ones outside waits, in order
	prepaid      []prepaid             // recent, in order
	pools        map[event.DeviceID]*pool
	suspectIndex int // its place among the suspects, while it is one
}

func (e *Engine) introduce(introduced event.Thread) *thread {
	t := e.threadsByID[introduced.ID]
	if t == nil {
		t = &thread{Thread: introduced, process: e.process(introduced.Process), firstCall: forever, exit: forever}
		t.process.threads++
		i, _ := slices.BinarySearchFunc(e.threads, t.ID, func(other *thread, id event.ThreadID) int { return cmp.Compare(other.ID, id) })
		e.threadsByID[t.ID], e.threads = t, slices.Insert(e.threads, i, t)
	}
	return t
}

// knownThread returns nil for a thread that has been forgotten.
func (e *Engine) knownThread(id event.ThreadID) *thread {
	if e.lastThread == nil || e.lastThread.ID != id {
		e.lastThread = e.threadsByID[id]
	}
	return e.lastThread
}

// thread makes a stand-in, with no labels, for events that come long after their
// thread's exit.
func (e *Engine) thread(id event.ThreadID) *thread {
	t := e.knownThread(id)
	if t == nil {
		t = e.introduce(event.Thread{ID: id})
		t.exit = 0
	}
	return t
}

// firstWaitAfter returns the index of the first wait that ended after a time.
func (t *thread) firstWaitAfter(time int64) int {
	return sort.Search(len(t.waited), func(i int) bool { return t.waited[i].end > time })
}

func (t *thread) isWaitingAt(time int64) bool {
	i := t.firstWaitAfter(time)
	return i < len(t.waited) && t.waited[i].start <= time || t.isPrepaidAt(time)
}

// forgetThread drops the samples and waits that no gap can need, and then the
// thread itself if it has ended. It returns how much is left: 0 if the thread is not.
func (e *Engine) forgetThread(t *thread) int {
	t.samples = dropFirst(t.samples, before(t.samples, e.forgotten-starvedReach))
	t.waited = dropFirst(t.waited, t.firstWaitAfter(e.forgotten))
	t.forgetPrepaid(e.forgotten)
	if max(min(t.exit, t.process.end), t.lastEvent) >= e.forgotten || len(t.waits) > 0 {
		return 1 + len(t.waits) + len(t.waited) + len(t.samples)
	}
	e.settlePools(t)
	for _, d := range e.devices {
		delete(d.tallies, t)
	}
	for _, c := range t.process.contexts {
		if s := c.perThread[t.ID]; s != nil {
			delete(c.perThread, t.ID)
			e.retire(s, e.horizon)
		}
	}
	t.process.threads--
	delete(e.threadsByID, t.ID)
	e.lastThread = nil
	return 0
}
