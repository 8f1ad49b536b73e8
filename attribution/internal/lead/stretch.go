package lead

import "slices"

// Site names a place that waits.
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
	place int // of its site, among those of its stretch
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

// Replayer is what a graph is replayed for: Gains or a Forecast.
type Replayer interface{ replay(*stretch) }

type stretch struct {
	first   ID
	moments []moment
	waits   []wait
	ends    []Event
	time    int64
}

// placeSites keeps only the removable waits, and lists their sites.
func (s *stretch) placeSites() (sites []Site) {
	s.waits = slices.DeleteFunc(s.waits, func(w wait) bool { return w.Account.Sum == nil })
	places := map[Site]int{}
	for i := range s.waits {
		w := &s.waits[i]
		place, seen := places[w.Site]
		if !seen {
			place, places[w.Site], sites = len(sites), len(sites), append(sites, w.Site)
		}
		w.place = place
	}
	return sites
}

// run works out every lead, without the waits whose places are marked. The list of
// leads starts with those of the moments in reach before the stretch.
func (s *stretch) run(leads []int64, removed []bool) {
	next := 0
	for i := range s.waits {
		if w := &s.waits[i]; removed[w.place] {
			at := int(w.id - s.first)
			propagate(s.moments[next:at], leads[next:])
			leads[reach+at], next = leads[reach+at-int(s.moments[at].back[0])]+w.Saves, at+1
		}
	}
	propagate(s.moments[next:], leads[next:])
}

func propagate(moments []moment, leads []int64) {
	for i := range moments {
		m, at := &moments[i], reach+i
		leads[at] = min(leads[at-int(m.back[0])]+m.slack[0], leads[at-int(m.back[1])]+m.slack[1])
	}
}

// end returns when the last of the stretch's tracks ended, and when it would.
func (s *stretch) end(leads []int64) (recorded, predicted int64) {
	for _, last := range s.ends {
		at := max(0, reach+int(last.ID)-int(s.first))
		recorded, predicted = max(recorded, last.Time), max(predicted, last.Time-leads[at])
	}
	return recorded, predicted
}
