package attribution_test

import (
	"cmp"
	"maps"
	"slices"

	. "gpublame/attribution"
	"gpublame/attribution/event"
)

// This file is the reference's rules 1 to 3.

// refWait is a call, and all that is known of it as a possible wait.
type refWait struct {
	*event.Call
	process               event.ProcessID
	records               []event.Work
	queueFull, moduleLoad bool
	launchesBlock         bool // its thread's last timed launch outlasted its work
	hadNote               bool // its process had had a queue-full note
	context               *refContext
	stream                *refStream
	position              int
	site                  Key
	own                   ending

	syncReason event.Reason
	// The last of what it waits for, and of what was pending around it.
	timed, untimed, inStream, inContext, untimedInStream, untimedInContext ending
}

// refSpan is a stretch of waiting.
type refSpan struct {
	start, end int64
	by         *refWait
	site       Key
	target     ending
	// From when the sync outlasted all timed work, if that was not the driver's doing, and why.
	tailFrom int64
	tail     event.LeafKind
}

func isPoll(op event.Op) bool { return op == event.OpStreamPoll || op == event.OpEventPoll }

func (w *refWait) copiesWithHost() bool {
	return isOneOf(w.Op, event.OpCopy, event.OpCopyAsync) && (w.From != event.DeviceMemory || w.To != event.DeviceMemory)
}

func (r *reference) syncReasonOf(w *refWait) event.Reason {
	previous := r.previous[w.Thread]
	capturing := w.stream != nil && w.stream.capture != nil && !w.stream.capture.ended
	switch {
	case w.Op == event.OpStreamSync && previous != nil && previous.copiesWithHost() && previous.stream == w.stream && w.Start-previous.End <= 50*us:
		return event.BlockingCopy
	case isOneOf(w.Op, event.OpStreamSync, event.OpEventSync, event.OpContextSync):
		return event.Explicit
	case w.Op == event.OpCopy && (w.copiesWithHost() || w.Status != event.Succeeded):
		return event.BlockingCopy
	case w.Op == event.OpCopyAsync && !capturing && (w.To == event.PageableMemory || w.From == event.PageableMemory && w.Bytes > 2<<20):
		return event.PageableCopy
	case w.Op == event.OpFree && w.Handle != 0:
		return event.Free
	}
	return event.NoReason
}

func (p *refProcess) awaitedBy(w *refWait) set {
	switch cudaEvent, known := p.events[w.Handle]; {
	case w.stream != nil:
		return w.stream.synced()
	case !isOneOf(w.Op, event.OpEventSync, event.OpEventPoll):
		return w.context.everything()
	case known:
		return cudaEvent.holds
	}
	return w.context.barrier
}

// lookAhead notes what is pending as a call starts.
func (r *reference) lookAhead(p *refProcess, w *refWait) {
	w.syncReason = r.syncReasonOf(w)
	if w.Op != event.OpOther && w.Op != event.OpEventRecord {
		r.previous[w.Thread] = w
	}
	r.waits = append(r.waits, w)
	if w.syncReason != event.NoReason || isPoll(w.Op) {
		awaited := p.awaitedBy(w)
		if s := w.stream; s != nil && s.blocking && (w.Status != event.Succeeded || s.context.legacy.holds.lastTimed().at <= w.End+50*us) {
			awaited = s.ahead()
		}
		w.timed, w.untimed = awaited.lastTimed(), awaited.lastUntimed(w.Start, w.End)
	}
	if w.End-w.Start >= 50*us || w.queueFull {
		all := w.context.everything()
		w.inContext, w.untimedInContext = all.lastTimed(), all.lastUntimed(w.Start, w.End)
		if w.stream != nil {
			w.inStream, w.untimedInStream = w.stream.synced().lastTimed(), w.stream.synced().lastUntimed(w.Start, w.End)
		}
	}
}

// noteReturn marks the work that a call's return shows to be over.
func (r *reference) noteReturn(p *refProcess, w *refWait) {
	download := w.syncReason != event.NoReason && w.own.step != nil && w.From == event.DeviceMemory && w.To != event.DeviceMemory
	if w.Status == event.Succeeded && (download || isPoll(w.Op) || isOneOf(w.Op, event.OpStreamSync, event.OpEventSync, event.OpContextSync)) {
		markOver(p.awaitedBy(w), w.End, w.Call)
	}
}

