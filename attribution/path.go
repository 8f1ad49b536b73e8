package attribution

// blamePath charges a wait to the chain of work that ends in target.
func (e *Engine) blamePath(span waitSpan, target *work) {
	cursor := span.end
	// back moves the cursor to a time, and returns how much of the wait it passed.
	back := func(time int64) int64 {
		passed := cursor - min(max(time, span.start), cursor)
		cursor -= passed
		return passed
	}
	if target == nil {
		e.chargeSite(span.site, Driver, back(span.start))
		return
	}
	if !target.isOpen() {
		e.chargeSite(span.site, Driver, back(target.end))
	}
	for w := target; cursor > span.start; {
		if pred := e.predecessor(w); pred != nil {
			e.chargeWork(span.site, w.origin, back(pred.end))
			w = pred
			continue
		}
		if w.timed {
			e.chargeWork(span.site, w.origin, back(w.start))
		}
		switch rest := back(span.start); {
		case rest == 0:
		case !w.timed:
			e.chargeWork(span.site, w.origin, rest)
		case w.forgotten || w.thread == nil:
			e.chargeSite(span.site, Unknown, rest)
		default:
			e.chargeWork(span.site, e.latencyOf(w), rest)
		}
	}
}

// predecessor returns the work whose end let w start, if any did.
func (e *Engine) predecessor(w *work) *work {
	pred, ready := w.pred, w.handedOver
	if pred != nil && pred.start > w.start {
		pred = nil // the times contradict the order, and could lead in a circle
	}
	if pred != nil {
		ready = max(ready, pred.end)
	}
	// Of work whose launch was not seen, nothing says that it was on time.
	if w.timed && (w.start-ready > lateStart || w.thread == nil) {
		from := w.start - justBefore
		if w.thread != nil {
			from = max(from, ready)
		}
		inTheWay := e.device(w.device).lastEnded(from, w.start+drainOverlap, func(other *work) bool { return other.start < w.start })
		if inTheWay != nil {
			return inTheWay
		}
	}
	return pred
}

// latencyOf returns the row for the time that w took to start.
func (e *Engine) latencyOf(w *work) *row {
	if w.origin.latency == nil {
		w.origin.latency = e.ledger.row(w.origin.withLeaf(LaunchLatency))
	}
	return w.origin.latency
}

// chargeWork books time under the waiting stack, and again under the launch.
func (e *Engine) chargeWork(site, origin *row, time int64) {
	if time == 0 {
		return
	}
	if origin.site != site {
		waited, caused := site.Key, origin.Key
		waited.Leaf, waited.Device, waited.Stream = origin.Leaf, origin.Device, origin.Stream
		caused.Reason = site.Reason
		origin.site, origin.waited, origin.caused = site, e.ledger.row(waited), e.ledger.row(caused)
	}
	origin.waited.Wait += time
	origin.caused.WaitCause += time
}

// chargeSite books time that no launch is to blame for.
func (e *Engine) chargeSite(site *row, kind LeafKind, time int64) {
	if time != 0 {
		r := e.ledger.row(site.withLeaf(kind))
		r.Wait += time
		r.WaitCause += time
	}
}
