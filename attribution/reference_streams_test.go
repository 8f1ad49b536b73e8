package attribution_test

import (
	"cmp"
	"maps"
	"slices"

	. "gpublame/attribution"
	"gpublame/attribution/event"
)

// This file is the reference's model of what depends on what.

func (r *reference) process(id event.ProcessID) *refProcess {
	if r.processes[id] == nil {
		r.processes[id] = &refProcess{
			contexts: map[uint64]*refContext{}, streams: map[uint64]*refStream{}, events: map[uint64]refEvent{}, graphs: map[uint64]*refCapture{},
			atReturn: map[int64][]func(){}, outlasted: map[event.ThreadID]bool{},
		}
	}
	return r.processes[id]
}

func (p *refProcess) context(handle uint64) *refContext {
	if p.contexts[handle] == nil {
		c := &refContext{perThread: map[event.ThreadID]*refStream{}}
		c.legacy, p.contexts[handle] = c.newStream(1, false), c
	}
	return p.contexts[handle]
}

func (c *refContext) newStream(label StreamLabel, blocking bool) *refStream {
	s := &refStream{context: c, label: label, blocking: blocking}
	c.streams = append(c.streams, s)
	return s
}

func (p *refProcess) createStream(handle uint64, c *refContext, blocking bool) {
	delete(p.streams, handle)
	label := StreamLabel(3)
	for slices.ContainsFunc(slices.Collect(maps.Values(p.streams)), func(s *refStream) bool { return s.label == label }) {
		label++
	}
	p.streams[handle] = c.newStream(label, blocking)
}

func (p *refProcess) stream(call *event.Call) *refStream {
	switch c := p.context(call.Context); call.Stream {
	case 0, event.LegacyStream:
		return c.legacy
	case event.PerThreadStream:
		if c.perThread[call.Thread] == nil {
			c.perThread[call.Thread] = c.newStream(2, true)
		}
		return c.perThread[call.Thread]
	default:
		if p.streams[call.Stream] == nil {
			p.createStream(call.Stream, c, false)
		}
		return p.streams[call.Stream]
	}
}

func (c *refContext) everything() set {
	all := union(c.unseen.holds)
	for _, s := range c.streams {
		maps.Copy(all, s.holds)
	}
	return all
}

// synced is what a sync on the stream is certain to wait for.
func (s *refStream) synced() set {
	all := union(s.holds, s.context.barrier)
	for _, other := range s.context.streams {
		if s == s.context.legacy && other.blocking {
			maps.Copy(all, other.holds)
		}
	}
	return all
}

// ahead is what the stream's next operation waits for.
func (s *refStream) ahead() set {
	if s.blocking {
		return union(s.synced(), s.context.legacy.holds)
	}
	return s.synced()
}

func isOneOf(op event.Op, ops ...event.Op) bool { return slices.Contains(ops, op) }
func makesWork(op event.Op) bool {
	return isOneOf(op, event.OpKernel, event.OpGraphLaunch, event.OpCopy, event.OpCopyAsync, event.OpMemset)
}
func submits(op event.Op) bool {
	return makesWork(op) || isOneOf(op, event.OpHostFunction, event.OpStreamOperation, event.OpEventRecord, event.OpEventWait)
}

func (r *reference) apply(w *refWait) {
	p := r.process(w.process)
	for _, returned := range slices.Sorted(maps.Keys(p.atReturn)) {
		if returned <= w.Start {
			for _, do := range p.atReturn[returned] {
				do()
			}
			delete(p.atReturn, returned)
		}
	}
	w.context = p.context(w.Context)
	w.context.device = w.Device
	r.resume(p, w)
	switch {
	case submits(w.Op) || isOneOf(w.Op, event.OpStreamSync, event.OpStreamPoll, event.OpCaptureBegin, event.OpCaptureEnd):
		w.stream = p.stream(w.Call)
		w.context, w.position = w.stream.context, w.stream.calls
	case isOneOf(w.Op, event.OpContextSync, event.OpContextDestroy) && w.Handle != 0:
		w.context = p.context(w.Handle)
	}
	w.site = Key{Stack: w.Stack, Group: r.thread(w.Thread).Group, Device: w.context.device}
	p.hadNote = p.hadNote || w.queueFull
	w.hadNote, w.launchesBlock = p.hadNote, p.outlasted[w.Thread]
	r.lookAhead(p, w)
	if w.Status == event.Succeeded || len(w.records) > 0 || w.Op == event.OpCaptureEnd {
		r.takeEffect(p, w)
	}
	r.noteReturn(p, w)
}

// resume puts unknown work ahead of all else in a context that was not watched.
func (r *reference) resume(p *refProcess, w *refWait) {
	if _, resumes := r.coverage(w.process, w.End); resumes > p.resumes {
		p.resumes, p.events = resumes, map[uint64]refEvent{}
	}
	if c := w.context; c.resumes < p.resumes {
		unseen := &step{
			start: w.Start, end: w.Start, overBy: never, process: w.process, stream: &c.unseen,
			key: Key{Device: c.device, Leaf: event.Leaf{Kind: event.Unknown}},
		}
		c.resumes, c.barrier, c.unseen.holds = p.resumes, union(c.barrier, set{unseen: true}), union(c.unseen.holds, set{unseen: true})
		r.steps = append(r.steps, unseen)
	}
}

