package attribution

import "cmp"

// runningSample is a sample of a thread that may have held another up.
type runningSample struct {
	thread   *thread
	stack    StackID
	working  bool // running, outside any wait
	holdsGIL bool
}

// countSamples books as host time the samples that fell in no wait.
func (e *Engine) countSamples() {
	e.samples.sort(func(a, b Sample) int { return cmp.Compare(a.Stack, b.Stack) })
	due := e.samples.before(e.sampledUntil)
	for _, next := range due {
		sample := &next.item
		if sample.Weight <= 0 || !e.window.holds(sample.Time) {
			continue
		}
		t := e.thread(sample.Thread)
		waiting := t.isWaitingAt(sample.Time)
		if !waiting {
			e.ledger.row(Key{Stack: sample.Stack, Group: t.Group, State: sample.State}).HostTime += sample.Weight
			t.samples = appendInOrder(t.samples, next)
		}
		if working := !waiting && sample.State == Running; working || sample.HoldsGIL {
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

// suspicion ranks a thread as the one that holds a blocked thread up.
type suspicion uint8

const (
	notSuspect   suspicion = iota
	otherUser              // in another process that uses CUDA, such as another rank
	helper                 // in the same process or in a worker, and not using CUDA
	siblingUser            // in the same process, and using CUDA
	holderOfLock           // holds the GIL that the blocked thread wants
)

func (s *runningSample) suspicion(t *thread, blocked *Sample) suspicion {
	other := s.thread
	switch sibling := other.process == t.process; {
	case other == t:
		return notSuspect
	case sibling && blocked.OnGIL && s.holdsGIL:
		return holderOfLock
	case !s.working:
		return notSuspect
	case sibling && other.firstCall <= blocked.Time:
		return siblingUser
	case sibling || other.process.firstCall > blocked.Time:
		return helper
	}
	return otherUser
}

// likelyCauses returns what the threads most likely to hold up a blocked one
// were running at the time, one sample each. The result lasts until the next call.
func (e *Engine) likelyCauses(t *thread, blocked *Sample) []entry[runningSample] {
	if !blocked.OnPeer && !blocked.OnGIL {
		return nil
	}
	at := before(e.running, blocked.Time)
	near := e.running[max(0, at-maxCandidates):min(len(e.running), at+maxCandidates)]
	near = near[before(near, blocked.Time-sampleReach):before(near, blocked.Time+sampleReach)]

	causes, best := e.causes[:0], otherUser
	for _, candidate := range near {
		rank := candidate.item.suspicion(t, blocked)
		if rank < best {
			continue
		}
		if rank > best {
			best, causes = rank, causes[:0]
		}
		other := candidate.item.thread
		if i := other.causeIndex; i >= len(causes) || causes[i].item.thread != other {
			other.causeIndex, causes = len(causes), append(causes, candidate)
		} else if earlier := causes[i].time; candidate.time > earlier && candidate.time-blocked.Time < blocked.Time-earlier {
			causes[i] = candidate
		}
	}
	e.causes = causes
	return causes
}
