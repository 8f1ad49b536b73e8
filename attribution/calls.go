package attribution

func (o Op) makesWork() bool {
	return o == OpKernel || o == OpGraphLaunch || o == OpCopy || o == OpCopyAsync || o == OpMemset
}

func (o Op) submits() bool {
	return o.makesWork() || o == OpHostFunction || o == OpStreamOperation || o == OpEventRecord || o == OpEventWait
}

func (o Op) usesStream() bool {
	return o.submits() || o == OpStreamSync || o == OpStreamPoll || o == OpCaptureBegin || o == OpCaptureEnd
}

// apply brings the model up to date with one call, and notes any wait in it.
func (e *Engine) apply(t *thread, call *Call, found facts) {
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
	if call.Op.usesStream() {
		s = e.stream(t, call)
	}
	reason := t.syncReason(call, s)
	e.paceCall(t, call, reason != NoReason)
	if call.Op == OpStreamPoll || call.Op == OpEventPoll {
		e.applyPoll(t, call, s)
	} else if reason != NoReason || call.Op.submits() {
		t.interruptions++
	}

	if call.Op.submits() && p.coverageAt(call.End) == NoTiming {
		found.isUntimedRoutine = !p.noteSubmitter(t, call)
	}

	switch {
	case reason != NoReason:
		e.applySyncPoint(t, call, s, reason, e.change(t, call, s, found.records))
	case found.queueFull || call.End-call.Start >= slowCall:
		e.applySlowCall(t, call, s, found)
	default:
		e.change(t, call, s, found.records)
	}
	t.endCall()
	t.noteCopy(call, s)
	if call.Op.makesWork() {
		t.usedStream = s
	}
	e.history(call.Stack).calls.extend(e.submitted)
}

// change applies what a call did to streams, events and graphs. It returns the
// last work that the call made.
func (e *Engine) change(t *thread, call *Call, s *stream, records []Work) *work {
	// A capture that went wrong ends all the same.
	if call.Status != Succeeded && len(records) == 0 && call.Op != OpCaptureEnd {
		return nil
	}
	switch p := t.process; call.Op {
	case OpKernel, OpGraphLaunch, OpCopy, OpCopyAsync, OpMemset, OpHostFunction, OpStreamOperation:
		if len(records) > 0 || !s.capturing(call) {
			return e.submit(t, call, s, records)
		}
	case OpAlloc, OpRelease:
		// In a capture these become nodes, which shift the others' indexes.
		if call.Stream > LegacyStream {
			e.stream(t, call).capturing(call)
		}
	case OpEventRecord, OpEventWait, OpContextEventRecord, OpContextEventWait, OpEventDestroy:
		p.changeEvents(call, s)
	case OpStreamCreate:
		e.createStream(p, call.Other, call, call.Flags)
	case OpStreamDestroy:
		e.destroyStream(p, call.Stream, call)
	case OpContextDestroy:
		e.destroyContext(p, call)
	default:
		p.changeGraphs(call, s)
	}
	return nil
}

func (p *process) changeEvents(call *Call, s *stream) {
	switch call.Op {
	case OpEventRecord:
		if s.capture == nil {
			s.catchUp(call.Start)
		}
		p.recordEvent(call, s.context, &s.frontier, s.capture)
	case OpEventWait:
		switch recorded := p.events[call.Handle]; {
		case recorded == nil:
		case recorded.capture.isOpen():
			recorded.capture.join(s)
		case s.capture == nil:
			s.catchUp(call.Start)
			s.await(&recorded.frontier, call.Start)
		}
	case OpContextEventRecord:
		c := p.context(call.Other, call)
		p.recordEvent(call, c, &c.all, nil)
	case OpContextEventWait:
		if recorded := p.events[call.Handle]; recorded != nil {
			c := p.context(call.Other, call)
			c.floor.merge(&recorded.frontier, call.Start)
			c.version++
		}
	case OpEventDestroy:
		delete(p.events, call.Handle)
	}
}
