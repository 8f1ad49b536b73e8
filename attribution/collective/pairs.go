package collective

import (
	"cmp"
	"slices"
)

// This file pairs sends with receives. The stages of a pipeline, and its copies, run so much in step
// that many pairs end at about the same time. But only true peers do so every time.

const (
	// How closely peers end is found among so many scales, each four times the one before.
	scales, finestScale = 7, 4000
	// A site's peers are found from so many of its entries.
	mostSampled = 128
	// A site may serve two peers in turn, so each has a little less than half of its entries.
	leastShare = 0.35
	// More than two ranks are in one exchange only if they nearly always end together.
	nearlyAlways = 0.85
)

// closeness is how many of a site's entries have one of another member within each scale.
type closeness [scales]int

type peers struct {
	sampled int
	close   map[int32]*closeness
	share   map[int32]float64 // of those that are taken for peers
	scale   int64
}

// pairUp matches the entries of a pool afresh, now that they are on one clock.
func (j *Job) pairUp(p pool) [][]part {
	var all []part
	for _, met := range p {
		all = append(all, met.parts...)
	}
	slices.SortFunc(all, func(a, b part) int {
		return cmp.Or(cmp.Compare(a.end, b.end), cmp.Compare(a.Member, b.Member), cmp.Compare(a.Entry, b.Entry))
	})
	peersOf := j.findPeers(all)

	type link struct {
		a, b     int32
		distance int64
		isAlways bool
	}
	var links []link
	for a := range all {
		for b := a + 1; b < min(len(all), a+2*mostNeighbours); b++ {
			distance := all[b].end - all[a].end
			if distance > peersOf[a].scale*4 {
				break
			}
			forth := peersOf[a].share[all[b].Member]
			if forth == 0 {
				continue
			}
			if back := peersOf[b].share[all[a].Member]; back > 0 && distance <= j.Entry(all[b].Ref).Length()+together+j.Entry(all[a].Ref).Length()/looseShare {
				links = append(links, link{int32(a), int32(b), distance, min(forth, back) >= nearlyAlways})
			}
		}
	}
	slices.SortStableFunc(links, func(a, b link) int { return cmp.Compare(a.distance, b.distance) })

	groupOf := make([]*[]int32, len(all))
	group := func(i int32) *[]int32 { return cmp.Or(groupOf[i], &[]int32{i}) }
	for _, l := range links {
		if isTaken := groupOf[l.a] != nil || groupOf[l.b] != nil; isTaken && (!l.isAlways || groupOf[l.a] == groupOf[l.b]) {
			continue
		}
		into, from := group(l.a), group(l.b)
		hasMember := func(i int32) bool {
			return slices.ContainsFunc(*into, func(other int32) bool { return all[other].Member == all[i].Member })
		}
		if !slices.ContainsFunc(*from, hasMember) {
			*into = append(*into, *from...)
			for _, i := range *into {
				groupOf[i] = into
			}
		}
	}
	var meetings [][]part
	for i, g := range groupOf {
		if g != nil && (*g)[0] == int32(i) {
			var parts []part
			for _, n := range *g {
				parts = append(parts, all[n])
			}
			meetings = append(meetings, parts)
		}
	}
	return meetings
}

// findPeers returns those of each entry's site.
func (j *Job) findPeers(all []part) []*peers {
	sites, peersOf := map[site]*peers{}, make([]*peers, len(all))
	for i, p := range all {
		at := j.siteOf(p.Ref)
		if sites[at] == nil {
			sites[at] = &peers{close: map[int32]*closeness{}, share: map[int32]float64{}}
		}
		peersOf[i] = sites[at]
	}
	// The latest entries before a log ends are those that all members have. Later ones serve only sites that lack such.
	common, nearest := commonEnd(all), map[int32]int64{}
	for n := range all {
		i, most := common-1-n, mostSampled
		if i < 0 {
			i, most = n, leastRuns
		}
		of := peersOf[i]
		if of.sampled >= most {
			continue
		}
		clear(nearest)
		for _, other := range all[max(0, i-2*mostNeighbours):min(len(all), i+2*mostNeighbours)] {
			distance := abs(other.end - all[i].end)
			if known, isKnown := nearest[other.Member]; other.Member != all[i].Member && (!isKnown || distance < known) {
				nearest[other.Member] = distance
			}
		}
		of.sampled++
		for member, distance := range nearest {
			for scale := scales - 1; scale >= 0 && distance <= finestScale<<(2*scale); scale-- {
				if of.close[member] == nil {
					of.close[member] = new(closeness)
				}
				of.close[member][scale]++
			}
		}
	}
	for _, of := range sites {
		of.choose()
	}
	return peersOf
}

// commonEnd returns how many entries end before the last of any member does, and at least half of them.
func commonEnd(all []part) (common int) {
	isSeen := map[int32]bool{}
	for i := len(all) - 1; i >= len(all)/2; i-- {
		if !isSeen[all[i].Member] {
			isSeen[all[i].Member], common = true, i+1
		}
	}
	return common
}

// choose takes the finest scale at which some member is a peer, and all that are about as close.
func (p *peers) choose() {
	defer func() { p.close = nil }()
	for scale := range scales {
		best := 0
		for _, c := range p.close {
			best = max(best, c[scale])
		}
		if float64(best) < leastShare*float64(p.sampled) {
			continue
		}
		// Peers can differ in how closely they end, so those of the next scale count if they stand out there.
		next := min(scale+1, scales-1)
		var often int
		for _, c := range p.close {
			if float64(c[next]) >= leastShare*float64(p.sampled) {
				often++
			}
		}
		for member, c := range p.close {
			share := float64(c[next]) / float64(p.sampled)
			if 2*c[scale] >= best || share >= nearlyAlways || share >= leastShare && often <= 2 {
				p.share[member] = share
			}
		}
		p.scale = finestScale << (2 * next)
		return
	}
}
