package loops

import (
	"cmp"
	"slices"
)

// A loop is known only once a thread has gone back in it. This file gives it the turns from before then.

// assumeFirstTurns is for a thread that goes round a loop.
func (t *Tracker) assumeFirstTurns(l *loop, thread *Thread, until int64) {
	if t.inheritTurns(l, thread, until); l.turnOf(thread) != nil {
		return
	}
	start := max(l.first.firstSeen.time, thread.firstCall)
	began := thread.markAt(start)
	began.time, began.novelties, began.leftOut = start, -1, began.leftOut-thread.lastLeftOut
	began.hidden -= thread.window.closed - max(l.first.firstSeen.closed, thread.window.firstClosed)
	t.begin(l, thread, began)
}

// inheritTurns takes them from a wider loop whose every turn has made its first call. The first steps
// make such a loop if they take a rare branch, as with a log line when step%100 == 0.
func (t *Tracker) inheritTurns(l *loop, thread *Thread, until int64) {
	if l.turnOf(thread) != nil || slices.ContainsFunc(l.lanes, func(other *lane) bool { return other.process == thread.Process }) {
		return
	}
	var wider *turn
	for _, open := range thread.open {
		other := open.loop
		isInEachTurn := other.head == l.head || other.last == l.last && l.head.calls > open.number
		if isInEachTurn && !other.isUndone && other.encloses(l) && (wider == nil || cmp.Or(cmp.Compare(open.number, wider.number), cmp.Compare(other.id, wider.loop.id)) > 0) {
			wider = open
		}
	}
	if wider == nil || wider.number >= earlyTurns {
		return
	}
	for _, early := range wider.lane.early {
		if early.thread == thread.ID && early.began.host < until {
			l.turnOf(thread).endRun()
			t.begin(l, thread, early.began)
		}
	}
}

func (l *loop) encloses(other *loop) bool {
	first, last := l.first.parent.childTowards(other.first), l.first.parent.childTowards(other.last)
	return first != nil && l.holds(first) && l.holds(last)
}
