package depgraph

import (
	"maps"
	"slices"
)

// Copy returns a graph that can be cut and replayed while this one goes on.
func (g *Graph) Copy() Graph {
	c := *g
	c.moments, c.waits, c.cuts, c.digester = slices.Clone(g.moments), slices.Clone(g.waits), slices.Clone(g.cuts), digester{}
	c.alone = alone{slices.Clone(g.costs), slices.Clone(g.late), maps.Clone(g.latest)}
	return c
}

// Copy returns gains that can be grouped while these go on. Both add to the same accounts.
func (g *Gains) Copy() Gains {
	c := Gains{sites: make(map[Site]*history, len(g.sites))}
	for site, h := range g.sites {
		c.sites[site] = &history{gain: h.gain, accounts: slices.Clone(h.accounts), ties: maps.Clone(h.ties)}
	}
	return c
}
