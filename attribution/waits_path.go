package attribution

import "gpublame/attribution/event"

// blamePath charges a wait to the chain of work that ends in its target.
func (b *waitBlamer) blamePath(part waitSpan, waited *wait) {
	cursor, target, via := part.end, waited.target, waited.via()
	// back moves the cursor to a time, and returns how much of the wait it passed.
	back := func(time int64) int64 {
		passed := cursor - min(max(time, part.start), cursor)
		cursor -= passed
		return passed
	}
	switch tail := &waited.tail; {
	case tail.leaf == event.NoLeaf || target.isUntimed():
		b.chargeSite(part.site, event.Driver, back(target.end))
	case tail.leaf == event.PoolTrim || target.work == nil:
		b.chargeSite(part.site, tail.leaf, back(target.end))
	default:
		b.chargeWork(part.site, b.books.ledger.row(tail.on(target.work.origin.Key)), Directly, back(target.end))
	}
	for w := target.work; cursor > part.start; {
		pred, origin := b.predecessor(w), w.origin
		if w.start-pred.end > lateStart && w.timed && !w.pred.isUntimed() && cursor > pred.end {
			if late := b.registry.delayOf(w, pred.end); late.leaf != event.NoLeaf {
				b.chargeWork(part.site, origin, via, back(w.start))
				b.chargeWork(part.site, b.books.ledger.row(late.on(origin.Key)), via, back(late.start))
			}
		} else if origin.Leaf.Kind == event.HostFunction {
			ran := w.thread.process.hostRuns.byHostFunction(span{max(pred.end, part.start), cursor})
			origin = b.books.ledger.row(ran.on(origin.Key))
		}
		if pred.work != nil {
			b.chargeWork(part.site, origin, via, back(pred.end))
			if w = pred.work; pred.implicit && via == Directly {
				via = ViaDefaultStream
			}
			continue
		}
		if !w.timed {
			b.chargeWork(part.site, origin, via, back(part.start))
			return
		}
		b.chargeWork(part.site, w.origin, via, back(w.start))
		if rest := back(part.start); w.forgotten || w.orphan {
			b.chargeSite(part.site, event.Unknown, rest)
		} else {
			b.chargeWork(part.site, b.books.ledger.withLeaf(w.origin, event.LaunchLatency), via, rest)
		}
	}
}

// predecessor returns the work whose end let w start, if any did.
func (b *waitBlamer) predecessor(w *work) link {
	if !w.timed {
		return w.pred
	}
	pred := w.pred
	if pred.work != nil && pred.work.start > w.start {
		pred = link{} // the times contradict the order, and could lead in a circle
	}
	if !w.rivalKnown {
		w.rival, w.rivalKnown = b.rivalOf(w, pred.end), true
	}
	if w.rival != nil {
		return w.rival.link()
	}
	return pred
}

// rivalOf returns the work that ended just before w started, if w was late. Its
// dependences had ended by ready.
func (b *waitBlamer) rivalOf(w *work, ready int64) *work {
	from, matches := w.start-justBefore, w.startedAfter
	// Of work whose launch was not seen, nothing says that it was on time.
	if !w.orphan {
		handedOver := w.handedOver()
		if kind := w.origin.Leaf.Work; w.start < w.returned && (kind == event.CopyHtoD || kind == event.CopyDtoH) {
			// The call may have been staging the copy, so only a user of the same
			// copy engine is suspect.
			handedOver = w.launched
			matches = func(other *work) bool { return w.startedAfter(other) && other.origin.Leaf.Work == kind }
		}
		if ready = max(ready, handedOver); w.start-ready <= lateStart {
			return nil
		}
		from = max(from, ready)
	}
	if rival := b.registry.lastEnded(w.origin.Device, from, w.start+drainOverlap, matches); rival != nil || w.orphan {
		return rival
	}
	// A large kernel frees room well before its last block ends.
	return b.registry.lastEnded(w.origin.Device, w.start+drainOverlap, w.start+(w.start-ready)/drainShare, func(other *work) bool {
		return other.start <= ready+lateStart && matches(other)
	})
}

// chargeWork books time under the waiting stack, and again under the launch.
func (b *waitBlamer) chargeWork(site, origin *row, via Via, time int64) {
	if time == 0 {
		return
	}
	if origin.site != site || origin.waited.Via != via {
		waited, caused := site.Key, origin.Key
		waited.Leaf, waited.Device, waited.Stream = origin.Leaf, origin.Device, origin.Stream
		if origin.Meanwhile != 0 {
			waited.Meanwhile = origin.Meanwhile
		}
		caused.Reason, caused.Waiter = site.Reason, site.Stack
		waited.Via, caused.Via = via, via
		origin.site, origin.waited, origin.caused = site, b.charged.row(waited), b.charged.row(caused)
	}
	origin.waited.Wait += time
	origin.caused.WaitCause += time
}

// chargeSite books time that no launch is to blame for.
func (b *waitBlamer) chargeSite(site *row, kind event.LeafKind, time int64) {
	if time != 0 {
		r := b.charged.withLeaf(site, kind)
		r.Wait += time
		r.WaitCause += time
	}
}
