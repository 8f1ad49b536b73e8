package depgraph

import "slices"

// Site names a stack that waits.
type Site uint32

// Removal describes a wait that a change could remove.
type Removal struct {
	Site       Site
	Thread     uint32
	Start, End int64
	Saves      int64 // what its thread gains without it
	Account    Account
}

// Account is where gain is added up. No two of a site have the same owner and label.
type Account struct {
	Sum          *int64
	Owner, Label uint32 // gain that moves to another site stays with its owner if it can
}

type wait struct {
	id ID
	Removal
	siteIndex int // of its site, among those of its segment
}

// Wait is the moment at which a call that may have waited returns.
type Wait struct {
	ID, Entered ID
	ordinal     int
}

// AddWait appends a moment that follows its thread's, until Set says more.
func (g *Graph) AddWait(entered ID) Wait {
	id := g.Add(Cause{From: entered}, Cause{From: entered})
	g.waits = append(g.waits, wait{id: id})
	return Wait{id, entered, g.droppedWaits + len(g.waits) - 1}
}

// MakeRemovable offers a wait for removal, which leaves only its first cause.
func (g *Graph) MakeRemovable(w Wait, removal Removal) {
	if w.ID > g.dropped {
		removal.Saves = min(removal.Saves, maxSlack)
		g.waits[w.ordinal-g.droppedWaits].Removal = removal
	}
}

type segment struct {
	first    ID
	moments  []moment
	waits    []wait
	ends     []Event
	meetings []ID
	time     int64
	digest   *Digest
}

// indexSites keeps only the removable waits, and lists their sites.
func (s *segment) indexSites() (sites []Site) {
	s.waits = slices.DeleteFunc(s.waits, func(w wait) bool { return w.Account.Sum == nil })
	indexes := map[Site]int{}
	for i := range s.waits {
		w := &s.waits[i]
		index, seen := indexes[w.Site]
		if !seen {
			index, indexes[w.Site], sites = len(sites), len(sites), append(sites, w.Site)
		}
		w.siteIndex = index
	}
	return sites
}
