package attribution

import "slices"

// This file decides whether a call that is no sync point was a wait.

func hiddenReason(call *Call, found facts) Reason {
	switch {
	case found.queueFull:
		return QueueFull
	case found.moduleLoad || call.Op == OpModule:
		return ModuleLoad
	case call.Op == OpCopyAsync && call.From == PageableMemory:
		return PageableCopy
	case call.Op == OpRelease:
		return Free
	}
	return OtherReason
}

// findHolder looks for another thread's call that was in the driver first, and
// left it about when this slow one did.
func (p *process) findHolder(w *wait) {
	p.holders = slices.DeleteFunc(p.holders, func(holder *wait) bool { return holder.end <= w.start })
	if !w.certain && !w.queueFull {
		length := w.end - w.start
		for _, holder := range p.holders {
			if holder.thread != w.thread && holder.end >= w.start+length/2 && holder.end <= w.end+max(clockSlack, length/4) {
				w.holder = holder
				return
			}
		}
	}
	// A sync lets go of the driver while it waits.
	if w.op != OpStreamSync && w.op != OpEventSync && w.op != OpContextSync {
		p.holders = append(p.holders, w)
	}
}

func (e *Engine) hiddenTarget(w *wait) (target *work, blocked bool) {
	if w.queueFull {
		return e.madeRoom(w), true
	}
	if w.op == OpAlloc || w.op == OpStreamCreate || w.op == OpStreamDestroy {
		return nil, false
	}
	if w.status == Unfinished && w.wide.open != nil {
		return w.wide.open, true
	}
	// A call blocked if it outlasted all earlier work of its stream or context,
	// and spent most of its time before that ended. A plain submission has little
	// to do after that, and is often slow by chance, so it must return promptly.
	length := w.end - w.start
	from := w.start + length/2
	if w.op.submits() && w.site.Reason == OtherReason {
		from = max(w.start+2*slowCall, w.end-max(lateStart, length/10))
	}
	endedIn := func(x *work) bool { return x != nil && x.timed && x.end >= from && x.end <= w.end+drainOverlap }
	var earlier frontier
	for _, last := range []*work{w.narrow.last, w.wide.last} {
		if endedIn(last) {
			earlier.add(last)
		}
	}
	// With CUDA_LAUNCH_BLOCKING, a launch waits for its own kernel.
	if own := w.own; endedIn(own) && (earlier.last != nil && w.narrow.last == earlier.last || own.leaf.Work == KernelWork && own.end-own.start >= length/2) {
		return own, true
	}
	return earlier.last, earlier.last != nil
}

// madeRoom returns the work whose end let a launch into a full queue.
func (e *Engine) madeRoom(w *wait) *work {
	d := e.device(w.context.device)
	if last := d.lastEnded(w.start, w.end, func(other *work) bool { return other.stream == w.stream }); last != nil {
		return last
	}
	if w.narrow.open != nil {
		return w.narrow.open
	}
	return d.lastEnded(w.start, w.end, func(other *work) bool { return other.process == w.thread.process })
}
