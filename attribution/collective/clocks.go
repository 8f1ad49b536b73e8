package collective

import (
	"cmp"
	"maps"
	"slices"
	"sort"
)

// This file finds what to add to a member's times to put them on the job's clock. All ranks
// leave a collective together, so the right offset is one that makes many ends meet.

const (
	mostProbes, probesOfSite = 128, 32
	sameEpoch                = 1_000_000
	// Ends this close are half as convincing as equal ones.
	sharp = 3000
	// A fit is from 0 to 2. A guess that is less likely beforehand must fit this many times as well.
	looseFit, goodFit, betterFit = 0.1, 1.2, 1.3
	// Votes are cast by so many entries, each for the meetings nearest to where it is expected.
	voters, mostVotes, mostPeaks = 32, 1024, 8
	// Two clocks drift apart by at most one part in this many.
	drift = 10_000
	// Drift is measured anew after so many entries, or nanoseconds.
	stretchEntries, stretchTime = 64, 2e9
)

// clock is the offsets of some stretches of time, by their ends.
type clock []stretch

type stretch struct{ until, offset int64 }

func (c clock) at(time int64) int64 {
	return c[sort.Search(len(c)-1, func(i int) bool { return c[i].until >= time })].offset
}

func (m *matcher) clockOf(member int32, joiners []joiner) clock {
	if member == 0 {
		return clock{{}}
	}
	of := m.Members[member]
	probes := probesOf(joiners)
	for i, earlier := range slices.Backward(m.Members[:member]) {
		// The processes of one host have one clock, and their epochs differ only by how they were read.
		isSameHost := of.Epoch != 0 && abs(of.Epoch-earlier.Epoch) < sameEpoch
		if of.Clock != 0 && of.Clock == earlier.Clock || isSameHost && (len(probes) == 0 || fit(probes, m.Offsets[i]) > 0) {
			return m.clocks[i]
		}
	}
	if of.IsAligned {
		return followDrift(joiners, 0)
	}
	byWall := m.Offsets[member-1] + of.Epoch - m.Members[member-1].Epoch
	best := byWall + tightestLate(probes, byWall)
	bestFit := fit(probes, best)
	if bestFit < goodFit && (bestFit < looseFit/2 || probes[0].slack == together) {
		byNumber, margin := sameNumbers(probes, byWall), betterFit
		// Stages are so alike that any offset fits somewhat, and their numbers say nothing.
		if slices.ContainsFunc(probes, func(e joiner) bool { return e.kernel == pairwisePool }) {
			margin = 1.02
		}
		for _, guess := range append(byNumber, peaks(probes, append(byNumber, byWall)[0], byWall)...) {
			guess += tightestLate(probes, guess)
			if f := fit(probes, guess); f > bestFit*margin && bestFit < goodFit {
				best, bestFit = guess, f
			}
		}
	}
	return followDrift(joiners, best)
}

// probesOf returns the latest entries of each site, however rare. Drift would blur those of a longer time.
func probesOf(all []joiner) (some []joiner) {
	seen := map[uint16]int{}
	for _, e := range slices.Backward(all) {
		if len(e.pool) > 0 && seen[e.Activity] < probesOfSite && (len(some) < mostProbes || seen[e.Activity] < leastRuns && len(some) < 2*mostProbes) {
			some, seen[e.Activity] = append(some, e), seen[e.Activity]+1
		}
	}
	return some
}

// fit is that of all the entries, or of the site that fits best: the others may be in communicators
// of which no member has been added yet. Sends and receives count only if they meet one and the same rank.
func fit(probes []joiner, offset int64) (best float64) {
	// So many entries that fit nothing are added, since a few can fit by chance.
	const doubt = 2
	type key struct {
		site int32 // -1 for all
		peer int32
	}
	sums, counts := map[key]float64{}, map[int32]float64{}
	add := func(site uint16, peer int32, late int64) {
		f := looseFit + (2-looseFit)/(1+float64(abs(late))/sharp)
		sums[key{int32(site), peer}] += f
		sums[key{-1, peer}] += f
	}
	for i := range probes {
		e := &probes[i]
		counts[int32(e.Activity)]++
		if met, late := e.partner(offset); met != nil && e.kernel != pairwisePool {
			add(e.Activity, -1, late)
		} else if met != nil {
			for _, p := range met.parts[max(0, len(met.parts)-mostNeighbours):] {
				add(e.Activity, p.Member, p.end-e.End-offset)
			}
		}
	}
	counts[-1] = float64(len(probes) - doubt)
	for at, sum := range sums {
		best = max(best, sum/(counts[at.site]+2*doubt))
	}
	return best
}

// tightestLate returns how much later their partners end, going by the site and the entries that agree
// best. The others may have only a rank that runs in step with theirs. It is 0 if none agree.
func tightestLate(probes []joiner, offset int64) (late int64) {
	sites := map[uint16][]int64{}
	for i := range probes {
		if met, late := probes[i].partner(offset); met != nil {
			sites[probes[i].Activity] = append(sites[probes[i].Activity], late)
		}
	}
	tightest := float64(2 * together)
	for _, site := range slices.Sorted(maps.Keys(sites)) {
		all := sites[site]
		slices.Sort(all)
		// Of a stage's sends and receives, half are with each neighbour.
		n := max(len(all)*2/5, 2)
		for i := 0; i+n < len(all); i++ {
			if width := float64(all[i+n] - all[i]); width < tightest {
				tightest, late = width, all[i+n/2]
			}
		}
	}
	return late
}

func median(all []int64) int64 {
	if slices.Sort(all); len(all) == 0 {
		return 0
	}
	return all[len(all)/2]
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

// followDrift goes back in time from the offset of the latest entries.
func followDrift(joiners []joiner, offset int64) (c clock) {
	if len(joiners) == 0 {
		return clock{{offset: offset}}
	}
	// The offset was measured over many entries.
	measuredAt := 2*joiners[len(joiners)-1].End - joiners[max(0, len(joiners)-mostProbes)].End
	for to := len(joiners); to > 0; {
		from := to - 1
		for from > max(0, to-stretchEntries) && (to-from < leastRuns || joiners[to-1].End-joiners[from-1].End < stretchTime) {
			from--
		}
		wide, most := slices.Clone(joiners[from:to]), (measuredAt-joiners[from].End)/drift
		for i := range wide {
			wide[i].slack += most
		}
		if shift := tightestLate(wide, offset); shift != 0 && abs(shift) <= most {
			offset, measuredAt = offset+shift, joiners[to-1].End
		}
		c, to = append(c, stretch{joiners[to-1].End, offset}), from
	}
	slices.Reverse(c)
	return c
}
