package attribution

import "sort"

// submit puts a call's work on its stream, and returns the piece that ends last.
func (e *Engine) submit(t *thread, call *Call, s *stream, records *work) *work {
	var captured *capture
	if call.Op == OpGraphLaunch {
		captured = t.process.graphs[call.Handle]
	}
	origin := Key{Stack: call.Stack, Group: t.Group, Stream: s.label}
	outside := !e.window.holds(call.Start)
	timed, anyUntimed := e.nodes[:0], false
	for w := records; w != nil; w = w.unlist() {
		w.thread, w.stream, w.outside = t, s, outside
		if w.timed {
			timed = append(timed, keyed{w.end, w})
		} else {
			anyUntimed = true
			origin.Captured = captured.stackOf(w)
			e.book(w, origin)
		}
	}

	var last *work
	if len(timed) > 0 {
		sortUnlessSorted(timed, compareSiblings)
		for _, node := range timed {
			origin.Captured = captured.stackOf(node.work)
			e.book(node.work, origin)
		}
		e.link(call, s, timed)
		last = timed[len(timed)-1].work
		s.extend(frontier{last: last})
	}
	clear(timed)
	e.nodes = timed

	if records == nil || anyUntimed {
		if leaf, expected := untimedLeaf(call, t.process.coverageAt(call.End), anyUntimed); expected {
			origin.Captured, origin.Device, origin.Leaf = 0, s.context.device, leaf
			last = e.submitUntimed(t, call, s, e.ledger.row(origin))
			if last.outside = outside; !outside && records == nil && call.Op.makesWork() {
				last.origin.Launches++
			}
			if !outside && leaf.Kind == Unknown {
				e.counts.UntimedLaunches++
			}
		}
	}
	return last
}

// book counts a GPU record at its launch, and shows it to its device.
func (e *Engine) book(w *work, origin Key) {
	origin.Device, origin.Leaf = w.device, w.leaf
	w.origin = e.ledger.row(origin)
	if w.timed {
		e.sequence++
		w.sequence = e.sequence
		e.device(w.device).add(w)
	}
	if w.outside {
		return
	}
	w.origin.Launches++
	if w.timed {
		w.origin.GPUTime += w.end - w.start
	}
	if w.leaf.Work >= CopyHtoD {
		w.origin.Copied += int64(w.bytes)
	}
	if w.leaf.Work == KernelWork {
		e.counts.Kernels++
	}
	if w.thread == nil {
		e.counts.UnmatchedWork++
	}
}

// assumeUnseenWork makes a context's next work wait for whatever was launched
// while its process was not being recorded.
func (e *Engine) assumeUnseenWork(p *process, call *Call) {
	for len(p.resumes) > 0 && p.resumes[0] <= call.End {
		p.resumed, p.resumes = p.resumes[0], p.resumes[1:]
	}
	c := p.context(0, call)
	if c.resumed == p.resumed {
		return
	}
	c.resumed = p.resumed
	e.sequence++
	unseen := &work{start: p.resumed, end: p.resumed, leaf: Leaf{Kind: Unknown}, device: c.device, process: p, sequence: e.sequence, outside: true}
	unseen.origin = e.ledger.row(Key{Device: c.device, Leaf: unseen.leaf})
	c.floor.add(unseen)
	c.all.add(unseen)
}

// link gives each piece of a call's work its predecessor. The pieces come in the
// order of their ends.
func (e *Engine) link(call *Call, s *stream, pieces []keyed) {
	first := pieces[0].work.start
	for _, piece := range pieces {
		first = min(first, piece.work.start)
	}
	submitted := call.End
	if first < call.End {
		submitted = call.Start
	}
	ahead := s.ahead()
	ahead.settle(first, first-max(ahead.end(), min(call.End, first)) > lateStart)
	s.endDoubt(first)
	var entry *work
	if ahead.last != nil && ahead.last.end > submitted {
		entry = ahead.last
	}
	for i, piece := range pieces {
		w := piece.work
		w.submitted, w.handedOver, w.pred = submitted, min(call.End, w.start), entry
		if earlier := pieceBefore(w, pieces[:i]); earlier != nil {
			w.pred = earlier
		}
	}
}

// pieceBefore returns the piece that ended last before w started.
func pieceBefore(w *work, earlier []keyed) *work {
	i := len(earlier)
	if i > 0 && earlier[i-1].time > w.start+nodeOverlap {
		i = sort.Search(i, func(j int) bool { return earlier[j].time > w.start+nodeOverlap })
	}
	for ; i > 0; i-- {
		if earlier[i-1].work.start < w.start {
			return earlier[i-1].work
		}
	}
	return nil
}

// untimedLeaf names work that has no times, and says whether there is any.
func untimedLeaf(call *Call, coverage Coverage, hasRecord bool) (Leaf, bool) {
	switch {
	case call.Op == OpHostFunction:
		return Leaf{Kind: HostFunction}, true
	case call.Op == OpStreamOperation:
		return Leaf{Kind: StreamOperation}, true
	case coverage != NoTiming || hasRecord:
		// An empty copy or graph has no record either.
		return Leaf{Kind: Unknown}, hasRecord || coverage == PartialTiming || call.Op == OpKernel
	case call.Op == OpGraphLaunch:
		return Leaf{Kind: GraphWork}, true
	case call.Op == OpKernel:
		return Leaf{Kind: After, Work: KernelWork, Kernel: call.Kernel}, true
	case call.Op == OpMemset:
		return Leaf{Kind: After, Work: MemsetWork}, true
	}
	return Leaf{Kind: After, Work: copyKind(call)}, true
}

func copyKind(call *Call) WorkKind {
	switch fromHost, toHost := call.From != DeviceMemory, call.To != DeviceMemory; {
	case fromHost && toHost:
		return CopyHtoH
	case fromHost:
		return CopyHtoD
	case toHost:
		return CopyDtoH
	}
	return CopyDtoD
}

func (e *Engine) submitUntimed(t *thread, call *Call, s *stream, origin *row) *work {
	ahead := s.ahead()
	ready := max(ahead.end(), call.Start)
	e.sequence++
	w := &work{
		start: ready, end: ready, submitted: call.Start, handedOver: min(call.End, ready),
		origin: origin, leaf: origin.Leaf, device: origin.Device,
		thread: t, stream: s, process: t.process, sequence: e.sequence,
	}
	if ahead.last != nil && ahead.last.timed && ahead.last.end > call.Start {
		w.pred = ahead.last
	}
	s.extend(frontier{open: w})
	if call.Op.makesWork() && s.doubt == nil {
		s.doubt = &doubt{end: forever}
		s.context.doubtful = append(s.context.doubtful, s)
		e.device(w.device).addDoubt(w, s.doubt)
	}
	return w
}