func (r *reference) takeEffect(p *refProcess, w *refWait) {
	s, cudaEvent := w.stream, p.events[w.Handle]
	if isOneOf(w.Op, event.OpAlloc, event.OpRelease) && w.Stream > event.LegacyStream {
		s = p.stream(w.Call)
	}
	capturing := s != nil && s.capture != nil && !s.capture.ended
	atReturn := func(do func()) { p.atReturn[w.End] = append(p.atReturn[w.End], do) }
	switch w.Op {
	case event.OpKernel, event.OpGraphLaunch, event.OpCopy, event.OpCopyAsync, event.OpMemset, event.OpHostFunction, event.OpStreamOperation, event.OpAlloc, event.OpRelease:
		if capturing && len(w.records) == 0 {
			s.capture.calls = append(s.capture.calls, w.Call)
		} else if submits(w.Op) {
			r.submit(p, w)
		}
	case event.OpEventRecord:
		if capturing {
			p.events[w.Handle] = refEvent{context: s.context, capture: s.capture}
		} else {
			s.holds = s.ahead()
			p.events[w.Handle] = refEvent{context: s.context, holds: s.holds}
		}
	case event.OpEventWait:
		switch {
		case cudaEvent.context == nil || capturing:
		case cudaEvent.capture != nil && !cudaEvent.capture.ended:
			s.capture = cudaEvent.capture
		default:
			s.holds = union(s.ahead(), cudaEvent.holds)
		}
	case event.OpContextEventRecord:
		p.events[w.Handle] = refEvent{context: p.context(w.Other), holds: p.context(w.Other).everything()}
	case event.OpContextEventWait:
		if cudaEvent.context != nil {
			p.context(w.Other).barrier = union(p.context(w.Other).barrier, cudaEvent.holds)
		}
	case event.OpEventDestroy:
		delete(p.events, w.Handle)
	case event.OpStreamCreate:
		atReturn(func() { p.createStream(w.Other, p.context(w.Context), w.Flags&event.NonBlockingStream == 0) })
	case event.OpStreamDestroy:
		delete(p.streams, w.Stream)
	case event.OpCaptureBegin:
		if !capturing {
			s.capture = &refCapture{}
		}
	case event.OpCaptureEnd:
		if capturing {
			captured := s.capture
			captured.ended = true
			atReturn(func() { p.graphs[w.Other] = captured })
		}
	case event.OpGraphCopy:
		source := p.graphs[w.Handle]
		atReturn(func() { p.graphs[w.Other] = source })
	case event.OpGraphDestroy:
		delete(p.graphs, w.Handle)
	case event.OpContextDestroy:
		p.destroyContext(w)
	}
}

func (p *refProcess) destroyContext(w *refWait) {
	c := w.context
	for _, other := range p.contexts {
		if w.Handle == 0 && (other.device != c.device && other.device != 0 || c.everything().lastTimed().at > w.End+50*us) {
			return
		}
	}
	markOver(c.everything(), w.End, nil)
	maps.DeleteFunc(p.contexts, func(_ uint64, other *refContext) bool { return other == c })
	maps.DeleteFunc(p.streams, func(_ uint64, s *refStream) bool { return s.context == c })
	maps.DeleteFunc(p.events, func(_ uint64, e refEvent) bool { return e.context == c })
}

func (r *reference) book(record event.Work, launch Key, inside bool) *step {
	launch.Device, launch.Leaf = record.Device, event.Leaf{Kind: event.GPUWork, Work: record.Kind, Kernel: record.Kernel}
	if inside {
		r.add(launch, launchesOf, 1)
		r.add(launch, gpuTimeOf, record.End-record.Start)
		if record.Kind == event.KernelWork {
			r.summary.Kernels++
		} else if record.Kind != event.MemsetWork {
			r.add(launch, copiedOf, int64(record.Bytes))
		}
	}
	if record.End == 0 {
		return nil
	}
	s := &step{start: record.Start, end: record.End, timed: true, record: record, process: record.Process, key: launch}
	r.steps = append(r.steps, s)
	return s
}

