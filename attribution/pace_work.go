package attribution

import (
	"gpublame/attribution/event"
	"gpublame/attribution/internal/lead"
)

// This file gives GPU work its causes in a course.

// engineUse is the last work to take up a device's processors, or one of its copy engines.
type engineUse struct {
	device event.DeviceID
	kind   event.WorkKind
	origin *row
	done   lead.Event
	start  int64
}

// launchQueue is a stream's latest launches, one in every queueStep.
type launchQueue struct {
	track    lead.Track
	launches int
	done     []lead.Event
}

// paceWork adds the timed work of a call, whose stream has caught up. It returns the event of its end.
func (e *Engine) paceWork(t *thread, call *event.Call, s *stream, pieces []entry[*work], first int64) lead.Event {
	if !t.pace.isOn {
		return lead.Event{}
	}
	c, last := &t.process.course, pieces[len(pieces)-1].item
	t.awaitRoom(call, s)
	host, submitted := t.pace.at, call.End
	// A sync point submits its work, and then waits.
	if first < call.End || t.pace.isSyncPoint {
		host, submitted = t.pace.entered, call.Start
	}
	ahead := s.frontier.done
	engine := c.engineFor(last, first)
	if engine != nil && engine.done.Time <= first+drainOverlap {
		ahead = ahead.Join(engine.done)
	}

	// Had it been queued, it would follow its predecessor at once, unless it was late for another reason.
	ready := ahead.Time
	if ready < submitted {
		if ready = first - backToBack; first-call.End > lateStart {
			ready = call.End
		}
	}
	byHost, byWork := lead.Cause{From: host, Slack: max(0, ahead.Time-submitted)}, ahead.Before(ready)
	saved := e.whatIf.kernelSaving(pieces)
	byHost.Slack, byWork.Slack = byHost.Slack+saved, byWork.Slack+saved
	done := c.graph.At(c.graph.Add(byHost, byWork), last.end)

	for _, piece := range pieces {
		piece.item.done = done.ID
	}
	if engine != nil && last.end > engine.done.Time {
		engine.origin, engine.done, engine.start = last.origin, done, first
	}
	t.pace.launched, t.pace.lastWork = t.pace.launched+last.end-first, done
	if c.busiest = max(c.busiest, t.pace.launched); !t.isMinor() {
		c.graph.Extend(&s.queue.track, done)
	}
	if s.queue.launches++; s.queue.launches%queueStep == 1 {
		s.queue.done = append(s.queue.done, done)
	}
	return done
}

// engineFor returns what the work has to take turns on, if anything. Nothing tells how
// much of a device a kernel fills, so it is taken to fill it until it is seen beside another.
func (c *course) engineFor(w *work, start int64) *engineUse {
	if w.end-start < briefWork {
		return nil
	}
	kind := w.origin.Leaf.Work
	if kind != event.CopyHtoD && kind != event.CopyDtoH {
		kind = event.KernelWork
	}
	for i := range c.engines {
		use := &c.engines[i]
		if use.device != w.origin.Device || use.kind != kind {
			continue
		}
		if shared := min(w.end, use.done.Time) - max(start, use.start); shared > min(w.end-start, use.done.Time-use.start)/2 {
			w.origin.sharesDevice, use.origin.sharesDevice = true, true
		}
		if w.origin.sharesDevice {
			return nil
		}
		return use
	}
	c.engines = append(c.engines, engineUse{device: w.origin.Device, kind: kind, origin: w.origin})
	return &c.engines[len(c.engines)-1]
}

// awaitRoom keeps a thread from getting more than a queue's length ahead of its stream.
func (t *thread) awaitRoom(call *event.Call, s *stream) {
	q := &s.queue
	if q.launches%queueStep == 0 && len(q.done) == queueDepth/queueStep {
		t.pace.at = t.process.course.graph.Add(lead.Cause{From: t.pace.at}, q.done[0].Before(call.End))
		q.done = dropFirst(q.done, 1)
	}
}
