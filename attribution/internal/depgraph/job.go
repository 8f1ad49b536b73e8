package depgraph

import "slices"

// A collective ends on every rank when the last has come. So the ends of one collective in several
// graphs all save the same time: the least of what each would save alone, plus how long it waited.

// Attendee is a graph's part in a collective.
type Attendee struct {
	Graph, Meeting int   // the graph's index, and what its Meet returned
	Waited         int64 // for the last to come
}

// Meet lets a Job tie the latest moment to moments of other graphs. It returns a number, from 0.
func (g *Graph) Meet() int {
	g.meetings, g.met = append(g.meetings, g.Last()), g.met+1
	return g.met - 1
}

// Meetings is how often Meet was called in the segments of some digests.
func Meetings(digests []*Digest) (n int) {
	for _, d := range digests {
		n += len(d.leaves)
	}
	return n
}

// Job is the digests of several graphs as one.
type Job struct {
	whole Digest
	ends  [][]end // by graph
}

// NewJob takes the digests of each graph in their order, and the attendees of each collective. It empties the digests.
func NewJob(graphs [][]*Digest, collectives [][]Attendee) *Job {
	size := 1
	for _, digests := range graphs {
		for _, d := range digests {
			size += len(d.joins)
		}
	}
	for _, attendees := range collectives {
		size += 1 + len(attendees)/(mostTerms-1)
	}
	j := &Job{whole: Digest{joins: append(make([]formula, 0, size), only(0))}}
	sites, leaves := map[Site]int32{}, make([][]int32, len(graphs))
	for i, digests := range graphs {
		leaves[i] = j.addGraph(digests, sites)
	}
	var tied []int32
	for _, attendees := range collectives {
		var all formula
		for _, a := range attendees {
			if all.terms == mostTerms {
				all = j.whole.addJoin(all)
			}
			// A graph arrives at the join before the one at which it leaves.
			arrival := only(leaves[a.Graph][a.Meeting] - 1)
			if waited := min(a.Waited, maxSlack); all.terms == 0 {
				all.follow(&arrival, waited)
			} else {
				all.include(&arrival, waited)
			}
		}
		all = j.whole.addJoin(all)
		for _, a := range attendees {
			leave := leaves[a.Graph][a.Meeting]
			j.whole.joins[leave], tied = all, append(tied, leave)
		}
	}
	j.reorder(j.causesFirst(tied))
	return j
}

// addGraph returns the joins at which the graph leaves its collectives.
func (j *Job) addGraph(digests []*Digest, sites map[Site]int32) (leaves []int32) {
	whole, firsts := &j.whole, make([]int32, len(digests))
	var ends []end
	for i, d := range digests {
		first := int32(len(whole.joins))
		firsts[i] = first
		for _, f := range d.joins {
			whole.joins = append(whole.joins, f.movedBy(first))
		}
		whole.joins[first], d.joins = only(0), nil
		for _, g := range d.given {
			whole.joins[first+g.join] = g.movedBy(firsts[i-int(g.back)])
		}
		for _, r := range d.removed {
			site := d.sites[r.site]
			if _, isKnown := sites[site]; !isKnown {
				sites[site], whole.sites = int32(len(whole.sites)), append(whole.sites, site)
			}
			whole.removed = append(whole.removed, removable{first + r.join, sites[site], r.saves})
		}
		for _, last := range d.ends {
			ends = append(ends, end{last.time, last.movedBy(first)})
		}
		for _, leave := range d.leaves {
			leaves = append(leaves, first+leave)
		}
	}
	j.ends = append(j.ends, ends)
	return leaves
}

func (f formula) movedBy(joins int32) formula {
	for i := range f.join {
		f.join[i] += joins
	}
	return f
}

// causesFirst returns the joins in an order in which they can be replayed. Collectives that were
// matched wrongly can form a circle; then the earliest lets an attendee leave without the others.
func (j *Job) causesFirst(tied []int32) (order []int32) {
	joins := j.whole.joins
	lacks, from := make([]int8, len(joins)), make([]int32, len(joins)+1)
	eachCause := func(visit func(join, cause int32)) {
		for i := 1; i < len(joins); i++ {
			for _, cause := range joins[i].join[:joins[i].terms] {
				visit(int32(i), cause)
			}
		}
	}
	eachCause(func(join, cause int32) { lacks[join], from[cause] = lacks[join]+1, from[cause]+1 })
	for i := range joins {
		from[i+1] += from[i]
	}
	effects := make([]int32, from[len(joins)])
	eachCause(func(join, cause int32) {
		from[cause]--
		effects[from[cause]] = join
	})

	order = append(make([]int32, 0, len(joins)), 0)
	for next := 0; next < len(joins); next++ {
		if next == len(order) {
			for lacks[tied[0]] <= 0 {
				tied = tied[1:]
			}
			leave := tied[slices.IndexFunc(tied, func(leave int32) bool { return lacks[leave] > 0 && lacks[leave-1] <= 0 })]
			joins[leave], lacks[leave], order = only(leave-1), 0, append(order, leave)
		}
		for _, effect := range effects[from[order[next]]:from[order[next]+1]] {
			if lacks[effect]--; lacks[effect] == 0 {
				order = append(order, effect)
			}
		}
	}
	return order
}

func (j *Job) reorder(order []int32) {
	place := make([]int32, len(order))
	for i, join := range order {
		place[join] = int32(i)
	}
	move := func(f *formula) {
		for i := range f.join {
			f.join[i] = place[f.join[i]]
		}
	}
	joins := j.whole.joins
	for i := range joins {
		move(&joins[i])
	}
	for _, ends := range j.ends {
		for i := range ends {
			move(&ends[i].formula)
		}
	}
	for i := range j.whole.removed {
		j.whole.removed[i].join = place[j.whole.removed[i].join]
	}
	slices.SortFunc(j.whole.removed, func(a, b removable) int { return int(a.join - b.join) })
	// There can be too many for a copy.
	for i := range joins {
		for to := place[i]; int(to) != i; to = place[i] {
			joins[i], joins[to], place[i], place[to] = joins[to], joins[i], place[to], to
		}
	}
}

// Ends returns when each graph ended, and by graph and set when it would without that set of sites.
func (j *Job) Ends(removals []func(Site) bool) (recorded []int64, predicted [][]int64) {
	recorded, predicted = make([]int64, len(j.ends)), make([][]int64, len(j.ends))
	saved, removed := make([]int64, len(j.whole.joins)), make([]bool, len(j.whole.sites))
	for _, isRemoved := range removals {
		for i, site := range j.whole.sites {
			removed[i] = isRemoved(site)
		}
		j.whole.run(saved, removed)
		for graph, ends := range j.ends {
			var end int64
			recorded[graph], end = (&Digest{ends: ends}).end(saved)
			predicted[graph] = append(predicted[graph], end)
		}
	}
	return recorded, predicted
}
