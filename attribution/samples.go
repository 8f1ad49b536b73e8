package attribution

import "gpublame/attribution/event"

// runningSample is a sample of a thread that may have held another up.
type runningSample struct {
	thread   *thread
	stack    event.StackID
	working  bool // running, outside any wait
	holdsGIL bool
}

// countSamples books as host time the samples that fell in no wait.
func (e *Engine) countSamples() {
	due := e.samples.before(e.sampledUntil)
	for _, next := range due {
		sample := &next.item
		if sample.Weight <= 0 || !e.window.holds(sample.Time) {
			continue
		}
		t := e.thread(sample.Thread)
		waiting := t.isWaitingAt(sample.Time)
		if !waiting {
			key := Key{Stack: sample.Stack, Group: t.Group, State: sample.State}
			if sample.Time < e.firstLaunch {
				key.Phase = OneOff
			}
			books, _ := e.booksAt(sample.Time)
			books.row(key).HostTime += sample.Weight
			t.samples = appendInOrder(t.samples, next)
		}
		if working := !waiting && sample.State == event.Running; working || sample.HoldsGIL {
			e.running = appendInOrder(e.running, entry[runningSample]{sample.Time, runningSample{t, sample.Stack, working, sample.HoldsGIL}})
		}
	}
	e.samples.drop(len(due))
}

// appendInOrder leaves out a sample that came after its watermark.
func appendInOrder[T any](entries []entry[T], added entry[T]) []entry[T] {
	if n := len(entries); n > 0 && entries[n-1].time > added.time {
		return entries
	}
	return append(entries, added)
}
