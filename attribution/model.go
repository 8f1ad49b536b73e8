package attribution

import "gpublame/attribution/event"

// streamModel follows what calls do to streams, events and graphs. It gives each piece of
// work its predecessor, and queues the waits with the work that they cover.
type streamModel struct {
	registry  *registry
	books     *books
	samples   *hostSamples
	gain      *gainModel
	steps     *stepFinder
	waitStock *waitStock
	policy    Policy
	observer  Observer

	calls              CallID // the latest to be applied
	submitted, orphans WorkID
	forgotten          int64 // no stage needs anything before it

	outside      outsideWaits
	sleeps       sleeps
	callsBack    bool
	sharedEvents map[uint64]*cudaEvent

	// Scratch space.
	pieces   timeline[*event.Work]
	nodes    []entry[*work]
	blocksOn link // the copy in the graph that is being launched, for which the call waits
}

// apply brings the model up to date with one call, and notes any wait in it.
func (m *streamModel) apply(t *thread, call *event.Call, found facts) {
	if call.Op == event.OpHostRun {
		m.applyHostRun(t, call)
		return
	}
	m.beforeCall(t, call)
	p := t.process
	p.newHandles.BindBefore(call)
	if call.Op == event.OpFree && p.pooled[call.Handle] {
		call.Op = event.OpRelease
	}
	t.firstCall, p.firstCall = min(t.firstCall, call.Start), min(p.firstCall, call.Start)
	m.calls++
	if m.observer != nil {
		m.observer.ObserveCall(ObservedCall{m.calls, *call, t.Process, t.Group, m.books.window.holds(call.Start)})
	}
	p.passResumes(call.End)
	if current := p.context(0, call); current.resumed != p.resumed {
		m.assumeUnseenWork(p, current, call)
	}
	var s *stream
	if call.Op.UsesStream() {
		s = m.stream(t, call)
	}
	reason := t.syncReason(call, s)
	if call.Op == event.OpGraphLaunch && reason == event.NoReason {
		if m.blocksOn.end = blockingCopy(call, found.records); m.blocksOn.end != 0 {
			reason = event.PageableCopy
		}
	}
	m.gain.addCall(t, call, reason != event.NoReason, found.records)
	m.steps.addCall(t, call, reason != event.NoReason, s != nil && s.capture != nil, found.records)
	if call.Op == event.OpStreamPoll || call.Op == event.OpEventPoll {
		m.applyPoll(t, call, s)
	} else if reason != event.NoReason || call.Op.Submits() {
		t.interruptions++
	}

	if call.Op.Submits() && p.coverageAt(call.End) == event.NoTiming {
		found.isUntimedRoutine = !p.noteSubmitter(t, call)
	}

	switch {
	case reason != event.NoReason:
		m.applySyncPoint(t, call, s, reason, m.change(t, call, s, found.records))
	case found.queueFull || call.End-call.Start >= slowCall:
		m.applySlowCall(t, call, s, found)
	default:
		m.change(t, call, s, found.records)
	}
	t.endCall()
	t.noteCopy(call, s)
	if call.Op.MakesWork() {
		t.usedStream = s
	}
	m.afterCall(t, call)
}

// change applies what a call did to streams, events and graphs. It returns the
// last work that the call made.
func (m *streamModel) change(t *thread, call *event.Call, s *stream, records []event.Work) *work {
	// A capture that went wrong ends all the same.
	if call.Status != event.Succeeded && len(records) == 0 && call.Op != event.OpCaptureEnd {
		return nil
	}
	switch p := t.process; call.Op {
	case event.OpKernel, event.OpGraphLaunch, event.OpCopy, event.OpCopyAsync, event.OpMemset, event.OpHostFunction, event.OpStreamOperation:
		if len(records) > 0 || !s.capturing(call) {
			return m.submit(t, call, s, records)
		}
	case event.OpAlloc, event.OpRelease:
		p.changePools(call)
		// In a capture these become nodes, which shift the others' indexes.
		if call.Stream > event.LegacyStream {
			m.stream(t, call).capturing(call)
		}
	case event.OpEventRecord, event.OpEventWait, event.OpContextEventRecord, event.OpContextEventWait, event.OpEventDestroy:
		p.changeEvents(call, s)
	case event.OpEventShare:
		m.shareEvent(p, call)
	case event.OpStreamCreate:
		made := *call
		p.newHandles.Hold(call, func() { m.createStream(p, made.Other, &made, made.Flags).urgency = made.Urgency() })
	case event.OpStreamDestroy:
		m.destroyStream(p, call.Stream, call)
	case event.OpContextDestroy:
		m.destroyContext(p, call)
	default:
		p.changeGraphs(call, s)
	}
	return nil
}

// changePools keeps track of memory from pools, of which even a plain free does not wait.
func (p *process) changePools(call *event.Call) {
	switch memory := call.Other; {
	case call.Op == event.OpAlloc && memory != 0:
		p.newHandles.Hold(call, func() { p.pooled[memory] = true })
	case call.Op == event.OpRelease && p.pooled[call.Handle]:
		delete(p.pooled, call.Handle)
		p.freedToPool = true
	}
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
			s.await(recorded.seenBy(p), call.Start)
		}
	case event.OpContextEventRecord:
		c := p.context(call.Other, call)
		p.recordEvent(call, c, &c.all, nil)
	case event.OpContextEventWait:
		if recorded := p.events[call.Handle]; recorded != nil {
			c := p.context(call.Other, call)
			c.floor.merge(recorded.seenBy(p), call.Start)
			c.version++
		}
	case event.OpEventDestroy:
		delete(p.events, call.Handle)
	}
}
