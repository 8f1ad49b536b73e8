package attribution

import (
	"gpublame/attribution/event"
	"gpublame/attribution/internal/lead"
)

// wait is a sync point, a poll, or a slow call that may turn out to be a wait.
type wait struct {
	start, end   int64
	call         CallID
	thread       *thread
	stream       *stream
	site         Key  // its Reason is the one that applies if it did block
	target       link // the last work that it waited for
	blocked      bool
	wholeContext bool    // its target was chosen among all of a context's work
	usedStream   *stream // the one that its thread last gave work

	moment      lead.Wait  // its return
	awaited     lead.Event // the end of all that it is known to wait for
	feedsDevice bool       // its thread has launched work

	// What is left to find out once the device's work up to the end is known.
	inquiry inquiry
	op      event.Op
	ordinal uint64 // of the stream's latest call before this one
	holder  *wait
	poll    *poll

	// Of a slow launch with no GPU timing, whose queue may have been full.
	behind    link
	handovers uint64 // its process's
}

// inquiry is a question about a wait that only its device's timeline can answer.
type inquiry uint8

const (
	noInquiry    inquiry = iota
	whatEndedIt          // work outside the model may have
	whatMadeRoom         // the queue was full
	wasQueueFull         // CUPTI may be too old to say
	whatHeldHolder
)

// waitSpan is a blamed wait, as samples and gaps need to know it.
type waitSpan struct {
	start, end int64
	site       *row
}

// newWait describes a call as a wait, before it is known whether it was one.
func (e *Engine) newWait(t *thread, call *event.Call, s *stream, reason event.Reason) wait {
	return wait{
		start: call.Start, end: call.End, call: e.calls, thread: t, stream: s, usedStream: t.usedStream, op: call.Op,
		site: Key{Stack: call.Stack, Group: t.Group, Device: t.contextOf(call, s).device, Reason: reason},
	}
}

// spareWait and recycle save allocating a wait for each sync point, which costs more than blaming it.
func (e *Engine) spareWait() *wait {
	last := len(e.spareWaits) - 1
	if last < 0 {
		return new(wait)
	}
	w := e.spareWaits[last]
	e.spareWaits = e.spareWaits[:last]
	return w
}

func (e *Engine) recycle(w *wait) {
	// Polls and other waits may still point to theirs.
	if w.site.Reason != event.Poll && !w.mayHoldDriver() && len(e.spareWaits) < maxSpareWaits {
		*w = wait{}
		e.spareWaits = append(e.spareWaits, w)
	}
}

// contextOf returns the context that a call acts on.
func (t *thread) contextOf(call *event.Call, s *stream) *context {
	switch {
	case s != nil:
		return s.context
	case call.Op == event.OpContextSync || call.Op == event.OpContextDestroy:
		return t.process.context(call.Handle, call)
	}
	return t.process.context(0, call)
}

// resolveWaits blames the waits that need only work which started before a time.
// It returns the time before which every wait is known.
func (e *Engine) resolveWaits(placed int64) int64 {
	known := e.horizon
	for _, t := range e.threads {
		n := 0
		for n < len(t.waits) && t.waits[n].needsUntil() < placed && !t.waits[n].poll.mayContinue(e.horizon) {
			e.resolve(t.waits[n])
			e.recycle(t.waits[n])
			n++
		}
		if t.waits = dropFirst(t.waits, n); len(t.waits) > 0 {
			known = min(known, t.waits[0].start)
		}
	}
	return known
}

// needsUntil returns the latest start of any work that the wait's blame can depend on.
func (w *wait) needsUntil() int64 {
	until := w.end
	if target := w.target.work; target != nil {
		if until = max(until, target.start); !target.timed && target.pred.work != nil {
			until = max(until, target.pred.work.start)
		}
	}
	if w.holder != nil {
		until = max(until, w.holder.needsUntil())
	}
	return until
}

func (e *Engine) resolve(w *wait) {
	t := w.thread
	if w.poll != nil {
		t.endPoll(w)
	}
	if w.behind.work != nil {
		e.extendStall(w)
	}
	if e.inquire(w); !w.blocked {
		return
	}
	// Polls can overlap other waits. A thread's time goes to the one that began first.
	from := max(w.start, t.waitedUntil)
	e.settleWait(w, from)
	for start, end := range e.window.within(from, w.end) {
		span := waitSpan{start, end, e.ledger.row(w.site)}
		t.waitedUntil, t.waited = end, append(t.waited, span)
		if e.observer != nil {
			e.observeWait(w, span)
		}
		if end <= e.edges.next && len(t.prepaid) == 0 {
			e.blameWait(w, span)
		} else {
			e.blameInPieces(w, span)
		}
	}
}

func (e *Engine) blameWait(w *wait, span waitSpan) {
	if e.policy == Overlap && !w.target.isUntimed() {
		e.blameOverlap(span, w.thread.process)
	} else {
		e.blamePath(span, w.target, w.via())
	}
}

// inquire settles whether the call was a wait, and on which work.
func (e *Engine) inquire(w *wait) {
	switch w.inquiry {
	case whatEndedIt:
		w.target = e.correctedTarget(w)
	case whatMadeRoom:
		w.target = e.madeRoom(w)
	case wasQueueFull:
		e.inferFullQueue(w)
	case whatHeldHolder:
		e.inquire(w.holder)
		w.target, w.holder = w.holder.target, nil
	}
	w.inquiry = noInquiry
}
