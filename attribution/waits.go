package attribution

import (
	"gpublame/attribution/event"
	"gpublame/attribution/internal/depgraph"
)

// waitBlamer divides each wait among the work that held it up.
type waitBlamer struct {
	registry  *registry
	books     *books
	samples   *hostSamples
	phases    *phases
	gain      *gainModel
	waitStock *waitStock
	policy    Policy
	observer  Observer
	charged   *ledger // where the wait that is being blamed is booked
}

// wait is a sync point, a poll, or a slow call that may turn out to be a wait.
type wait struct {
	start, end   int64
	call         CallID
	thread       *thread
	stream       *stream
	site         Key   // its Reason is the one that applies if it did block
	target       link  // the last work that it waited for
	tail         delay // after that work
	blocked      bool
	completed    bool    // all that it covers had ended when it returned
	freesPool    bool    // memory went back to a pool since the sync before
	wholeContext bool    // its target was chosen among all of a context's work
	usedStream   *stream // the one that its thread last gave work

	recorderCost int64          // the part of it that the graph has been charged with
	moment       depgraph.Wait  // its return
	awaited      depgraph.Event // the end of all that it is known to wait for
	feedsDevice  bool           // its thread has launched work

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
	site       *row // with the leaf of the time in which no device worked, unless that is the driver's
}

// describeWait fills in a new wait for a call, before it is known whether that was one.
func (m *streamModel) describeWait(w *wait, t *thread, call *event.Call, s *stream, reason event.Reason) *wait {
	w.start, w.end, w.call, w.thread, w.stream, w.usedStream, w.op = call.Start, call.End, m.calls, t, s, t.usedStream, call.Op
	w.site.Stack, w.site.Group, w.site.Device, w.site.Reason = call.Stack, t.Group, t.contextOf(call, s).device, reason
	return w
}

// waitStock saves allocating a wait for each sync point, which costs more than blaming it.
type waitStock struct{ spare []*wait }

func (s *waitStock) take() *wait {
	last := len(s.spare) - 1
	if last < 0 {
		return new(wait)
	}
	w := s.spare[last]
	s.spare = s.spare[:last]
	return w
}

func (s *waitStock) recycle(w *wait) {
	// Polls and other waits may still point to theirs.
	if w.site.Reason != event.Poll && w.site.Reason != event.OutsideCUDA && !w.mayHoldDriver() && len(s.spare) < maxSpareWaits {
		*w = wait{}
		s.spare = append(s.spare, w)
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

// resolveUntil blames the waits that need only work which started before a time.
// It returns the time before which every wait is known.
func (b *waitBlamer) resolveUntil(placed, horizon int64) int64 {
	known := horizon
	for _, t := range b.registry.threads {
		n := 0
		for n < len(t.waits) && t.waits[n].needsUntil() < placed && !t.waits[n].poll.mayContinue(horizon) {
			b.resolve(t.waits[n])
			b.waitStock.recycle(t.waits[n])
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

func (b *waitBlamer) resolve(w *wait) {
	t := w.thread
	if w.poll != nil {
		t.endPoll(w)
	}
	if w.behind.work != nil {
		b.extendStall(w)
	}
	if b.inquire(w); !w.blocked {
		return
	}
	b.phases.noteWait(w)
	// Polls can overlap other waits. A thread's time goes to the one that began first.
	from := max(w.start, t.waitedUntil)
	if w.tail = tailOf(w); w.tail.leaf == event.Unexplained {
		b.doubtDevice(w)
	}
	site := b.books.ledger.row(w.site)
	b.gain.settleWait(w, site, from)
	for start, end := range b.books.window.within(from, w.end) {
		span := waitSpan{start, end, site}
		b.noteWaited(w, span)
		if b.observer != nil {
			b.observeWait(w, span)
		}
		if end <= b.books.boundaries.next && len(t.prepaid) == 0 {
			b.blameWait(w, span)
		} else {
			b.blameInPieces(w, span)
		}
	}
}

// noteWaited keeps a blamed span for the samples and gaps in it.
func (b *waitBlamer) noteWaited(w *wait, whole waitSpan) {
	t := w.thread
	t.waitedUntil = whole.end
	if cut := max(w.tail.start, whole.start); w.tail.leaf != event.NoLeaf && cut < whole.end {
		if cut > whole.start {
			t.waited = append(t.waited, waitSpan{whole.start, cut, whole.site})
		}
		whole.start, whole.site = cut, b.books.ledger.row(w.tail.on(w.site))
	}
	t.waited = append(t.waited, whole)
}

func (b *waitBlamer) blameWait(w *wait, span waitSpan) {
	if b.policy == Overlap && !w.target.isUntimed() {
		b.blameOverlap(span, w.thread.process)
	} else {
		b.blamePath(span, w)
	}
}

// inquire settles whether the call was a wait, and on which work.
func (b *waitBlamer) inquire(w *wait) {
	switch w.inquiry {
	case whatEndedIt:
		w.target = b.correctedTarget(w)
	case whatMadeRoom:
		w.target = b.madeRoom(w)
	case wasQueueFull:
		b.inferFullQueue(w)
	case whatHeldHolder:
		b.inquire(w.holder)
		w.target, w.holder = w.holder.target, nil
	}
	w.inquiry = noInquiry
}
