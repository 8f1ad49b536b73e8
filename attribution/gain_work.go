package attribution

import (
	"gpublame/attribution/event"
	"gpublame/attribution/internal/depgraph"
)

// This file gives GPU work its causes. In gain.go's example the second kernel follows
// its launch, and the first kernel with 5 ms of slack.

// engineUse is the last work to take up a device's processors, or one of its copy engines.
type engineUse struct {
	device event.DeviceID
	kind   event.WorkKind
	origin *row
	done   depgraph.Event
	start  int64
	latest rival // also if it shares the device
}

// launchQueue is a stream's latest launches, one in every queueStride.
type launchQueue struct {
	track    depgraph.Track
	launches int
	done     []depgraph.Event
}

// addWork adds the timed work of a call, whose stream has caught up. It returns the event of its end.
func (g *gainModel) addWork(t *thread, call *event.Call, s *stream, pieces []entry[*work], first int64) depgraph.Event {
	if !t.cursor.isOn {
		return depgraph.Event{}
	}
	c, last := t.process.gain, pieces[len(pieces)-1].item
	t.awaitRoom(call, s)
	host, submitted := t.cursor.at, call.End
	// A sync point submits its work, and then waits.
	if first < call.End || t.cursor.isSyncPoint {
		host, submitted = t.cursor.entered, call.Start
	}
	ahead := s.frontier.done
	var turn depgraph.ID
	if ready := max(ahead.Time, submitted); first-ready > longestLatency && len(pieces) == 1 && submitted == call.End {
		turn = g.addTurn(t, s, last, depgraph.Cause{From: host, Slack: ready - submitted}, ahead, ready)
	}
	var engine *engineUse
	// A collective leaves most of its device free, and its length may all be waiting for other ranks.
	ran := min(last.end-first, briefWork)
	if len(pieces) > 1 || !g.kinds.isCollective(last.origin) {
		engine, ran = c.engineFor(last, first), last.end-first
	}
	shared := engine
	// Processes take turns on a device, however little of it they need.
	leavesRoom := len(pieces) == 1 && last.blocks > 0 && last.blocks <= blocksThatFit/2 && c.sharers == 0
	if last.origin.sharesDevice || leavesRoom {
		engine = nil
	}
	if engine != nil && engine.done.Time <= first+drainOverlap {
		ahead = ahead.And(engine.done)
	}

	// Had it been queued, it would follow its predecessor at once, unless it was late for another reason.
	ready := ahead.Time
	if ready < submitted {
		if ready = first - backToBack; first-call.End > lateStart {
			ready = call.End
		}
	}
	byHost, byWork := depgraph.Cause{From: host, Slack: max(0, ahead.Time-submitted)}, ahead.Before(ready)
	if turn != 0 {
		byHost, byWork = depgraph.Cause{From: turn}, depgraph.Cause{From: turn}
	}
	if saved := g.whatIf.kernelSaving(pieces); saved != 0 && g.books.window.holds(call.Start) {
		byHost.Slack, byWork.Slack = byHost.Slack+saved, byWork.Slack+saved
	}
	done := c.graph.At(c.graph.Add(byHost, byWork), last.end)
	t.chargeWork(call, pieces, first, g.books.window.holds(call.Start))
	g.addCollectives(c, pieces)

	for _, piece := range pieces {
		piece.item.done = done.ID
	}
	if g.whatIf.hasHostSpeedups() {
		g.holdDelays(c, pieces, s.frontier.done.Time)
	}
	if engine != nil && last.end > engine.done.Time {
		free := done
		if turn != 0 {
			free = done.And(engine.done) // the work that it no longer follows still takes its time
		}
		engine.origin, engine.done, engine.start = last.origin, free, first
	}
	if shared != nil && last.end > shared.latest.done.Time {
		shared.latest = rival{last.origin, s, done, first, last.blocks}
	}
	t.cursor.launched, t.cursor.lastWork = t.cursor.launched+ran, done
	if c.busiest = max(c.busiest, t.cursor.launched); !t.isMinor() {
		c.graph.Extend(&s.queue.track, done)
	}
	if s.queue.launches++; s.queue.launches%queueStride == 1 {
		s.queue.done = append(s.queue.done, done)
	}
	return done
}

// engineFor returns what the work may have to take turns on, if anything. Unless its grid
// is small, a kernel is taken to fill its device until it is seen beside another.
func (c *processGain) engineFor(w *work, start int64) *engineUse {
	if w.end-start < briefWork {
		return nil
	}
	use := c.engineOf(w)
	if use == nil {
		c.engines = append(c.engines, engineUse{device: w.origin.Device, kind: engineKind(w), origin: w.origin})
		return &c.engines[len(c.engines)-1]
	}
	if shared := min(w.end, use.done.Time) - max(start, use.start); shared > min(w.end-start, use.done.Time-use.start)/2 {
		w.origin.sharesDevice, use.origin.sharesDevice = true, true
	}
	return use
}

func engineKind(w *work) event.WorkKind {
	if kind := w.origin.Leaf.Work; kind == event.CopyHtoD || kind == event.CopyDtoH {
		return kind
	}
	return event.KernelWork
}

// engineOf returns the last use of the processors or the copy engine that work needs, or nil.
func (c *processGain) engineOf(w *work) *engineUse {
	for i := range c.engines {
		if use := &c.engines[i]; use.device == w.origin.Device && use.kind == engineKind(w) {
			return use
		}
	}
	return nil
}

// awaitRoom keeps a thread from getting more than a queue's length ahead of its stream.
func (t *thread) awaitRoom(call *event.Call, s *stream) {
	q := &s.queue
	if q.launches%queueStride == 0 && len(q.done) == queueDepth/queueStride {
		t.cursor.at = t.process.gain.graph.Add(depgraph.Cause{From: t.cursor.at}, q.done[0].Before(call.End))
		q.done = dropFirst(q.done, 1)
	}
}