// lastAwaited chooses between the timed and the untimed work, for a wait that began at start.
func (w *refWait) lastAwaited(start int64) ending {
	margin := int64(25 * us)
	if w.untimed.step != nil && w.untimed.pred.step != w.timed.step {
		margin = max(margin, (w.End-start)/10)
	}
	if w.untimed.step == nil || w.timed.at > start && w.timed.at+margin > w.untimed.at {
		return w.timed
	}
	return w.untimed
}

func (s *step) handedOver() int64 { return min(s.call.End, s.start) }

func (r *reference) lastEnded(device event.DeviceID, from, to int64, matches func(*step) bool) ending {
	return lastOf(r.steps, func(s *step) bool { return s.key.Device == device && s.end > from && s.end <= to && matches(s) })
}

// corrected allows for races and unseen launches.
func (r *reference) corrected(w *refWait, start int64, target ending) ending {
	if w.Status != event.Succeeded {
		return target
	}
	outlasts := func() bool { return target.step != nil && target.timed && target.at > w.End+50*us }
	raced := false
	for outlasts() && target.handedOver() > start {
		target, raced = target.pred, true
	}
	wholeContext := isOneOf(w.Op, event.OpContextSync, event.OpFree)
	if w.Op == event.OpFree && outlasts() {
		return ending{}
	}
	if target.at >= w.End-50*us || w.Op == event.OpFree && !raced {
		return target
	}
	from := w.End - 50*us
	if raced && wholeContext {
		from = target.at
	}
	return cmp.Or(r.lastEnded(w.site.Device, max(from, start), w.End, func(s *step) bool {
		return s.process == w.process && (wholeContext || s.call == nil || s.stream == w.stream)
	}), target)
}

func (w *refWait) isSlow() bool { return w.End-w.Start >= 50*us }

// holderOf returns the call that kept a slow one out of the driver.
func (r *reference) holderOf(w *refWait, held map[*refWait]bool) *refWait {
	length := w.End - w.Start
	for _, other := range r.waits[:slices.Index(r.waits, w)] {
		if other.process == w.process && other.Thread != w.Thread && other.isSlow() && !held[other] &&
			!isOneOf(other.Op, event.OpStreamSync, event.OpEventSync, event.OpContextSync) &&
			other.End >= w.Start+length/2 && other.End <= w.End+max(50*us, length/4) {
			return other
		}
	}
	return nil
}

// hiddenWait returns why and on what a slow call was seen to block, if it was.
func (r *reference) hiddenWait(w *refWait) (event.Reason, ending) {
	ofStream := func(s *step) bool { return s.call != nil && s.stream == w.stream }
	if w.queueFull {
		return event.QueueFull, cmp.Or(r.lastEnded(w.site.Device, w.Start, w.End, ofStream), w.untimedInStream,
			r.lastEnded(w.site.Device, w.Start, w.End, func(s *step) bool { return s.process == w.process }))
	}
	reason, length := event.OtherReason, w.End-w.Start
	switch {
	case isOneOf(w.Op, event.OpAlloc, event.OpStreamCreate, event.OpStreamDestroy):
		return event.NoReason, ending{}
	case w.moduleLoad || w.Op == event.OpModule:
		reason = event.ModuleLoad
	case w.Op == event.OpCopyAsync && w.From == event.PageableMemory:
		reason = event.PageableCopy
	case w.Op == event.OpRelease:
		reason = event.Free
	}
	if w.Status == event.Unfinished && w.untimedInContext.step != nil {
		return reason, w.untimedInContext
	}
	from, plain := w.Start+length/2, submits(w.Op) && reason == event.OtherReason
	if plain {
		from = max(w.Start+100*us, w.End-max(25*us, length/10))
	}
	endedIn := func(s *step) bool { return s != nil && s.timed && s.end >= from && s.end <= w.End+10*us }
	earlier := lastOf(slices.DeleteFunc([]*step{w.inStream.step, w.inContext.step}, func(s *step) bool { return s == nil }), endedIn)
	if own := w.own; endedIn(own.step) &&
		(earlier.step != nil && earlier == w.inStream || (w.launchesBlock || w.End-own.end <= 25*us) && own.key.Leaf.Work == event.KernelWork && own.end-own.start >= length/2) {
		return reason, own
	}
	if earlier.step != nil {
		return reason, earlier
	}
	if room := r.lastEnded(w.site.Device, from, w.End, ofStream); plain && !w.hadNote && room.step != nil && w.position-room.position >= 500 {
		return event.QueueFull, room
	}
	return event.NoReason, ending{}
}

