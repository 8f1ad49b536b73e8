package attribution

import "gpublame/attribution/event"

// This file recognises a full queue where no work has times. One slow launch proves
// nothing, since a thread can lose its processor in any call, so it takes samples.

// stall is a thread's recent slow launches behind a deep queue.
type stall struct {
	since, slow    int64 // when the first began, and their time
	held, runnable int64 // the weights of their samples
	handovers      uint64
}

// noteSubmitter returns whether the call is a kernel's first launch, which may load it.
func (p *process) noteSubmitter(t *thread, call *event.Call) (isFirst bool) {
	if p.submitter != t.ID {
		p.submitter, p.handovers = t.ID, p.handovers+1
	}
	if call.Op != event.OpKernel || call.Kernel == 0 {
		return false
	}
	launched := event.Slot(&p.launched, call.Kernel)
	isFirst, *launched = !*launched, true
	return isFirst
}

// isDeep says whether enough of the stream's work may be pending to fill its queue.
func (s *stream) isDeep(now int64) bool {
	return s.ordinal >= deepQueue && s.overBy(s.ordinal-deepQueue+1) > now
}

// extendStall adds a slow launch to its thread's stall, and makes it a wait if the
// thread has been held in those for long, while it had a processor or wanted none.
func (b *waitBlamer) extendStall(w *wait) {
	s := &w.thread.stall
	// Threads that launch side by side are slowed by each other.
	if s.handovers != w.handovers || s.slow < (w.start-s.since)/stallShare-b.samples.period {
		*s = stall{since: w.start, handovers: w.handovers}
	}
	if s.slow > second {
		*s = stall{w.start - (w.start-s.since)/2, s.slow / 2, s.held / 2, s.runnable / 2, s.handovers}
	}
	var runnable int64
	for _, next := range b.samples.pending.entries[before(b.samples.pending.entries, w.start):] {
		sample := &next.item
		if sample.Time > w.end {
			break
		}
		if sample.Thread == w.thread.ID && sample.State == event.Runnable {
			runnable = addCapped(runnable, max(0, sample.Weight))
		} else if sample.Thread == w.thread.ID {
			s.held = addCapped(s.held, max(0, sample.Weight))
		}
	}
	length := w.end - w.start
	s.slow, s.runnable = s.slow+length, addCapped(s.runnable, runnable)
	// One sample can fall anywhere, so it takes more than that.
	if min(s.slow, s.held) >= b.samples.period*3/2 && s.held >= s.slow/2 && s.runnable <= s.slow/4 && runnable <= length/2 {
		w.blocked, w.target, w.site.Reason = true, w.behind, event.QueueFull
	}
}
