package attribution

import (
	"cmp"

	"gpublame/attribution/event"
	"gpublame/attribution/internal/depgraph"
)

// This file gives waits their causes, and says what removing one saves. In gain.go's
// example the sync follows its kernel, and its thread with 8 ms of slack.

// addWaitMoment adds the return of a call that may turn out to have waited.
func (t *thread) addWaitMoment(w *wait) {
	if t.cursor.isOn {
		w.moment, w.feedsDevice = t.process.gain.graph.AddWait(t.cursor.at), t.cursor.launched > 0
		t.cursor.at, w.recorderCost = w.moment.ID, t.cursor.chargedInCall
	}
}

// settleWait gives a wait its causes, now that they are known. It lasted from start.
func (g *gainModel) settleWait(w *wait, site *row, start int64) {
	if w.moment.ID == 0 {
		return
	}
	t, graph := w.thread, &w.thread.process.gain.graph
	awaited := w.awaited
	switch target := w.target.work; {
	case awaited.ID == 0 && target != nil && target.timed && target.process == t.Process:
		awaited = graph.At(target.done, target.end)
	case w.op == event.OpFree && target == nil && awaited.Time > w.end:
		awaited = depgraph.Event{} // it did not wait
	}
	if awaited.ID == 0 || awaited.ID >= w.moment.ID {
		awaited = depgraph.Event{}
	}
	blocked := max(0, min(awaited.Time, w.end)-start)
	graph.Set(w.moment.ID, depgraph.Cause{From: w.moment.Entered, Slack: blocked}, awaited.Before(start))
	graph.Hasten(w.moment.ID, g.whatIf.hostSaving(w.tail.stack, w.tail.hostTime))

	if !w.isRemovable() || !g.books.window.holds(w.start) {
		return
	}
	saves := blocked
	switch {
	case w.tail.leaf == event.Unexplained: // nothing says that the rest would go
	case w.op.IsWaitOnly() || w.site.Reason == event.OutsideCUDA:
		saves = max(0, w.end-start-w.recorderCost)
	case w.op == event.OpCopy || w.op == event.OpCopyAsync || w.site.Reason == event.LaunchBlocking || w.site.Reason == event.PageableCopy:
		saves = max(blocked, w.end-start-w.recorderCost-asyncCall)
	}
	graph.MakeRemovable(w.moment, depgraph.Removal{
		Site: g.siteOf(w.site.Stack), Thread: uint32(t.ID), Start: w.start, End: w.end, Saves: saves, Account: site.account(),
	})
}

// siteOf makes one site of the stacks that differ only in their ranges, since one edit removes them all.
func (g *gainModel) siteOf(stack event.StackID) depgraph.Site {
	return depgraph.Site(cmp.Or(g.phases.use(stack).firstCalled, stack))
}

func (r *row) account() depgraph.Account {
	return depgraph.Account{Sum: &r.Gain, Owner: uint32(r.Group), Label: uint32(r.Device)<<8 | uint32(r.Reason)}
}

// isRemovable is false where the program has no call to change, and where the
// graph lacks what was waited for.
func (w *wait) isRemovable() bool {
	target := w.target.work
	return w.feedsDevice && (w.tail.leaf == event.NoLeaf || w.tail.leaf == event.Unexplained) && !w.site.Reason.IsImposed() && (target == nil || target.timed && !target.orphan)
}
