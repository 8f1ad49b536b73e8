package lead

import (
	"cmp"
	"maps"
	"slices"
)

// A site joins another's group if that added one part in this many to its gain.
const lastingTie = 20

// history is a site over the whole run.
type history struct {
	gain     int64
	accounts accounts
	ties     map[Site]tie
}

// tie is what removing an earlier site as well has added to a site's gain.
type tie struct {
	gain     int64
	distance int
}

func (g *Gains) historyOf(site Site) *history {
	if g.sites == nil {
		g.sites = map[Site]*history{}
	}
	if g.sites[site] == nil {
		g.sites[site] = &history{ties: map[Site]tie{}}
	}
	return g.sites[site]
}

func (h *history) see(c *candidate) {
	for _, a := range c.accounts {
		h.accounts.add(a.Account, a.count)
	}
}

func (h *history) tie(earlier Site, gain int64, distance int) {
	h.ties[earlier] = tie{h.ties[earlier].gain + gain, max(h.ties[earlier].distance, distance)}
}

// Groups returns the sites that mask each other, each group in the order that it is
// reached, and moves its whole gain to its last member. It ends the use of g.
func (g *Gains) Groups() [][]Site {
	sites := slices.Sorted(maps.Keys(g.sites))
	groupOf := map[Site]*[]Site{}
	for _, site := range sites {
		groupOf[site] = &[]Site{site}
	}
	// A site comes at least this many waits before the last of its group.
	distance := map[Site]int{}
	for _, site := range sites {
		h := g.sites[site]
		for earlier, t := range h.ties {
			if t.gain <= h.gain/lastingTie {
				continue
			}
			distance[earlier] = max(distance[earlier], t.distance)
			if into, from := groupOf[site], groupOf[earlier]; into != from {
				for _, member := range *from {
					*into, groupOf[member] = append(*into, member), into
				}
				*from = nil
			}
		}
	}

	var groups [][]Site
	for _, site := range sites {
		if members := *groupOf[site]; len(members) > 1 {
			slices.SortFunc(members, func(a, b Site) int {
				return cmp.Or(cmp.Compare(distance[b], distance[a]), cmp.Compare(g.sites[a].gain, g.sites[b].gain), cmp.Compare(a, b))
			})
			g.moveToLast(members)
			groups, *groupOf[site] = append(groups, members), nil
		}
	}
	return groups
}

func (g *Gains) moveToLast(members []Site) {
	last := len(members) - 1
	targets := g.sites[members[last]].accounts
	slices.SortFunc(targets, func(a, b account) int {
		return cmp.Or(cmp.Compare(b.count, a.count), cmp.Compare(a.Owner, b.Owner), cmp.Compare(a.Label, b.Label))
	})
	for _, member := range members[:last] {
		for _, from := range g.sites[member].accounts {
			to := targets[max(0, slices.IndexFunc(targets, func(a account) bool { return a.Owner == from.Owner }))]
			*to.Sum, *from.Sum = *to.Sum+*from.Sum, 0
		}
	}
}
