package attribution

// hostCopy is a thread's latest call, if that was a copy to or from the host.
type hostCopy struct {
	stream *stream
	end    int64
}

// apply brings the model up to date with one call, and notes any wait in it.
func (e *Engine) apply(t *thread, call *Call, found facts) {
	t.firstCall, t.process.firstCall = min(t.firstCall, call.Start), min(t.process.firstCall, call.Start)
	if p := t.process; p.resumed != 0 || len(p.resumes) > 0 {
		e.assumeUnseenWork(p, call)
	}
	if call.Op == OpStreamPoll || call.Op == OpEventPoll {
		e.applyPoll(t, call)
		return
	}
	var s *stream
	if call.Op.usesStream() {
		s = t.stream(call)
	}
	reason := t.syncReason(call, s)
	if len(t.polls) > 0 && (reason != NoReason || call.Op.submits()) {
		e.closePolls(t, func(*poll) bool { return true })
	}

	var w *wait
	if reason != NoReason || found.queueFull || call.End-call.Start >= slowCall {
		w = e.beginWait(t, call, s, reason, found)
	}
	// A capture that went wrong ends all the same.
	if call.Status == Succeeded || found.work != nil || call.Op == OpCaptureEnd {
		own := e.change(t, call, s, found.work)
		if w != nil {
			w.own = own
		}
	}
	if w != nil && reason != NoReason {
		w.chooseTarget(call.Status == Succeeded)
	}

	if call.Op != OpOther {
		t.lastCopy = hostCopy{}
	}
	if (call.Op == OpCopy || call.Op == OpCopyAsync) && touchesHost(call) {
		t.lastCopy = hostCopy{s, call.End}
	}
}

func (o Op) submits() bool {
	return o.makesWork() || o == OpHostFunction || o == OpStreamOperation || o == OpEventRecord || o == OpEventWait
}

func (o Op) usesStream() bool {
	return o.submits() || o == OpStreamSync || o == OpCaptureBegin || o == OpCaptureEnd
}

func touchesHost(call *Call) bool { return call.From != DeviceMemory || call.To != DeviceMemory }

// syncReason says why the call is a sync point, if it is one.
func (t *thread) syncReason(call *Call, s *stream) Reason {
	switch call.Op {
	case OpStreamSync:
		if t.lastCopy.stream == s && call.Start-t.lastCopy.end <= atOnce {
			return BlockingCopy
		}
		return Explicit
	case OpEventSync, OpContextSync:
		return Explicit
	case OpCopy:
		// The kinds of memory are known only after success.
		if touchesHost(call) || call.Status != Succeeded {
			return BlockingCopy
		}
	case OpCopyAsync:
		if s.capture == nil && (call.To == PageableMemory || call.From == PageableMemory && call.Bytes > stagedUploadBytes) {
			return PageableCopy
		}
	case OpFree:
		if call.Handle != 0 {
			return Free
		}
	}
	return NoReason
}

// change applies a call that took effect. It returns the last work that it made.
func (e *Engine) change(t *thread, call *Call, s *stream, records *work) *work {
	p := t.process
	switch call.Op {
	case OpKernel, OpGraphLaunch, OpCopy, OpCopyAsync, OpMemset, OpHostFunction, OpStreamOperation:
		if records != nil || !s.capturing(call) {
			return e.submit(t, call, s, records)
		}
	case OpAlloc, OpRelease:
		// In a capture these become nodes, which shift the others' indexes.
		if call.Stream > LegacyStream {
			t.stream(call).capturing(call)
		}
	case OpEventRecord:
		if s.capture != nil {
			p.record(call.Handle, event{capture: s.capture})
			break
		}
		ahead := s.ahead()
		s.extend(ahead)
		p.record(call.Handle, event{frontier: ahead})
	case OpContextEventRecord:
		p.record(call.Handle, event{frontier: p.context(call.Other, call).all})
	case OpEventWait:
		switch awaited := p.events[call.Handle]; {
		case awaited == nil:
		case awaited.capture != nil && awaited.capture.streams != nil:
			awaited.capture.join(s)
		case s.capture == nil:
			s.extend(s.ahead())
			s.extend(awaited.frontier)
		}
	case OpContextEventWait:
		if awaited := p.events[call.Handle]; awaited != nil {
			p.context(call.Other, call).floor.merge(awaited.frontier)
		}
	case OpEventDestroy:
		delete(p.events, call.Handle)
	case OpStreamCreate:
		p.createStream(call.Other, call, call.Flags)
	case OpStreamDestroy:
		p.destroyStream(call.Stream)
	case OpContextDestroy:
		p.destroyContext(p.context(call.Handle, call), call.End)
	default:
		p.changeGraphs(call, s)
	}
	return nil
}

func (p *process) record(handle uint64, recorded event) {
	if known := p.events[handle]; known != nil {
		*known = recorded
	} else {
		p.events[handle] = new(recorded)
	}
}

func (p *process) changeGraphs(call *Call, s *stream) {
	switch call.Op {
	case OpCaptureBegin:
		new(capture).join(s)
	case OpCaptureEnd:
		if captured := s.capture; captured != nil {
			captured.end()
			p.graphs[call.Other] = captured
		}
	case OpGraphCopy:
		p.graphs[call.Other] = p.graphs[call.Handle]
	case OpGraphDestroy:
		delete(p.graphs, call.Handle)
	}
}
