package collective

import (
	"cmp"
	"maps"
	"math"
	"slices"
)

// This file judges an offset between two clocks by how well it makes the ends of collectives meet.

const (
	// Ends this close are half as convincing as equal ones.
	sharp = 3000
	// A fit is from 0 to 2. A guess that is less likely beforehand must fit this many times as well.
	looseFit, goodFit, betterFit = 0.1, 1.2, 1.3
)

// sighting is how much later an entry's partner ended.
type sighting struct{ time, late int64 }

func fit(probes []joiner, offset int64) float64 {
	best, _ := bestFit(probes, offset)
	return best
}

// bestFit is that of all the entries, or of the site that fits best: the others may be in communicators
// of which no member has been added yet. Sends and receives count only if they meet one and the same rank.
func bestFit(probes []joiner, offset int64) (best float64, kernel string) {
	// So many entries that fit nothing are added, since a few can fit by chance.
	const doubt = 2
	type key struct {
		site uint16
		peer int32 // -1 for a collective of more than two
	}
	type extent struct {
		count, newest, oldest int64
		kernel                string
	}
	seen, sites := map[key][]sighting{}, map[uint16]extent{}
	for i := range probes {
		e := &probes[i]
		site := sites[e.Activity]
		sites[e.Activity] = extent{site.count + 1, max(site.newest, e.End), e.End, e.kernel}
		if met, late := e.partner(offset); met != nil && e.kernel != pairwisePool {
			seen[key{e.Activity, -1}] = append(seen[key{e.Activity, -1}], sighting{e.End, late})
		} else if met != nil {
			for _, p := range met.parts[max(0, len(met.parts)-mostNeighbours):] {
				seen[key{e.Activity, p.Member}] = append(seen[key{e.Activity, p.Member}], sighting{e.End, p.end - e.End - offset})
			}
		}
	}
	spacing := func(site extent) float64 { return float64(site.newest-site.oldest+1) / float64(site.count) }
	var widest float64
	for _, site := range sites {
		widest = max(widest, spacing(site))
	}
	byPeer := map[int32]int64{} // in millionths, so that the order of adding leaves no trace
	for at, all := range seen {
		sum, site := sharpness(all), sites[at.site]
		// Frequent collectives are mostly those within a host, which only run in step with another host's.
		if at.peer < 0 && site.count >= leastRuns {
			sum *= max(math.Pow(spacing(site)/widest, 0.15), 0.5)
		}
		byPeer[at.peer] += int64(sum * 1e6)
		if f := sum / float64(site.count+2*doubt); f > best || f == best && site.kernel > kernel {
			best, kernel = f, site.kernel
		}
	}
	for _, sum := range byPeer {
		best = max(best, float64(sum)/1e6/float64(len(probes)+doubt))
	}
	return best, kernel
}

// sharpness sums how well each fits, with or without a steady drift. The latest comes first.
func sharpness(all []sighting) float64 {
	sumOf := func(distance func(sighting) int64) (sum float64) {
		for _, s := range all {
			sum += looseFit + (2-looseFit)/(1+float64(distance(s))/sharp)
		}
		return sum
	}
	steady := sumOf(func(s sighting) int64 { return abs(s.late) })
	if len(all) < 3*leastRuns {
		return steady
	}
	middleOf := func(some []sighting) sighting {
		return slices.SortedFunc(slices.Values(some), func(a, b sighting) int { return cmp.Compare(a.late, b.late) })[len(some)/2]
	}
	recent, early := middleOf(all[:len(all)/3]), middleOf(all[len(all)-len(all)/3:])
	slope := min(max(float64(recent.late-early.late)/float64(max(recent.time-early.time, 1)), -1.0/drift), 1.0/drift)
	if abs(recent.late) > (all[0].time-all[len(all)-1].time)/drift {
		return steady
	}
	return max(steady, sumOf(func(s sighting) int64 { return abs(s.late - recent.late - int64(slope*float64(s.time-recent.time))) }))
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