func (r *reference) submit(p *refProcess, w *refWait) {
	s, inside := w.stream, r.isOpen(w.Start)
	launch := Key{Stack: w.Stack, Group: w.site.Group, Stream: s.label}
	var timed []*step
	for _, record := range w.records {
		key := launch
		if graph := p.graphs[w.Handle]; w.Op == event.OpGraphLaunch && graph != nil {
			key.Captured = graph.stacksOf(w.records)[record.Node]
		}
		// A kernel that starts beside the one before it in its stream is a dependent launch.
		if before := s.holds.lastTimed(); w.Op == event.OpKernel && before.step != nil && before.stream == s &&
			before.key.Leaf.Work == event.KernelWork && record.Start < before.at-2*us && before.at < record.End {
			record.Start = before.at
		}
		if made := r.book(record, key, inside); made != nil {
			timed = append(timed, made)
		}
	}
	if len(timed) > 0 {
		r.enqueue(w, timed...)
		findDependence(timed)
		if isOneOf(w.Op, event.OpKernel, event.OpGraphLaunch) {
			p.outlasted[w.Thread] = !slices.ContainsFunc(timed, func(made *step) bool { return made.end > w.End+10*us })
		}
	}
	if len(timed) > 0 && len(timed) == len(w.records) {
		return
	}

	coverage, _ := r.coverage(w.process, w.End)
	launch.Device, launch.Leaf = s.context.device, leafWithoutTimes(w, coverage)
	if launch.Leaf.Kind == event.NoLeaf {
		return
	}
	if inside && makesWork(w.Op) && len(w.records) == 0 {
		if r.add(launch, launchesOf, 1); launch.Leaf.Kind == event.Unknown {
			r.lost = append(r.lost, w)
		}
	}
	if inside && launch.Leaf.Kind == event.Unknown {
		r.summary.UntimedLaunches++
	}
	untimed := &step{start: w.Start, end: w.Start, overBy: never, process: w.process, key: launch}
	r.enqueue(w, untimed)
	if last := untimed.after.lastTimed(); last.at > w.Start {
		untimed.pred = last
	}
	r.steps, s.untimed, w.own = append(r.steps, untimed), append(s.untimed, untimed), ending{untimed, w.End}
}

// stacksOf goes by the nodes' indexes if all kernels agree with that, and else by their order.
func (c *refCapture) stacksOf(records []event.Work) map[uint32]event.StackID {
	byIndex, byOrder, left := map[uint32]event.StackID{}, map[uint32]event.StackID{}, c.calls
	for _, record := range slices.SortedFunc(slices.Values(records), func(a, b event.Work) int { return cmp.Compare(a.Node, b.Node) }) {
		if int(record.Node) <= len(c.calls) && c.calls[record.Node-1].Kernel == record.Kernel {
			byIndex[record.Node] = c.calls[record.Node-1].Stack
		}
		if i := slices.IndexFunc(left, func(call *event.Call) bool { return call.Kernel == record.Kernel }); i >= 0 {
			byOrder[record.Node], left = left[i].Stack, left[i+1:]
		}
	}
	if len(byIndex) == len(records) {
		return byIndex
	}
	return byOrder
}

func (r *reference) enqueue(w *refWait, steps ...*step) {
	s := w.stream
	ahead := s.ahead()
	s.holds, s.calls = union(ahead), s.calls+1
	for _, added := range steps {
		added.call, added.stream, added.position, added.after = w.Call, s, s.calls, ahead
		s.holds[added] = true
	}
	w.own = lastOf(steps, func(*step) bool { return true })
}

// findDependence gives the timed work of one call what each piece waited for.
func findDependence(pieces []*step) {
	call, after, first := pieces[0].call, pieces[0].after, int64(never)
	for _, piece := range pieces {
		first = min(first, piece.start)
	}
	submitted := call.End
	if first < call.End || call.End-call.Start >= 50*us {
		submitted = call.Start
	}
	var entry ending
	if timed, untimed := after.lastTimed(), after.lastUntimed(call.Start, first); untimed.at > max(timed.at, submitted)+25*us {
		entry = untimed
	} else if timed.at > submitted {
		entry = timed
	}
	markOver(after, first, call)
	for _, piece := range pieces {
		piece.pred = lastOf(pieces, func(other *step) bool {
			return other.start < piece.start && other.end <= piece.start+2*us && inOrder(other, piece) < 0
		})
		if piece.pred.step == nil {
			piece.pred = entry
		}
	}
}

func leafWithoutTimes(w *refWait, coverage event.Coverage) event.Leaf {
	switch {
	case w.Op == event.OpHostFunction:
		return event.Leaf{Kind: event.HostFunction}
	case w.Op == event.OpStreamOperation:
		return event.Leaf{Kind: event.StreamOperation}
	case len(w.records) > 0 || coverage == event.PartialTiming || coverage == event.FullTiming && w.Op == event.OpKernel:
		return event.Leaf{Kind: event.Unknown}
	case coverage == event.FullTiming:
		return event.Leaf{}
	case w.Op == event.OpGraphLaunch:
		return event.Leaf{Kind: event.GraphWork}
	case w.Op == event.OpKernel:
		return event.Leaf{Kind: event.After, Kernel: w.Kernel}
	case w.Op == event.OpMemset:
		return event.Leaf{Kind: event.After, Work: event.MemsetWork}
	}
	directions := map[[2]bool]event.WorkKind{{false, false}: event.CopyDtoD, {true, false}: event.CopyHtoD, {false, true}: event.CopyDtoH, {true, true}: event.CopyHtoH}
	return event.Leaf{Kind: event.After, Work: directions[[2]bool{w.From != event.DeviceMemory, w.To != event.DeviceMemory}]}
}
