package attribution

import "gpublame/attribution/event"

// This file explains delays: work that starts, or a sync that returns, long after all the
// recorded work that it depends on has ended.

// hostRun is one run of a host function, which the driver made on a thread of its own.
type hostRun struct {
	start  int64
	thread *thread
	stack  event.StackID // the function, until a sample has told where in it
}

// hostRuns is a process's recent runs, by their ends.
type hostRuns struct {
	recent    []entry[hostRun]
	named     int
	sampledIn map[event.StackID]event.StackID // by function: its latest sample
}

func (m *streamModel) applyHostRun(t *thread, call *event.Call) {
	runs := &t.process.hostRuns
	runs.recent = appendInOrder(runs.recent, entry[hostRun]{call.Start, hostRun{call.Start - int64(min(call.Other, uint64(call.Start))), t, call.Stack}})
	m.noteSignal(call.Start)
}

// name gives each new run the stack of one of its samples. Few short runs have one, so
// the others take that of the run before.
func (r *hostRuns) name(pending []entry[event.Sample]) {
	for ; r.named < len(r.recent); r.named++ {
		end, run := r.recent[r.named].time, &r.recent[r.named].item
		var stacks []event.StackID
		for _, samples := range [][]entry[event.Sample]{run.thread.samples, pending} {
			for _, next := range samples[before(samples, run.start):before(samples, end)] {
				if next.item.Thread == run.thread.ID {
					stacks = append(stacks, next.item.Stack)
				}
			}
		}
		if len(stacks) > 0 {
			if r.sampledIn == nil {
				r.sampledIn = map[event.StackID]event.StackID{}
			}
			// The time of the end is as good as a random number.
			r.sampledIn[run.stack] = stacks[end/microsecond%int64(len(stacks))]
		}
		if sampled := r.sampledIn[run.stack]; sampled != 0 {
			run.stack = sampled
		}
	}
}

func (r *hostRuns) forgetBefore(time int64) {
	old := min(before(r.recent, time), r.named)
	r.recent, r.named = dropFirst(r.recent, old), r.named-old
}

// delay is a stretch of time and what took it. The zero value is one that needs no explaining.
type delay struct {
	span
	leaf     event.LeafKind
	stack    event.StackID // the host code that ran, if any
	hostTime int64         // for how long
}

// byHostFunction returns a delay with the host function that ran longest in it, if any did.
func (r *hostRuns) byHostFunction(during span) delay {
	found := delay{span: during, leaf: event.HostFunction}
	var longest int64
	for _, run := range r.recent[before(r.recent, during.start):] {
		if run.item.start >= during.end {
			break
		}
		shared := min(run.time, during.end) - max(run.item.start, during.start)
		if found.hostTime += shared; shared > longest {
			longest, found.stack = shared, run.item.stack
		}
	}
	return found
}

// explain returns what filled a delay that no call accounts for. Only a graph can hold a
// host function that no call queued.
func (r *hostRuns) explain(during span, inGraph bool) delay {
	length := during.end - during.start
	if inGraph && length > lateStart && len(r.recent) > 0 {
		if found := r.byHostFunction(during); found.stack != 0 && length-found.hostTime <= max(length/2, wakeUp) {
			return found
		}
	}
	if length > longestLatency {
		return delay{span: during, leaf: event.Unexplained}
	}
	return delay{}
}

// delayOf explains why timed work did not start when all that it followed had ended.
func (r *registry) delayOf(w *work, ready int64) delay {
	if w.start-ready <= lateStart || w.thread == nil {
		return delay{}
	}
	during, runs := span{max(ready, w.handedOver()), w.start}, &w.thread.process.hostRuns
	switch {
	case !w.pred.isUntimed():
		return runs.explain(during, w.node != 0)
	case w.pred.work.origin.Leaf.Kind == event.HostFunction:
		return runs.byHostFunction(during)
	}
	return delay{span: during, leaf: w.pred.work.origin.Leaf.Kind}
}

// tailOf explains why a sync returned long after its last timed work had ended.
func tailOf(w *wait) delay {
	if w.op != event.OpStreamSync && w.op != event.OpEventSync && w.op != event.OpContextSync || !w.completed {
		return delay{}
	}
	runs, last := &w.thread.process.hostRuns, w.target
	if last.isUntimed() {
		if last.work.origin.Leaf.Kind != event.HostFunction {
			return delay{}
		}
		return runs.byHostFunction(span{max(w.start, min(last.work.pred.end, last.end)), last.end})
	}
	during := span{max(w.start, last.end), w.end}
	found := runs.explain(during, last.work != nil && last.work.node != 0)
	if found.leaf != event.HostFunction && w.freesPool && during.end-during.start > shortestTrim {
		return delay{span: during, leaf: event.PoolTrim}
	}
	return found
}

// doubtDevice keeps an unexplained tail from counting as idle time: the device may have run
// work that kernels launched, or another program's. So it may have before the sync, unless
// that came very much later than the last work.
func (b *waitBlamer) doubtDevice(w *wait) {
	tail := w.tail.span
	if w.target.work == nil || tail.start-w.target.end > unseenWorkShare*(tail.end-tail.start) {
		return
	}
	d, origin := b.registry.device(w.site.Device), b.books.ledger.row(Key{Device: w.site.Device, Leaf: event.Leaf{Kind: event.Unexplained}})
	ended := &stream{progress: progress{marks: []mark{{1, tail.end}}}}
	d.upcoming.add(tail.start, &work{start: tail.start, launched: tail.start, origin: origin, stream: ended, ordinal: 1, orphan: true})
}

// writerOf names the host code that a stream's wait for a value was held up by: what the
// process ran at the time. Few short delays have a sample, so the others take the last one.
func (h *hostSamples) writerOf(p *process, during span, last *event.StackID) event.StackID {
	recent := h.running[before(h.running, during.start):before(h.running, during.end)]
	for i := range min(len(recent), maxCandidates) {
		if sample := &recent[(len(recent)/2+i)%len(recent)].item; sample.working && sample.thread.process == p {
			*last = sample.stack
			break
		}
	}
	return *last
}

// on gives a key the delay's leaf, below the host code that caused it.
func (d *delay) on(key Key) Key {
	if d.stack != 0 {
		key.Meanwhile, key.Captured = d.stack, 0
	}
	return key.withLeaf(d.leaf)
}
