package attribution

import "gpublame/attribution/event"

// apply brings the model up to date with one call, and notes any wait in it.
func (e *Engine) apply(t *thread, call *event.Call, found facts) {
	p := t.process
	t.firstCall, p.firstCall = min(t.firstCall, call.Start), min(p.firstCall, call.Start)
	if e.calls++; e.observer != nil {
		e.observer.ObserveCall(ObservedCall{e.calls, *call, t.Process, t.Group})
	}
	p.passResumes(call.End)
	if current := p.context(0, call); current.resumed != p.resumed {
		e.assumeUnseenWork(p, current, call)
	}
	var s *stream
	if call.Op.UsesStream() {
		s = e.stream(t, call)
	}
	reason := t.syncReason(call, s)
	e.paceCall(t, call, reason != event.NoReason)
	if call.Op == event.OpStreamPoll || call.Op == event.OpEventPoll {
		e.applyPoll(t, call, s)
	} else if reason != event.NoReason || call.Op.Submits() {
		t.interruptions++
	}

	if call.Op.Submits() && p.coverageAt(call.End) == event.NoTiming {
		found.isUntimedRoutine = !p.noteSubmitter(t, call)
	}

	switch {
	case reason != event.NoReason:
		e.applySyncPoint(t, call, s, reason, e.change(t, call, s, found.records))
	case found.queueFull || call.End-call.Start >= slowCall:
		e.applySlowCall(t, call, s, found)
	default:
		e.change(t, call, s, found.records)
	}
	t.endCall()
	t.noteCopy(call, s)
	if call.Op.MakesWork() {
		t.usedStream = s
	}
	e.history(call.Stack).calls.extend(e.submitted)
}

// change applies what a call did to streams, events and graphs. It returns the
// last work that the call made.
func (e *Engine) change(t *thread, call *event.Call, s *stream, records []event.Work) *work {
	// A capture that went wrong ends all the same.
	if call.Status != event.Succeeded && len(records) == 0 && call.Op != event.OpCaptureEnd {
		return nil
	}
	switch p := t.process; call.Op {
	case event.OpKernel, event.OpGraphLaunch, event.OpCopy, event.OpCopyAsync, event.OpMemset, event.OpHostFunction, event.OpStreamOperation:
		if len(records) > 0 || !s.capturing(call) {
			return e.submit(t, call, s, records)
		}
	case event.OpAlloc, event.OpRelease:
		// In a capture these become nodes, which shift the others' indexes.
		if call.Stream > event.LegacyStream {
			e.stream(t, call).capturing(call)
		}
	case event.OpEventRecord, event.OpEventWait, event.OpContextEventRecord, event.OpContextEventWait, event.OpEventDestroy:
		p.changeEvents(call, s)
	case event.OpStreamCreate:
		e.createStream(p, call.Other, call, call.Flags)
	case event.OpStreamDestroy:
		e.destroyStream(p, call.Stream, call)
	case event.OpContextDestroy:
		e.destroyContext(p, call)
	default:
		p.changeGraphs(call, s)
	}
	return nil
}

func (p *process) changeEvents(call *event.Call, s *stream) {
	switch call.Op {
	case event.OpEventRecord:
		if s.capture == nil {
			s.catchUp(call.Start)
		}
		p.recordEvent(call, s.context, &s.frontier, s.capture)
	case event.OpEventWait:
		switch recorded := p.events[call.Handle]; {
		case recorded == nil:
		case recorded.capture.isOpen():
			recorded.capture.join(s)
		case s.capture == nil:
			s.catchUp(call.Start)
			s.await(&recorded.frontier, call.Start)
		}
	case event.OpContextEventRecord:
		c := p.context(call.Other, call)
		p.recordEvent(call, c, &c.all, nil)
	case event.OpContextEventWait:
		if recorded := p.events[call.Handle]; recorded != nil {
			c := p.context(call.Other, call)
			c.floor.merge(&recorded.frontier, call.Start)
			c.version++
		}
	case event.OpEventDestroy:
		delete(p.events, call.Handle)
	}
}
