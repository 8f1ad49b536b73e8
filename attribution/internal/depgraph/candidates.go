package depgraph

import (
	"cmp"
	"slices"
)

const (
	// Host work between two waits is not worth overlapping if both the first wait
	// and the work after the second are this many times as long.
	worthFactor = 4
	// One site masks another if it takes over the wait when that is removed: add a blocking
	// copy just after the example's sync, and removing either alone gains nothing. A site is
	// tried as a mask if it comes before the waits that make up 1/oftenEnough of the other's estimate.
	oftenEnough = 10
	// So many waits before one are looked at.
	maxChain = 256
)

// candidate is a site, as one segment shows it.
type candidate struct {
	site     Site
	index    int
	count    int64
	accounts accounts
	estimate int64 // a guess at its gain, which ranks it
	before   map[*candidate]*neighbour
	unit     *unit
}

// neighbour is a site that comes before another with little host work between.
type neighbour struct {
	estimate int64
	distance int // in waits
	counted  int // 1 + the last wait that it was counted for
}

type account struct {
	Account
	count int64
}

type accounts []account

func (as *accounts) add(to Account, count int64) {
	i := slices.IndexFunc(*as, func(a account) bool { return a.Sum == to.Sum })
	if i < 0 {
		i, *as = len(*as), append(*as, account{Account: to})
	}
	(*as)[i].count += count
}

// candidates returns the segment's sites, by index.
func (s *segment) candidates() []*candidate {
	var all []*candidate
	for i, site := range s.digest.sites {
		all = append(all, &candidate{site: site, index: i})
	}
	around := s.surroundings()
	for i := range s.waits {
		c, here := all[s.waits[i].siteIndex], around[i]
		c.count++
		c.accounts.add(s.waits[i].Account, 1)
		estimate := min(here.overlap, here.after)
		c.estimate += estimate
		for j, distance := here.previous, 1; j >= 0 && distance <= maxChain; j, distance = around[j].previous, distance+1 {
			if around[j].after >= min(around[j].overlap, here.after)/worthFactor {
				break
			}
			c.meet(all[s.waits[j].siteIndex], i, distance, estimate)
		}
	}
	return all
}

// surrounding is a rough view of one wait, which only suggests what to replay.
type surrounding struct {
	previous int   // its thread's wait before it, or -1
	after    int64 // the time until the next
	overlap  int64 // what the thread could overlap from here, if it never waited
}

func (s *segment) surroundings() []surrounding {
	around, latest := make([]surrounding, len(s.waits)), map[uint32]int{}
	for i := range s.waits {
		w := &s.waits[i]
		here := surrounding{latest[w.Thread] - 1, min(max(0, s.time-w.End), maxSlack), w.Saves}
		if j := here.previous; j >= 0 {
			around[j].after = min(max(0, w.Start-s.waits[j].End), maxSlack)
			here.overlap += max(0, around[j].overlap-around[j].after)
		}
		around[i], latest[w.Thread] = here, i+1
	}
	return around
}

func (c *candidate) meet(other *candidate, wait, distance int, estimate int64) {
	if other == c {
		return
	}
	if c.before == nil {
		c.before = map[*candidate]*neighbour{}
	}
	n := c.before[other]
	if n == nil {
		n = &neighbour{distance: distance}
		c.before[other] = n
	}
	if n.counted != wait+1 {
		*n = neighbour{n.estimate + estimate, min(n.distance, distance), wait + 1}
	}
}

// maskers returns the sites that may take over this one's wait, nearest first.
func (c *candidate) maskers() (found []*candidate) {
	for other, n := range c.before {
		if n.estimate > c.estimate/oftenEnough {
			found = append(found, other)
		}
	}
	slices.SortFunc(found, func(a, b *candidate) int {
		return cmp.Or(cmp.Compare(c.distanceOf(a), c.distanceOf(b)), cmp.Compare(a.index, b.index))
	})
	if i := slices.IndexFunc(found, c.followsLoopOf); i >= 0 {
		return found[:i]
	}
	return found
}

// followsLoopOf says whether the site only comes after a loop, and is no part of it: it
// is much the rarer, and either comes once or has little more to offer than the loop.
func (c *candidate) followsLoopOf(other *candidate) bool {
	return other.count >= 2*c.count && (c.count == 1 || other.estimate > c.estimate/2)
}

func (c *candidate) distanceOf(other *candidate) int {
	if n := c.before[other]; n != nil {
		return n.distance
	}
	return maxChain
}
