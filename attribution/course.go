package attribution

import "gpublame/attribution/internal/lead"

// This file writes a process's work and waits into a graph of leads, from which
// gain and forecasts are worked out. docs/gain.md describes the model.

// course is how one process's threads and work held each other up.
type course struct {
	graph   lead.Graph
	engines []engineUse
	calling span // from its first call's start to its last call's end

	latest, latestMajor *thread // to submit work or sync
	busiest             int64   // the most GPU time that one thread has launched
	pauses              []*pause
	forecast            *lead.Forecast
}

// engineUse is the last work to take up a device's processors, or one of its copy engines.
type engineUse struct {
	device DeviceID
	kind   WorkKind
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

// paceWork adds the timed work of a call, which has to wait for ahead. It returns the event of its end.
func (e *Engine) paceWork(t *thread, call *Call, s *stream, pieces []entry[*work], first int64) lead.Event {
	c, last := &t.process.course, pieces[len(pieces)-1].item
	if !t.pace.isOn {
		return lead.Event{}
	}
	e.awaitRoom(t, call, s)
	host, submitted := t.pace.at, call.End
	if first < call.End {
		host, submitted = t.pace.entered, call.Start
	}
	ahead := s.frontier.done
	engine := c.engineFor(last, first)
	if engine != nil && engine.done.Time <= first+drainOverlap {
		ahead = ahead.Join(engine.done)
	}

	// Work that was queued would follow its predecessor at once, unless it was late for another reason.
	ready := ahead.Time
	if late := first - min(call.End, first); ready < submitted {
		ready = first - backToBack
		if late > lateStart {
			ready = first - late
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
	t.pace.launched += last.end - first
	if c.busiest = max(c.busiest, t.pace.launched); !t.isMinor() {
		c.graph.Extend(&s.queue.track, done)
	}
	if s.queue.launches++; s.queue.launches%queueStep == 1 {
		s.queue.done = append(s.queue.done, done)
	}
	return done
}

// engineFor returns what the work has to take turns on. Nothing tells how much of a
// device a kernel fills, so it is taken to fill it until it is seen beside another.
func (c *course) engineFor(w *work, start int64) *engineUse {
	kind := w.origin.Leaf.Work
	if kind != CopyHtoD && kind != CopyDtoH {
		kind = KernelWork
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
func (e *Engine) awaitRoom(t *thread, call *Call, s *stream) {
	q := &s.queue
	if q.launches%queueStep == 0 && len(q.done) == queueDepth/queueStep {
		t.pace.at = t.process.course.graph.Add(lead.Cause{From: t.pace.at}, q.done[0].Before(call.End))
		q.done = dropFirst(q.done, 1)
	}
}

// paceWait adds the return of a call that may turn out to have waited.
func (t *thread) paceWait(w *wait) {
	if t.pace.isOn {
		w.moment, w.feedsDevice = t.process.course.graph.AddWait(t.pace.at), t.pace.launched > 0
		t.pace.at = w.moment.ID
	}
}

// settleWait gives a wait its causes, now that they are known. It lasted from start.
func (e *Engine) settleWait(w *wait, start int64) {
	if w.moment.ID == 0 {
		return
	}
	t, graph := w.thread, &w.thread.process.course.graph
	awaited := w.awaited
	switch target := w.target.work; {
	case awaited.ID == 0 && target != nil && target.timed && target.process == t.Process:
		awaited = graph.At(target.done, target.end)
	case w.op == OpFree && target == nil && awaited.Time > w.end:
		awaited = lead.Event{} // it did not wait
	}
	if awaited.ID == 0 || awaited.ID >= w.moment.ID {
		awaited = lead.Event{}
	}
	blocked := max(0, min(awaited.Time, w.end)-start)
	graph.Set(w.moment.ID, lead.Cause{From: w.moment.Entered, Slack: blocked}, awaited.Before(start))

	if !w.isRemovable() || !e.window.holds(w.start) {
		return
	}
	saves := blocked
	if w.op.isWaitOnly() {
		saves = max(0, w.end-start)
	} else if w.op == OpCopy || w.op == OpCopyAsync {
		saves = max(blocked, w.end-start-asyncCall)
	}
	graph.MakeRemovable(w.moment, lead.Removal{
		Site: lead.Site(w.site.Stack), Thread: uint32(t.ID), Start: w.start, End: w.end, Saves: saves, Account: &e.ledger.row(w.site).Gain,
	})
}

// isRemovable is false where the program has no call to change, and where the
// graph lacks the work that was waited for.
func (w *wait) isRemovable() bool {
	target := w.target.work
	return w.feedsDevice && w.site.Reason != QueueFull && w.site.Reason != DriverLock && (target == nil || target.timed && !target.orphan)
}

// isWaitOnly says whether a program that does without the wait does without the call.
func (o Op) isWaitOnly() bool {
	return o == OpStreamSync || o == OpEventSync || o == OpContextSync || o == OpStreamPoll || o == OpEventPoll || o == OpFree
}

// replayCourses replays the stretches whose waits and samples, up to a time, are all known.
func (e *Engine) replayCourses(known int64) {
	if known > e.pacedUntil {
		for _, t := range e.threads {
			e.paceSamples(t, e.pacedUntil, known)
		}
		e.pacedUntil = known
	}
	for _, p := range e.processes {
		e.replayCourse(p, known)
	}
}

func (e *Engine) replayCourse(p *process, known int64) {
	c := &p.course
	for {
		last, due := c.graph.Due(known)
		if !due {
			return
		}
		c.settlePauses(last)
		if e.whatIf == nil {
			c.graph.Replay(&e.gains)
		} else {
			c.graph.Replay(e.whatIf.forecastOf(c))
		}
	}
}

// finishCourse replays what is left of a process that makes no more calls.
func (e *Engine) finishCourse(p *process) {
	p.course.graph.Cut(p.course.calling.end)
	e.replayCourse(p, forever)
	e.whatIf.finish(&p.course)
}

// together returns the groups of sync points, once every course is finished.
func (e *Engine) together() (groups [][]StackID) {
	for _, sites := range e.gains.Groups() {
		group := make([]StackID, len(sites))
		for i, site := range sites {
			group[i] = StackID(site)
		}
		groups = append(groups, group)
	}
	return groups
}
