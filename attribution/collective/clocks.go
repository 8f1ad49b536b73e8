package collective

import (
	"cmp"
	"slices"
	"sort"
)

// This file finds what to add to a member's times to put them on the job's clock. All ranks
// leave a collective together, so the right offset is one that makes many ends meet.

const (
	mostProbes, probesOfSite = 128, 32
	sameEpoch                = 1_000_000
	// Votes are cast by so many entries, each for the meetings nearest to where it is expected.
	voters, mostVotes, mostPeaks = 32, 1024, 8
	// Two clocks drift apart by at most one part in this many.
	drift = 10_000
	// Drift is measured anew after so many entries, or nanoseconds.
	stretchEntries, stretchTime = 64, 5e8
)

// clock is the offsets at some times, in order. Between them it changes steadily.
type clock []reading

type reading struct{ time, offset int64 }

func (c clock) at(time int64) int64 {
	i := sort.Search(len(c), func(i int) bool { return c[i].time >= time })
	if i == 0 || i == len(c) {
		return c[min(i, len(c)-1)].offset
	}
	from, to := c[i-1], c[i]
	return from.offset + int64(float64(to.offset-from.offset)*float64(time-from.time)/float64(to.time-from.time))
}

func (m *matcher) clockOf(member int32, joiners []joiner) clock {
	if member == 0 {
		return clock{{}}
	}
	of := m.Members[member]
	byWall := m.Offsets[member-1] + of.Epoch - m.Members[member-1].Epoch
	if of.IsAligned {
		byWall = 0
	}
	probes := probesOf(joiners, byWall)
	for i, earlier := range slices.Backward(m.Members[:member]) {
		if of.Clock != 0 && of.Clock == earlier.Clock || of.SharesHost(earlier.Log) && (len(probes) == 0 || fit(probes, m.Offsets[i]) > 0) {
			return m.clocks[i]
		}
	}
	if of.IsAligned {
		return followDrift(joiners, probes, 0)
	}
	// Where ends do not meet, an offset at which some do can put the others out of order.
	inOrder := overlapping(probes, byWall)
	allows := func(offset int64) bool { return inOrder == 0 || overlapping(probes, offset) >= inOrder }
	best := byWall
	if tighter := byWall + tightestLate(probes, byWall); allows(tighter) {
		best = tighter
	}
	itsFit := fit(probes, best)
	if itsFit < goodFit && (itsFit < looseFit/2 || probes[0].slack == together) {
		byNumber, margin := sameNumbers(probes, byWall), betterFit
		// Stages are so alike that any offset fits somewhat, and their numbers say nothing.
		if slices.ContainsFunc(probes, func(e joiner) bool { return e.kernel == pairwisePool }) {
			margin = 1.02
		}
		for _, guess := range append(byNumber, peaks(probes, append(byNumber, byWall)[0], byWall)...) {
			guess += tightestLate(probes, guess)
			if f := fit(probes, guess); f > itsFit*margin && itsFit < goodFit && allows(guess) {
				best, itsFit = guess, f
			}
		}
	}
	return followDrift(joiners, probes, best)
}

// probesOf returns the latest entries of each site, however rare. Drift would blur those of a longer time.
// It passes over those that are expected after the other members' logs end, unless that leaves too few.
func probesOf(all []joiner, expected int64) (some []joiner) {
	common := len(all)
	for ; common > 0; common-- {
		if e := &all[common-1]; len(e.pool) > 0 && e.Start+expected <= e.pool[len(e.pool)-1].end {
			break
		}
	}
	if common > leastRuns {
		all = all[:common]
	}
	seen := map[uint16]int{}
	for _, e := range slices.Backward(all) {
		if len(e.pool) > 0 && seen[e.Activity] < probesOfSite && (len(some) < mostProbes || seen[e.Activity] < leastRuns && len(some) < 2*mostProbes) {
			some, seen[e.Activity] = append(some, e), seen[e.Activity]+1
		}
	}
	return some
}

