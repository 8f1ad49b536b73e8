package attribution

import (
	"cmp"
	"slices"
)

// blameOverlap splits each moment of a wait equally among the process's work
// that was running then, whether the wait depended on it or not.
func (e *Engine) blameOverlap(span waitSpan, p *process) {
	type edge struct {
		time  int64
		index int
		opens bool
	}
	var running []*work
	var edges []edge
	for _, d := range e.devices {
		for _, candidate := range d.byEnd[d.endedBy(span.start):d.endedBy(span.end+d.longest)] {
			if w := candidate.work; w.process == p && w.start < span.end && w.start < w.end {
				edges = append(edges, edge{max(w.start, span.start), len(running), true}, edge{min(w.end, span.end), len(running), false})
				running = append(running, w)
			}
		}
	}
	slices.SortStableFunc(edges, func(a, b edge) int { return cmp.Compare(a.time, b.time) })

	// Each piece of work earns what this grows by while it runs.
	var earned float64
	var covered, count, previous int64
	shares := make([]float64, len(running))
	for _, next := range edges {
		if count > 0 {
			earned += float64(next.time-previous) / float64(count)
			covered += next.time - previous
		}
		previous = next.time
		if next.opens {
			shares[next.index] -= earned
			count++
		} else {
			shares[next.index] += earned
			count--
		}
	}

	var due float64
	var paid int64
	for i, w := range running {
		due += shares[i]
		upTo := min(max(int64(due+0.5), paid), covered)
		if i == len(running)-1 {
			upTo = covered
		}
		e.chargeWork(span.site, w.origin, upTo-paid)
		paid = upTo
	}
	e.chargeSite(span.site, Driver, span.end-span.start-covered)
}
