package attribution

import "gpublame/attribution/event"

// hostSamples books samples as host time, and keeps the recent ones to explain gaps by.
type hostSamples struct {
	registry *registry
	books    *books
	observer Observer
	logs     *collectiveLogs
	steps    *stepFinder

	period       int64
	countedUntil int64                  // waits and samples before it have been blamed
	pending      timeline[event.Sample] // not yet counted
	running      []entry[runningSample] // recent, in order
	causes       []entry[runningSample] // scratch space
}

// setPeriod rounds up, since a timer on CPU time fires only at a tick of the kernel.
func (h *hostSamples) setPeriod(period int64) {
	h.period = (min(period, second) + millisecond - 1) / millisecond * millisecond
}

// reach is how close to a moment a thread must have been sampled to count as running then.
func (h *hostSamples) reach() int64 { return h.period * 5 / 4 }

// runningSample is a sample of a thread that may have held another up.
type runningSample struct {
	thread   *thread
	stack    event.StackID
	working  bool // running, outside any wait
	holdsGIL bool
}

// count books as host time the samples that fell in no wait.
func (h *hostSamples) count() {
	due := h.pending.before(h.countedUntil)
	for _, next := range due {
		sample := &next.item
		if sample.Weight <= 0 && sample.Wakes == 0 {
			continue
		}
		t := h.registry.thread(sample.Thread)
		if sample.Weight <= 0 {
			h.steps.requests.addWakes(sample, h.steps.tracker.Trains())
			continue
		}
		waiting := t.isWaitingAt(sample.Time)
		if !h.books.window.holds(sample.Time) {
			if !waiting {
				h.steps.addSample(t, sample, h.reach(), false)
			}
			continue
		}
		if !waiting {
			key := Key{Stack: sample.Stack, Group: t.Group, State: sample.State}
			if h.observer != nil {
				h.observer.ObserveSample(*sample)
			}
			h.steps.addSample(t, sample, h.reach(), true)
			h.logs.addSample(t, sample)
			books, _ := h.books.at(sample.Time)
			books.row(key).HostTime += sample.Weight
			t.samples = appendInOrder(t.samples, next)
		}
		if working := !waiting && sample.State == event.Running; working || sample.HoldsGIL {
			h.running = appendInOrder(h.running, entry[runningSample]{sample.Time, runningSample{t, sample.Stack, working, sample.HoldsGIL}})
		}
	}
	h.pending.drop(len(due))
	h.steps.reach(h.countedUntil)
}

// appendInOrder leaves out a sample that came after its watermark.
func appendInOrder[T any](entries []entry[T], added entry[T]) []entry[T] {
	if n := len(entries); n > 0 && entries[n-1].time > added.time {
		return entries
	}
	return append(entries, added)
}
