package attribution

import (
	"cmp"
	"slices"
)

// wait is a sync point, a poll, or a slow call that may turn out to be a wait.
type wait struct {
	start, end int64
	thread     *thread
	site       Key // its Reason is the one that applies if it did block
	op         Op
	status     Status
	certain    bool // a sync point or a poll: a wait whether it blocked or not
	queueFull  bool

	stream  *stream
	context *context
	// What was pending when the call started, in its stream or event, and more
	// widely; the wider set counts only if it ended in time.
	narrow, wide frontier
	own          *work // what the call itself submitted
	target       *work // the last work that it waited for
	holder       *wait
}

// waitSpan is a resolved wait, as samples and gaps need to know it.
type waitSpan struct {
	start, end int64
	site       *row
}

func (e *Engine) beginWait(t *thread, call *Call, s *stream, reason Reason, found facts) *wait {
	p := t.process
	w := &wait{
		start: call.Start, end: call.End, thread: t, op: call.Op, status: call.Status,
		certain: reason != NoReason, queueFull: found.queueFull, stream: s,
	}
	switch {
	case s != nil:
		w.context, w.narrow, w.wide = s.context, s.own(), s.ahead()
	case call.Op == OpContextSync || call.Op == OpContextDestroy:
		w.context = p.context(call.Handle, call)
	default:
		w.context = p.context(0, call)
	}
	switch {
	case call.Op == OpEventSync:
		w.narrow = p.eventFrontier(call)
	case call.Op == OpContextSync:
		w.narrow = w.context.all
	case !w.certain || call.Op == OpFree:
		w.wide = w.context.all
	}
	w.narrow.refresh()
	w.wide.refresh()

	if !w.certain {
		reason = hiddenReason(call, found)
	}
	w.site = Key{Stack: call.Stack, Group: t.Group, Device: w.context.device, Reason: reason}
	if w.certain && e.window.holds(w.start) {
		e.ledger.row(w.site).Syncs++
	}
	if w.end-w.start >= slowCall {
		p.findHolder(w)
	}
	e.waits = append(e.waits, w)
	return w
}

func (p *process) eventFrontier(call *Call) frontier {
	if recorded := p.events[call.Handle]; recorded != nil {
		return recorded.frontier
	}
	// It may have been recorded behind work that was not.
	return frontier{open: p.context(0, call).floor.open}
}

// chooseTarget finds the last work to finish among what a sync point or a poll
// waits for. Completed says that the call saw all of that end.
func (w *wait) chooseTarget(completed bool) {
	awaited := w.narrow
	if w.own != nil {
		awaited = frontier{}
		awaited.add(w.own)
	} else if last := w.wide.last; last == nil || last.end <= w.end+clockSlack || !completed {
		awaited.merge(w.wide)
	}
	explained := awaited.last != nil && awaited.last.end > max(w.start, w.end-lateStart)
	if awaited.open != nil && !explained {
		w.target = awaited.open
	} else {
		w.target = awaited.last
	}
	// An upload can return before its work ends, and a free need not wait at all.
	if !completed || w.op == OpFree || w.own != nil && w.own.leaf.Work != CopyDtoH {
		return
	}
	awaited.settle(w.end, !explained)
	switch {
	case w.op == OpContextSync:
		w.context.endDoubts(w.end)
	case w.stream != nil:
		w.stream.endDoubt(w.end)
	}
}

// resolveWaits blames the waits that the horizon has passed, and returns the
// time before which every wait is known.
func (e *Engine) resolveWaits() int64 {
	known, limit := e.horizon, e.horizon-clockSlack
	for _, t := range e.threads {
		if len(t.polls) > 0 {
			e.closePolls(t, func(p *poll) bool { return p.end+pollGap < e.horizon })
		}
		for _, open := range t.polls {
			known, limit = min(known, open.start), min(limit, open.end)
		}
	}
	sortUnlessSorted(e.waits, func(a, b *wait) int {
		if a.end != b.end {
			return cmp.Compare(a.end, b.end)
		}
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.thread.ID, b.thread.ID))
	})
	n, _ := slices.BinarySearchFunc(e.waits, limit, func(w *wait, time int64) int { return cmp.Compare(w.end, time) })
	for _, w := range e.waits[:n] {
		e.resolve(w)
	}
	e.waits = dropFirst(e.waits, n)
	for _, w := range e.waits {
		known = min(known, w.start)
	}
	return known
}

func (e *Engine) resolve(w *wait) {
	if w.holder != nil {
		w.site.Reason, w.site.Meanwhile = DriverLock, w.holder.site.Stack
	}
	target, blocked := e.blockedOn(w)
	w.holder = nil
	if !blocked {
		return
	}
	// Only polls of several handles overlap, and a thread's time counts once.
	t := w.thread
	for start, end := range e.window.within(max(w.start, t.waitedUntil), w.end) {
		span := waitSpan{start, end, e.ledger.row(w.site)}
		t.waitedUntil, t.waited = end, append(t.waited, span)
		if e.policy == Overlap && (target == nil || target.timed) {
			e.blameOverlap(span, t.process)
		} else {
			e.blamePath(span, target)
		}
	}
}

// blockedOn says whether the call was a wait, and on which work if any.
func (e *Engine) blockedOn(w *wait) (target *work, blocked bool) {
	switch {
	case w.certain:
		return e.correctTarget(w), true
	case w.holder != nil:
		target, _ = e.blockedOn(w.holder)
		return target, true
	}
	return e.hiddenTarget(w)
}

// correctTarget allows for work that the model of streams cannot place: that
// which raced with a sync, and that whose launch was not seen.
func (e *Engine) correctTarget(w *wait) *work {
	target := w.target
	if w.own != nil || w.status != Succeeded {
		return target
	}
	raced := false
	for target != nil && target.timed && target.end > w.end+clockSlack && target.handedOver > w.start {
		target, raced = target.pred, true
	}
	if w.op == OpFree || target != nil && target.end >= w.end-justBefore {
		return target
	}
	from := max(w.start, w.end-justBefore)
	if raced && w.op == OpContextSync {
		from = w.start
	}
	if other := e.device(w.context.device).lastEnded(from, w.end, func(other *work) bool {
		return other.process == w.thread.process && (other.thread == nil || w.op == OpContextSync)
	}); other != nil && (target == nil || other.end > target.end) {
		return other
	}
	return target
}
