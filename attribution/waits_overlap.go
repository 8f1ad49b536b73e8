package attribution

import (
	"math/bits"

	"gpublame/attribution/event"
)

// overlapIndex finds a process's work that ran in an interval. Work is kept by
// its end, in classes of like length, so that a search need not look further
// ahead than the class is long.
type overlapIndex []timeline[*work]

const classBits = 3

func (x *overlapIndex) add(w *work) {
	class := bits.Len64(uint64(w.end-w.start)) / classBits
	for len(*x) <= class {
		*x = append(*x, timeline[*work]{})
	}
	(*x)[class].add(w.end, w)
}

func (x overlapIndex) during(start, end int64) []*work {
	var found []*work
	for class := range x {
		byEnd := &x[class]
		byEnd.sort(compareWork)
		longest := int64(1) << min(classBits*(class+1)-1, 62)
		for _, candidate := range byEnd.entries[before(byEnd.entries, start+1):] {
			if candidate.time-end > longest {
				break
			}
			if w := candidate.item; w.start < end && w.start < w.end {
				found = append(found, w)
			}
		}
	}
	return found
}

// forgetBefore returns how much is left.
func (x overlapIndex) forgetBefore(time int64) (held int) {
	for class := range x {
		byEnd := &x[class]
		byEnd.sort(compareWork)
		byEnd.drop(len(byEnd.before(time)))
		held += len(byEnd.entries)
	}
	return held
}

// blameOverlap splits each moment of a wait equally among the process's work
// that was running then, whether the wait depended on it or not.
func (b *waitBlamer) blameOverlap(span waitSpan, p *process) {
	type change struct {
		index int
		delta int64
	}
	running := p.overlaps.during(span.start, span.end)
	var changes timeline[change]
	for i, w := range running {
		changes.add(max(w.start, span.start), change{i, 1})
		changes.add(min(w.end, span.end), change{i, -1})
	}
	changes.sort(func(change, change) int { return 0 })

	// Each piece of work earns what this grows by while it runs.
	var earned float64
	var covered, count, previous int64
	shares := make([]float64, len(running))
	for _, next := range changes.entries {
		if count > 0 {
			earned += float64(next.time-previous) / float64(count)
			covered += next.time - previous
		}
		shares[next.item.index] -= float64(next.item.delta) * earned
		previous, count = next.time, count+next.item.delta
	}

	var due float64
	var paid int64
	for i, w := range running {
		due += shares[i]
		upTo := min(max(int64(due+0.5), paid), covered)
		if i == len(running)-1 {
			upTo = covered
		}
		b.chargeWork(span.site, w.origin, Directly, upTo-paid)
		paid = upTo
	}
	b.chargeSite(span.site, event.Driver, span.end-span.start-covered)
}
