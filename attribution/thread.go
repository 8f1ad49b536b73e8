package attribution

import (
	"sort"

	"gpublame/attribution/event"
	"gpublame/attribution/loops"
)

// thread is what is held for one thread.
type thread struct {
	event.Thread
	process                    *process
	born                       int64 // as far as samples tell
	firstCall, lastEvent, exit int64

	calls         queue[event.Call] // not yet applied
	notes         queue[heldNote]
	lastNote      int64
	notesUnsorted bool

	cursor  cursor
	stall   stall
	outside outsideState

	steps        loops.Thread
	requestWatch requestWatch

	trail      trail
	usedStream *stream
	// Its latest launch returned only when its kernel had ended.
	outlastedKernel bool
	lastCopy        hostCopy
	polls           map[pollKey]*poll
	interruptions   uint64 // calls that end every poll
	pastime         pastime

	waits        []*wait // not yet blamed, by start
	waitedUntil  int64
	waited       []waitSpan            // recent, in order
	waitFound    int                   // by firstWaitAfter
	samples      []entry[event.Sample] // recent ones outside waits, in order
	prepaid      []prepaid             // recent, in order
	pools        []*pool
	suspectIndex int // its index among the suspects, while it is one
}

// firstWaitAfter returns the index of the first wait that ended after a time.
func (t *thread) firstWaitAfter(time int64) int {
	// Gaps and samples ask in the order of time, so the answer is mostly the last one, or the next.
	for i := t.waitFound; i <= min(t.waitFound+1, len(t.waited)); i++ {
		if (i == 0 || t.waited[i-1].end <= time) && (i == len(t.waited) || t.waited[i].end > time) {
			t.waitFound = i
			return i
		}
	}
	t.waitFound = sort.Search(len(t.waited), func(i int) bool { return t.waited[i].end > time })
	return t.waitFound
}

func (t *thread) isWaitingAt(time int64) bool {
	i := t.firstWaitAfter(time)
	return i < len(t.waited) && t.waited[i].start <= time || t.isPrepaidAt(time)
}

// forgetThread drops the samples and waits that no gap can need, and then the
// thread itself if it has ended. It returns how much is left: 0 if the thread is not.
func (e *Engine) forgetThread(t *thread) int {
	t.samples = dropFirst(t.samples, before(t.samples, e.model.forgotten-starvedReach))
	t.waited = dropFirst(t.waited, t.firstWaitAfter(e.model.forgotten))
	t.forgetPrepaid(e.model.forgotten)
	if max(min(t.exit, t.process.end), t.lastEvent) >= e.model.forgotten || len(t.waits) > 0 {
		return 1 + len(t.waits) + len(t.waited) + len(t.samples)
	}
	e.gaps.settlePools(t)
	e.steps.tracker.End(&t.steps)
	for _, d := range e.registry.devices {
		delete(d.tallies, t)
	}
	for _, c := range t.process.contexts {
		if s := c.perThread[t.ID]; s != nil {
			delete(c.perThread, t.ID)
			e.model.retire(s, e.inbox.horizon)
		}
	}
	t.process.threads--
	e.registry.forgetID(t.ID)
	return 0
}
