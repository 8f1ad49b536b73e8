package attribution

import (
	"gpublame/attribution/event"
	"gpublame/attribution/internal/depgraph"
)

// This file finds the sync points, and the last work that each waits for.

// hostCopy is a thread's latest call, if that was a copy to or from the host. cuBLAS records an event before it syncs.
type hostCopy struct {
	stream *stream
	end    int64
}

func touchesHost(call *event.Call) bool {
	return call.From != event.DeviceMemory || call.To != event.DeviceMemory
}

func (t *thread) noteCopy(call *event.Call, s *stream) {
	if (call.Op == event.OpCopy || call.Op == event.OpCopyAsync) && touchesHost(call) {
		t.lastCopy = hostCopy{s, call.End}
	} else if call.Op != event.OpOther && call.Op != event.OpEventRecord && t.lastCopy.stream != nil {
		t.lastCopy = hostCopy{}
	}
}

// syncReason says why the call is a sync point, if it is one.
func (t *thread) syncReason(call *event.Call, s *stream) event.Reason {
	switch call.Op {
	case event.OpStreamSync:
		if t.lastCopy.stream == s && call.Start-t.lastCopy.end <= atOnce {
			return event.BlockingCopy
		}
		return event.Explicit
	case event.OpEventSync, event.OpContextSync:
		return event.Explicit
	case event.OpCopy:
		// The kinds of memory are known only after success.
		if touchesHost(call) || call.Status != event.Succeeded {
			return event.BlockingCopy
		}
	case event.OpCopyAsync:
		if s.capture == nil && (call.To == event.PageableMemory || call.From == event.PageableMemory && call.Bytes > stagedUploadBytes) {
			return event.PageableCopy
		}
	case event.OpKernel, event.OpGraphLaunch:
		if call.Flags&event.BlockingLaunch != 0 && s.capture == nil {
			return event.LaunchBlocking
		}
	case event.OpFree:
		if call.Handle != 0 {
			return event.Free
		}
	}
	return event.NoReason
}

// applySyncPoint queues a sync point, whose own work, if any, has been submitted.
func (m *streamModel) applySyncPoint(t *thread, call *event.Call, s *stream, reason event.Reason, own *work) {
	w := m.describeWait(m.waitStock.take(), t, call, s, reason)
	w.blocked, t.waits = true, append(t.waits, w)
	m.books.countSync(w)
	t.process.offerHolder(w)
	defer t.addWaitMoment(w)
	if own == nil {
		m.chooseTarget(w, call)
		if p := t.process; call.Op.IsWaitOnly() && call.Op != event.OpFree {
			w.freesPool, p.freedToPool = p.freedToPool, false
		}
		m.noteWaitEnded(w, call.Start)
		return
	}
	w.awaited = s.frontier.done
	if w.target = own.link(); !own.timed {
		w.target.end = call.End
	}
	if m.blocksOn.work != nil {
		w.target, m.blocksOn = m.blocksOn, link{}
	}
	m.noteWaitEnded(w, call.Start)
	// An upload can return before its work ends.
	if call.Status == event.Succeeded && copyKind(call) == event.CopyDtoH {
		m.witness(&s.frontier, call.End, call)
	}
}

// chooseTarget finds the last work to finish among what a call waits or polls for.
func (m *streamModel) chooseTarget(w *wait, call *event.Call) {
	var sets awaited
	switch {
	case w.stream != nil:
		sets = w.stream.awaited()
	case call.Op == event.OpEventSync || call.Op == event.OpEventPoll:
		sets[0] = w.thread.process.eventFrontier(call)
	default:
		sets[0], w.wholeContext = &w.thread.contextOf(call, nil).all, true
	}
	var ahead outlook
	var done depgraph.Event
	for _, f := range &sets {
		if f != nil {
			ahead.include(f, call.Start, call.End)
			done = done.And(f.done)
		}
	}
	completed := call.Status == event.Succeeded
	// Whether a sync on a blocking stream waits for the legacy one is not
	// documented, so that counts only if the times allow it.
	if s := w.stream; s != nil && s.blocking {
		if legacy := &s.context.legacy.frontier; !completed || legacy.last.end <= call.End+clockSlack {
			own := ahead.timed
			done = done.And(legacy.done)
			if ahead.include(legacy, call.Start, call.End); ahead.timed != own {
				ahead.timed = ahead.timed.implicitly()
			}
		}
	}
	w.target, w.inquiry = ahead.last(w), noInquiry
	// A poll keeps what its first answer found.
	if w.moment.ID == 0 {
		w.awaited = done
	}
	if !completed {
		return
	}
	w.inquiry, w.completed = whatEndedIt, true
	// A free need not wait at all, and neither does a copy of nothing.
	if call.Op == event.OpFree || call.Op.MakesWork() {
		return
	}
	for _, f := range &sets {
		if f != nil {
			m.witness(f, call.End, call)
		}
	}
}

// last picks the untimed work only if the timed work does not explain the wait.
func (o *outlook) last(w *wait) link {
	if o.untimed.work == nil {
		return o.timed
	}
	margin := int64(lateStart)
	if o.untimed.work.pred.work != o.timed.work {
		// It is not behind the timed work, so it may have ended long ago.
		margin = promptly(w.end - w.start)
	}
	if o.timed.end > max(w.start, o.untimed.end-margin) {
		return o.timed
	}
	return o.untimed
}

// correctedTarget allows for work that the model of streams cannot place: that
// which raced with the call, and that whose launch was not seen.
func (b *waitBlamer) correctedTarget(w *wait) link {
	outlasts := func(l link) bool { return l.isTimed() && l.end > w.end+clockSlack }
	target, raced := w.target, false
	for steps := 0; outlasts(target) && target.work.handedOver() > w.start && steps < maxCandidates; steps++ {
		target, raced = target.work.pred, true
	}
	if w.op == event.OpFree && outlasts(target) {
		return link{}
	}
	if target.end >= w.end-justBefore || w.op == event.OpFree && !raced {
		return target
	}
	wholeContext := w.op == event.OpContextSync || w.op == event.OpFree
	from := max(w.start, target.end)
	if !raced || !wholeContext {
		from = max(from, w.end-justBefore)
	}
	if other := b.registry.lastEnded(w.site.Device, from, w.end, func(other *work) bool {
		return other.process == w.thread.Process && (wholeContext || other.orphan || other.stream == w.stream)
	}); other != nil {
		return other.link()
	}
	return target
}
