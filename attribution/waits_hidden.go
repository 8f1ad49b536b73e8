package attribution

import (
	"slices"

	"gpublame/attribution/event"
)

// This file decides whether a call that is no sync point was a wait.

func hiddenReason(call *event.Call, found facts) event.Reason {
	switch {
	case found.queueFull:
		return event.QueueFull
	case found.moduleLoad || call.Op == event.OpModule:
		return event.ModuleLoad
	case call.Op == event.OpCopyAsync && call.From == event.PageableMemory:
		return event.PageableCopy
	case call.Op == event.OpRelease:
		return event.Free
	}
	return event.OtherReason
}

// applySlowCall applies a call that was slow or found the queue full, and queues
// it if it may have been a wait.
func (m *streamModel) applySlowCall(t *thread, call *event.Call, s *stream, found facts) {
	p, w := t.process, m.describeWait(m.waitStock.take(), t, call, s, hiddenReason(call, found))
	var inStream outlook
	if s != nil {
		inStream, w.ordinal = s.awaited().outlook(call), s.ordinal
	}
	// A large graph is slow to launch in any case.
	mayStall := found.isUntimedRoutine && w.isPlainSubmission() && call.Op != event.OpGraphLaunch && s.capture == nil && s.isDeep(call.Start)
	inContext := awaited{&t.contextOf(call, s).all}.outlook(call)
	// The call blocks before it submits, unless its work is seen to start in it.
	t.addWaitMoment(w)
	launchesBlock := t.outlastedKernel
	own := m.change(t, call, s, found.records)
	if own != nil && own.timed && own.start < call.End {
		t.addWaitMoment(w)
	}
	t.waits = append(t.waits, w)

	if found.queueFull {
		w.blocked, w.target, w.inquiry = true, inStream.untimed, whatMadeRoom
	} else if w.holder = p.findHolder(w); w.holder != nil {
		w.blocked, w.inquiry = true, whatHeldHolder
		w.site.Reason, w.site.Meanwhile = event.DriverLock, w.holder.site.Stack
		w.awaited = p.gain.graph.At(w.holder.moment.ID, w.holder.end)
		return
	} else if call.Op != event.OpAlloc && call.Op != event.OpStreamCreate && call.Op != event.OpStreamDestroy {
		if w.target = w.blockedOn(inStream.timed, inContext.timed, own.link(), launchesBlock); call.Status == event.Unfinished && inContext.untimed.work != nil {
			w.target = inContext.untimed
		}
		w.blocked = w.target.work != nil
		w.wholeContext = w.target.work != own && w.target.work != inStream.timed.work
		if !w.blocked && w.isPlainSubmission() && !p.notesFullQueue {
			w.inquiry = wasQueueFull
		}
		if !w.blocked && mayStall {
			w.behind, w.handovers = inStream.untimed, p.handovers
		}
	}
	p.offerHolder(w)
}

func (w *wait) isPlainSubmission() bool { return w.op.Submits() && w.site.Reason == event.OtherReason }

// evidenceFrom returns the time from which the end of some work shows that the
// call blocked on it. A plain submission has little to do after that, and is
// often slow by chance, so it must have been slower and must return promptly.
func (w *wait) evidenceFrom() int64 {
	length := w.end - w.start
	if w.isPlainSubmission() {
		return max(w.start+2*slowCall, w.end-promptly(length))
	}
	return w.start + length/2
}

// blockedOn returns the work that a slow call outlasted, given the last earlier
// work of its stream and of its context, and its own.
func (w *wait) blockedOn(inStream, inContext, own link, launchesBlock bool) link {
	from := w.evidenceFrom()
	endedIn := func(l link) bool { return l.isTimed() && l.end >= from && l.end <= w.end+drainOverlap }
	var earlier link
	if endedIn(inStream) {
		earlier = inStream
	}
	if endedIn(inContext) && inContext.endsAfter(earlier) {
		earlier = inContext
	}
	if !endedIn(own) {
		return earlier
	}
	// Under a debugger each launch waits for its own kernel. One alone may have lost its processor for about that long.
	isNoChance := launchesBlock || w.end-own.end <= lateStart
	waitedForKernel := isNoChance && own.work.origin.Leaf.Work == event.KernelWork && own.end-own.work.start >= (w.end-w.start)/2
	if waitedForKernel || earlier.work != nil && earlier.work == inStream.work {
		return own
	}
	return earlier
}

// offerHolder notes a call that may have kept other threads out of the driver.
func (p *process) offerHolder(w *wait) {
	if !w.mayHoldDriver() {
		return
	}
	p.holders = append(makeRoom(p.holders, func(holder *wait) bool { return holder.end <= w.start }), w)
}

// A sync lets go of the driver while it waits.
func (w *wait) mayHoldDriver() bool {
	return w.end-w.start >= slowCall && w.op != event.OpStreamSync && w.op != event.OpEventSync && w.op != event.OpContextSync
}

// findHolder looks for another thread's call that was in the driver first, and
// left it about when this slow one did.
func (p *process) findHolder(w *wait) *wait {
	p.holders = slices.DeleteFunc(p.holders, func(holder *wait) bool { return holder.end <= w.start })
	p.holders = slices.Delete(p.holders, min(len(p.holders), maxCandidates), len(p.holders))
	length := w.end - w.start
	for _, holder := range p.holders {
		if holder.thread != w.thread && holder.end >= w.start+length/2 && holder.end <= w.end+max(clockSlack, length/4) {
			return holder
		}
	}
	return nil
}

func (b *waitBlamer) lastEndedInStream(w *wait, from int64) *work {
	return b.registry.lastEnded(w.site.Device, from, w.end, func(other *work) bool { return !other.orphan && other.stream == w.stream })
}

// madeRoom returns the work whose end let a launch into a full queue.
func (b *waitBlamer) madeRoom(w *wait) link {
	if last := b.lastEndedInStream(w, w.start); last != nil {
		return last.link()
	}
	if w.target.work != nil {
		return w.target
	}
	return b.registry.lastEnded(w.site.Device, w.start, w.end, func(other *work) bool { return other.process == w.thread.Process }).link()
}

// inferFullQueue recognises a full queue without CUPTI's note: the launch returned
// as soon as work far ahead of it in its stream had ended.
func (b *waitBlamer) inferFullQueue(w *wait) {
	if last := b.lastEndedInStream(w, w.evidenceFrom()); last != nil && last.ordinal+deepQueue <= w.ordinal {
		w.blocked, w.target, w.site.Reason = true, last.link(), event.QueueFull
	}
}
