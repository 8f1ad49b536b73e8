package estimate

import "gpublame/attribution/event"

const (
	// A sync that returns sooner may have found its work over.
	shortestBlock = 15 * microsecond
	// A spinning poll is recorded at least this often.
	pollInterval = 250 * microsecond
	usualWake    = 2200
)

// apply takes the calls in the order of their starts. m has no Clock unless the call was measured.
func (p *process) apply(call *event.Call, m *event.Measurement) {
	p.streams.made.BindBefore(call)
	switch {
	case call.Status == event.NotReady:
		p.thread(call.Thread).busyUntil = call.End
		for _, n := range p.streams.awaited(call) {
			n.pendingAt = call.End
		}
	case call.Status == event.Unfinished:
		p.isStuck = true
	case call.Status != event.Succeeded && call.Op != event.OpCaptureEnd:
	case call.Op.MakesWork() || call.Op == event.OpHostFunction || call.Op == event.OpStreamOperation:
		if s := p.streams.of(call); s.capture == nil {
			p.submit(call, s, m)
		}
	case call.Op == event.OpStreamSync || call.Op == event.OpEventSync || call.Op == event.OpContextSync:
		p.await(p.streams.awaited(call), call.Start, call.End, call.End-call.Start >= shortestBlock)
	case call.Op == event.OpStreamPoll || call.Op == event.OpEventPoll:
		t := p.thread(call.Thread)
		p.await(p.streams.awaited(call), 0, call.End, call.Start-t.busyUntil <= pollInterval)
		t.busyUntil = 0
	default:
		p.streams.change(call)
	}
}

func (p *process) thread(id event.ThreadID) *thread {
	t := p.threads[id]
	if t == nil {
		t = new(thread)
		p.threads[id] = t
	}
	return t
}

// await takes in that some work was over when a call returned.
func (p *process) await(awaited []*node, askedAt, returned int64, blocked bool) {
	all := &node{after: awaited}
	if !blocked {
		p.settle(all, pin{time: returned - usualWake/2})
		return
	}
	// A thread that sleeps in a sync takes far longer to wake than one that spins.
	if last := all.lastBefore(); last != nil && last.isMeasured && all.waitsOnlyForSettled() {
		p.wake.add(returned - last.end)
	}
	wake := max(p.wake.get(usualWake), usualWake)
	p.settle(all, pin{time: returned - usualWake, notBefore: returned - wake, askedAt: askedAt})
}

func (p *process) submit(call *event.Call, s *stream, m *event.Measurement) {
	n := &node{
		launched: call.Start, returned: call.End, thread: call.Thread, stream: s, isOpaque: !call.Op.MakesWork(),
		work: event.Work{
			Process: p.id, Device: call.Device, Kernel: call.Kernel, Bytes: call.Bytes, Kind: call.WorkKind(),
			Pageable: call.From == event.PageableMemory || call.To == event.PageableMemory,
		},
	}
	p.streams.append(s, n)
	p.unsent = append(p.unsent, n)
	n.like = p.lengths.like(call, &p.thread(call.Thread).lastShape)
	n.length, n.isUnknown = n.like.length()
	n.isRoutine = n.like.widest().launches > 0 && !endsWithItsWork(call)
	n.like.widest().launches++
	n.ready = call.End + launchLatency
	blocks := endsWithItsWork(call)
	if blocks {
		n.ready = min(call.End, call.Start+submitTime) + launchLatency
	}
	if m.Clock != 0 {
		p.applyMeasurement(n, m)
	}
	if blocks && !n.settled {
		p.applyBlockingCopy(n, call.End)
	}
}

// endsWithItsWork is true of a copy that returns when it is over, or all but over.
func endsWithItsWork(call *event.Call) bool {
	const stagedUploadBytes = 2 << 20
	switch {
	case call.To == event.PageableMemory:
		return true
	case call.From == event.PageableMemory:
		return call.Bytes > stagedUploadBytes
	}
	return call.Op == event.OpCopy && call.WorkKind() != event.CopyDtoD
}

func (p *process) applyMeasurement(n *node, m *event.Measurement) {
	if p.clocks[m.Clock] == nil {
		p.clocks[m.Clock] = new(clock)
	}
	begin := p.clocks[m.Clock].hostTime(m)
	before := pin{time: begin, askedAt: m.Issued}
	// An event that comes well after it was recorded has waited for the work before it.
	if begin > m.Issued+launchLatency+tolerance {
		before.notBefore = begin - beforeEvent
	}
	p.settle(&node{after: n.after}, before)
	if m.Length < 0 {
		n.ready = max(n.ready, begin)
		n.isPinnedAtStart = true
		return
	}
	start, end := max(begin+afterEvent, m.Returned+launchLatency), begin+m.Length-beforeEvent
	// The thread may have lost its processor before it recorded the second event.
	if n.returned-m.Returned > tolerance && end < n.returned+launchLatency+tolerance {
		n.ready = start
		return
	}
	n.length = max(end-start, shortestWork)
	if !n.like.isFixed {
		n.like.add(n.length)
	} else {
		n.length, _ = n.like.length()
	}
	n.start = min(start, max(end-n.length, n.launched))
	n.end = n.start + n.length
	n.settled, n.isMeasured, n.isUnknown, n.after = true, true, false, nil
}

func (p *process) applyBlockingCopy(n *node, returned int64) {
	over := returned - usualWake
	if n.isPinnedAtStart && !n.like.isFixed {
		n.length, n.isUnknown = max(over-n.ready, shortestWork), false
		n.like.add(n.length)
	}
	if returned-n.launched < n.length+shortestBlock+submitTime+launchLatency {
		p.settle(n, pin{time: over})
		return
	}
	// The time that the call took beyond its own work is a wait for earlier work.
	p.await(n.after, n.launched, returned-n.length-copyLatency, true)
	n.ready = max(n.ready, over-n.length)
	p.settle(n, pin{time: over})
}
