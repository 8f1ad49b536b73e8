package attribution

import (
	"gpublame/attribution/event"
	"gpublame/attribution/internal/depgraph"
)

// This file finds work that queued behind another stream's for no good reason, and offers
// that delay for removal as a wait is.

// rival is the latest work to have used an engine.
type rival struct {
	origin *row
	stream *stream
	done   depgraph.Event
	start  int64
	blocks uint16
}

// needlessTurn says why work that could have run at ready had to let the engine's last work
// go first, if the program can change that, and how much of the delay would remain.
func needlessTurn(w *work, s *stream, kind event.WorkKind, rival *rival, ready int64) (reason event.Reason, remains int64) {
	late := w.start - ready
	if rival.stream == nil || rival.stream == s || late <= longestLatency || rival.done.Time < w.start-justBefore || rival.start > w.start+justBefore {
		return event.NoReason, 0
	}
	// Going first delays the other, so only short work gains.
	isShort := w.end-w.start <= late/4 && rival.start < w.start && rival.done.Time <= w.start+late/drainShare
	switch {
	case kind != event.KernelWork && isShort:
		return event.BehindCopy, 0
	case kind != event.KernelWork || w.origin.Leaf.Work != event.KernelWork:
	case isShort && rival.blocks >= 2*blocksInWave && s.urgency <= rival.stream.urgency:
		// A running block is not interrupted.
		return event.BehindKernel, (rival.done.Time - rival.start) * blocksInWave / int64(rival.blocks)
	case w.blocks > 0 && rival.blocks > 0 && int(w.blocks)+int(rival.blocks) <= blocksThatFit:
		return event.SharedQueue, 0
	}
	return event.NoReason, 0
}

// addTurn returns the moment at which work got its turn, or none if it had no needless one to wait for.
func (g *gainModel) addTurn(t *thread, s *stream, w *work, byHost depgraph.Cause, ahead depgraph.Event, ready int64) depgraph.ID {
	c := t.process.gain
	engine := c.engineOf(w)
	if engine == nil {
		return 0
	}
	rival := &engine.latest
	reason, remains := needlessTurn(w, s, engine.kind, rival, ready)
	if reason == event.NoReason || w.pred.isUntimed() || !g.books.window.holds(w.launched) {
		return 0
	}
	turn := c.graph.AddWait(c.graph.Add(byHost, ahead.Before(ready)))
	c.graph.Set(turn.ID, depgraph.Cause{From: turn.Entered, Slack: w.start - ready}, rival.done.Before(min(w.start, rival.done.Time)))
	key := w.origin.Key
	key.Reason, key.Meanwhile, key.Captured = reason, rival.origin.Stack, 0
	c.graph.MakeRemovable(turn, depgraph.Removal{
		// No wait of a thread masks it, so it has a thread of its own.
		Site: g.siteOf(key.Stack), Thread: ^uint32(g.siteOf(key.Stack)), Start: ready, End: w.start, Saves: max(0, w.start-ready-remains), Account: g.books.ledger.row(key).account(),
	})
	if reason == event.SharedQueue {
		w.origin.sharesDevice, rival.origin.sharesDevice = true, true
	}
	return turn.ID
}
