package attribution

import (
	"cmp"
	"slices"
	"sort"
)

// countSamples books as host time the samples before a time that fell in no wait.
func (e *Engine) countSamples(until int64) {
	e.sampledUntil = max(e.sampledUntil, until)
	sortUnlessSorted(e.samples, compareSamples)
	n := samplesBefore(e.samples, e.sampledUntil)
	for _, sample := range e.samples[:n] {
		t := e.thread(sample.Thread)
		if i := t.firstWaitAfter(sample.Time); i < len(t.waited) && t.waited[i].start <= sample.Time ||
			sample.Weight <= 0 || !e.window.holds(sample.Time) {
			continue
		}
		e.ledger.row(Key{Stack: sample.Stack, Group: t.Group, State: sample.State}).HostTime += sample.Weight
		t.samples = insertSample(t.samples, sample)
		if sample.State == Running {
			e.running = insertSample(e.running, sample)
		}
	}
	e.samples = dropFirst(e.samples, n)
}

func compareSamples(a, b Sample) int {
	return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Thread, b.Thread), cmp.Compare(a.State, b.State), cmp.Compare(a.Stack, b.Stack))
}

// insertSample keeps the order even for a sample that came after its watermark.
func insertSample(samples []Sample, sample Sample) []Sample {
	if n := len(samples); n == 0 || samples[n-1].Time <= sample.Time {
		return append(samples, sample)
	}
	return slices.Insert(samples, samplesBefore(samples, sample.Time), sample)
}

func samplesBefore(samples []Sample, time int64) int {
	return sort.Search(len(samples), func(i int) bool { return samples[i].Time >= time })
}

// firstWaitAfter returns the index of the first wait that ended after a time.
func (t *thread) firstWaitAfter(time int64) int {
	return sort.Search(len(t.waited), func(i int) bool { return t.waited[i].end > time })
}

// likelyCauses returns what the threads most likely to hold up a blocked one
// were running at the time, one sample each.
func (e *Engine) likelyCauses(blocked Sample) []Sample {
	const (
		holderOfGIL = iota
		siblingUsingCUDA
		siblingOrWorker
		stranger
	)
	home := e.roster[blocked.Thread-1].Process
	var causes []Sample
	best := stranger
	for _, sample := range e.running[samplesBefore(e.running, blocked.Time-sampleReach):samplesBefore(e.running, blocked.Time+sampleReach)] {
		if sample.Thread == blocked.Thread {
			continue
		}
		rank := stranger
		if other := e.thread(sample.Thread); other.Process == home && blocked.OnGIL && sample.HoldsGIL {
			rank = holderOfGIL
		} else if other.Process == home && other.firstCall <= blocked.Time {
			rank = siblingUsingCUDA
		} else if other.Process == home || other.process.firstCall > blocked.Time {
			rank = siblingOrWorker
		}
		if rank < best {
			best, causes = rank, causes[:0]
		}
		if rank > best {
			continue
		}
		distance := func(s Sample) int64 { return max(s.Time-blocked.Time, blocked.Time-s.Time) }
		if i := slices.IndexFunc(causes, func(s Sample) bool { return s.Thread == sample.Thread }); i < 0 {
			causes = append(causes, sample)
		} else if distance(sample) < distance(causes[i]) {
			causes[i] = sample
		}
	}
	return causes
}

// forgetHostBefore drops the samples, waits and threads that no gap can need.
func (e *Engine) forgetHostBefore(time int64) {
	e.running = dropFirst(e.running, samplesBefore(e.running, time-sampleReach))
	e.threads = slices.DeleteFunc(e.threads, func(t *thread) bool {
		t.samples = dropFirst(t.samples, samplesBefore(t.samples, time))
		t.waited = dropFirst(t.waited, t.firstWaitAfter(time))
		if t.exit >= time-sampleReach || len(t.calls) > 0 {
			return false
		}
		e.settlePools(t)
		for _, d := range e.devices {
			delete(d.tallies, t)
		}
		e.byID[t.ID-1] = nil
		return true
	})
}