// pollFrom returns the pieces of the poll whose first answer is the i'th call, and
// marks all its answers.
func (r *reference) pollFrom(i int, used map[*refWait]bool) (pieces []refSpan) {
	first := r.waits[i]
	piece, answers := refSpan{start: first.Start, end: first.Start, site: first.site}, 0
	piece.site.Reason = event.Poll
	finish := func() {
		piece.target = r.corrected(piece.by, piece.start, piece.target)
		pieces = append(pieces, piece)
	}
	for _, w := range r.waits[i:] {
		if w.Thread != first.Thread {
			continue
		}
		if w.syncReason != event.NoReason || submits(w.Op) || w.Start-piece.end > 2*ms {
			break
		}
		if w.Op != first.Op || w.Stack != first.Stack || w.Handle != first.Handle || w.Stream != first.Stream {
			continue
		}
		used[w], piece.end, piece.by = true, w.End, w
		if now := w.lastAwaited(piece.start); piece.target.step == nil || piece.target.timed || now.at >= piece.target.at {
			piece.target = now
		}
		if w.Status != event.NotReady {
			break
		}
		if answers++; answers >= 3 && piece.end-piece.start >= 1000*ms {
			finish()
			piece.start = piece.end
		}
	}
	if answers >= 3 {
		finish()
	}
	return pieces
}

func (r *reference) findWaits() (spans []refSpan) {
	used, held, targets := map[*refWait]bool{}, map[*refWait]bool{}, map[*refWait]ending{}
	for i, w := range r.waits {
		if isPoll(w.Op) && w.Status == event.NotReady && !used[w] {
			spans = append(spans, r.pollFrom(i, used)...)
		}
		span := refSpan{start: w.Start, end: w.End, by: w, site: w.site}
		var holder *refWait
		if w.syncReason == event.NoReason && w.isSlow() && !w.queueFull {
			holder = r.holderOf(w, held)
		}
		switch {
		case w.syncReason != event.NoReason:
			span.site.Reason, span.target = w.syncReason, w.own
			if w.own.step == nil {
				span.target = r.corrected(w, w.Start, w.lastAwaited(w.Start))
			}
			if r.isOpen(w.Start) {
				r.add(span.site, syncsOf, 1)
			}
		case holder != nil:
			held[w], span.site.Reason, span.site.Meanwhile, span.target = true, event.DriverLock, holder.Stack, targets[holder]
		case w.isSlow() || w.queueFull:
			span.site.Reason, span.target = r.hiddenWait(w)
		}
		if targets[w] = span.target; span.site.Reason != event.NoReason {
			spans = append(spans, span)
		}
	}
	return spans
}

func (r *reference) blameWaits() {
	spans := r.findWaits()
	slices.SortStableFunc(spans, func(a, b refSpan) int { return cmp.Compare(a.start, b.start) })
	waitedUntil := map[event.ThreadID]int64{}
	for _, span := range spans {
		thread := span.by.Thread
		r.findTail(&span)
		for _, part := range r.openParts(max(span.start, waitedUntil[thread]), span.end) {
			span.start, span.end = part[0], part[1]
			r.spans, r.waited, waitedUntil[thread] = append(r.spans, span), r.waited+span.end-span.start, span.end
			if r.policy == Overlap && (span.target.step == nil || span.target.timed) {
				r.blameOverlap(span)
			} else {
				r.blamePath(span)
			}
		}
	}
}

// findTail also makes the device's time doubtful, if work that was not recorded may have filled the tail.
func (r *reference) findTail(span *refSpan) {
	from := max(span.start, span.target.at)
	span.tailFrom, span.tail = never, event.Driver
	if !isOneOf(span.by.Op, event.OpStreamSync, event.OpEventSync, event.OpContextSync) || span.by.Status != event.Succeeded {
		return
	}
	if target := span.target; target.step != nil && target.key.Leaf.Kind == event.HostFunction {
		span.tailFrom, span.tail = min(target.pred.at, target.at), event.HostFunction
	}
	if span.target.step != nil && !span.target.timed || span.end-from <= 250*us {
		return
	}
	if span.tailFrom, span.tail = from, event.Unexplained; span.target.step != nil && from-span.target.at <= 10*(span.end-from) {
		r.steps = append(r.steps, &step{start: from, overBy: span.end, key: Key{Device: span.site.Device, Leaf: event.Leaf{Kind: event.Unexplained}}})
	}
}