func sortByDistance(offsets []int64, from int64) []int64 {
	slices.SortStableFunc(offsets, func(a, b int64) int { return cmp.Compare(abs(a-from), abs(b-from)) })
	return offsets
}

// sameNumbers guesses that the ranks have launched the same collectives. Steps are so
// alike that ends may also meet a step further on.
func sameNumbers(probes []joiner, expected int64) (offsets []int64) {
	tried := map[uint16]bool{}
	for _, e := range probes {
		if tried[e.Activity] || len(tried) == mostPeaks {
			continue
		}
		tried[e.Activity] = true
		var same []int64
		for _, met := range e.pool {
			if met.number == e.Number {
				same = append(same, met.end-e.End)
			}
		}
		offsets = append(offsets, sortByDistance(same, expected)[:min(len(same), 2*mostPeaks)]...)
	}
	return sortByDistance(offsets, expected)
}

// peaks returns the offsets that most pairs of an entry and a meeting agree on, the
// nearest to the expected one first.
func peaks(probes []joiner, around, expected int64) (offsets []int64) {
	var votes []int64
	for i := range min(voters, len(probes)) {
		e := &probes[i*(len(probes)-1)/max(min(voters, len(probes))-1, 1)]
		from := max(0, e.pool.before(e.End+around)-mostVotes/2)
		for _, met := range e.pool[from:min(from+mostVotes, len(e.pool))] {
			votes = append(votes, met.end-e.End)
		}
	}
	slices.Sort(votes)
	type peak struct{ offset, votes int64 }
	for _, width := range []int64{2 * sharp, 2 * together} {
		var all []peak
		for from, to := 0, 0; from < len(votes); from++ {
			for to < len(votes) && votes[to]-votes[from] <= width {
				to++
			}
			if next, last := (peak{votes[(from+to)/2], int64(to - from)}), len(all)-1; last < 0 || next.offset-all[last].offset > 2*width {
				all = append(all, next)
			} else if next.votes > all[last].votes {
				all[last] = next
			}
		}
		all = slices.DeleteFunc(all, func(p peak) bool { return p.votes < leastRuns })
		slices.SortStableFunc(all, func(a, b peak) int {
			return cmp.Or(cmp.Compare(b.votes, a.votes), cmp.Compare(abs(a.offset-expected), abs(b.offset-expected)))
		})
		for _, p := range all[:min(len(all), mostPeaks)] {
			offsets = append(offsets, p.offset)
		}
	}
	return sortByDistance(offsets, expected)
}

// followDrift goes back in time from the offset of the latest entries. It goes by the kernel that
// fits best there, since the others may meet another communicator now and then.
func followDrift(joiners, probes []joiner, offset int64) (c clock) {
	_, kernel := bestFit(probes, offset)
	anchors := slices.DeleteFunc(slices.Clone(joiners), func(e joiner) bool { return e.kernel != kernel || len(e.pool) == 0 })
	if len(anchors) == 0 {
		return clock{{offset: offset}}
	}
	// The offset was measured over many entries.
	measuredAt := 2*anchors[len(anchors)-1].End - anchors[max(0, len(anchors)-probesOfSite)].End
	for to := len(anchors); to > 0; {
		from := to - 1
		for from > max(0, to-stretchEntries) && (to-from <= leastRuns || anchors[to-1].End-anchors[from-1].End < stretchTime) {
			from--
		}
		stretch, most := anchors[from:to], sharp+(measuredAt-anchors[from].End)/drift
		for i := range stretch {
			stretch[i].slack += most
		}
		if shift := tightestLate(stretch, offset); shift != 0 && abs(shift) <= most {
			offset, measuredAt = offset+shift, anchors[to-1].End
			c = append(c, reading{stretch[len(stretch)/2].End, offset})
		}
		to = from
	}
	if slices.Reverse(c); c == nil {
		return clock{{offset: offset}}
	}
	return c
}