// lateFrom returns from when timed work was late for no known reason, or its start.
func (s *step) lateFrom(ready int64) int64 {
	if !s.timed || s.call == nil || s.pred.step != nil && !s.pred.timed || s.start-max(ready, s.handedOver()) <= 250*us {
		return s.start
	}
	return max(ready, s.handedOver())
}

// charge books time on a launch, or with no launch on the waiting site.
func (r *reference) charge(span refSpan, launch *Key, leaf event.Leaf, time, roundings float64) {
	waited, caused := span.site, span.site
	if launch != nil {
		waited.Device, waited.Stream = launch.Device, launch.Stream
		caused, caused.Reason, caused.Waiter = *launch, span.site.Reason, span.site.Stack
	}
	waited.Leaf, caused.Leaf = leaf, leaf
	r.addShare(waited, waitOf, time, roundings)
	r.addShare(caused, waitCauseOf, time, roundings)
}

func (r *reference) predecessor(s *step) ending {
	if !s.timed {
		return s.pred
	}
	pred := s.pred
	if pred.step != nil && pred.start > s.start {
		pred = ending{}
	}
	ready, inCall := int64(0), false
	if s.call != nil {
		ready = max(pred.at, s.handedOver())
		if inCall = s.start < s.call.End && (s.key.Leaf.Work == event.CopyHtoD || s.key.Leaf.Work == event.CopyDtoH); inCall {
			ready = max(pred.at, s.call.Start)
		}
	}
	if s.start-ready <= 25*us {
		return pred
	}
	inTheWay := func(other *step) bool {
		return other.start < s.start && (!inCall || other.key.Leaf.Work == s.key.Leaf.Work)
	}
	ranThroughout := func(other *step) bool { return s.call != nil && other.start <= ready+25*us && inTheWay(other) }
	return cmp.Or(r.lastEnded(s.key.Device, max(ready, s.start-50*us), s.start+10*us, inTheWay),
		r.lastEnded(s.key.Device, s.start+10*us, s.start+(s.start-ready)/4, ranThroughout), pred)
}

// blamePath lays the whole critical path out, and gives each stretch of it the
// part that lies within the wait.
func (r *reference) blamePath(span refSpan) {
	until := int64(never)
	stretch := func(from int64, launch *Key, leaf event.Leaf) {
		r.charge(span, launch, leaf, float64(max(0, min(until, span.end)-max(from, span.start))), 0)
		until = min(until, from)
	}
	unexplained := event.Leaf{Kind: event.Unexplained}
	switch {
	case span.tail != event.Unexplained:
		stretch(span.target.at, nil, event.Leaf{Kind: event.Driver})
	case span.target.step == nil:
		stretch(0, nil, unexplained)
	default:
		stretch(span.target.at, &span.target.key, unexplained)
	}
	for s := span.target.step; s != nil && until > span.start; {
		pred := r.predecessor(s)
		if from := s.lateFrom(pred.at); from < s.start {
			stretch(s.start, &s.key, s.key.Leaf)
			stretch(from, &s.key, unexplained)
		}
		switch {
		case pred.step != nil || !s.timed:
			stretch(pred.at, &s.key, s.key.Leaf)
		case s.call == nil:
			stretch(s.start, &s.key, s.key.Leaf)
			stretch(0, nil, event.Leaf{Kind: event.Unknown})
		default:
			stretch(s.start, &s.key, s.key.Leaf)
			stretch(0, &s.key, event.Leaf{Kind: event.LaunchLatency})
		}
		s = pred.step
	}
}

func (r *reference) blameOverlap(span refSpan) {
	cuts := map[int64]bool{span.start: true, span.end: true}
	var during []*step
	for _, s := range r.steps {
		if s.timed && s.process == span.by.process && s.start < span.end && s.end > span.start {
			during, cuts[max(s.start, span.start)], cuts[min(s.end, span.end)] = append(during, s), true, true
			r.charge(span, &s.key, s.key.Leaf, 0, 1)
		}
	}
	times := slices.Sorted(maps.Keys(cuts))
	for i, end := range times[1:] {
		running := slices.DeleteFunc(slices.Clone(during), func(s *step) bool { return s.start > times[i] || s.end < end })
		for _, s := range running {
			r.charge(span, &s.key, s.key.Leaf, float64(end-times[i])/float64(len(running)), 0)
		}
		if len(running) == 0 {
			r.charge(span, nil, event.Leaf{Kind: event.Driver}, float64(end-times[i]), 0)
		}
	}
}
