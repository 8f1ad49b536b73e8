package collect

import (
	"hash/maphash"
	"slices"
	"sync/atomic"
	"time"

	"gpublame/attribution/event"
	"gpublame/internal/capture/shared"
)

// This file bounds the distinct stacks and kernel names of a run. Past a limit a new one keeps
// its name only if it takes much time, or for a period (see loans.go). The rest share one, so totals stay exact.

const (
	// So many stacks of calls and blocked samples, and so many kernels, are named however rare.
	freeNames = 20_000
	// As many more can earn a name, by this share of the time of all that have had none.
	earnedNames, earningShare = 2048, 1024
	leastEarning              = int64(time.Millisecond)

	// So many sites are remembered for the whole run, and later ones for a chunk.
	lastingSites, passingInChunk = freeNames, 4096
	// passingSite marks the number of one of those, which counts within its chunk.
	passingSite event.StackID = 1 << 31

	rareCallers = "[rare callers]"
	rareKernels = "[rare kernels]"
)

// overflow is what becomes of the names past the limit. The namer writes it.
type overflow struct {
	foldedStacks, foldedKernels atomic.Int64 // events
	hasLent                     atomic.Bool

	stacks  lender[event.StackID, event.Stack]
	kernels lender[event.KernelID, event.Kernel]
}

// nameBudget decides which stacks, or which kernels, get names of their own.
type nameBudget struct {
	named int

	// The time of what has no name. What shares a counter only seems less rare than it is.
	seed  maphash.Seed
	times *[1 << 16]int64
	total int64
}

// grant adds the length of an event that has no name yet, and says whether it now gets one.
func (b *nameBudget) grant(key string, length int64) bool {
	if b.named < freeNames {
		b.named++
		return true
	}
	if b.times == nil {
		b.seed, b.times = maphash.MakeSeed(), new([1 << 16]int64)
	}
	length = min(max(length, int64(time.Microsecond)), int64(time.Hour))
	spent := &b.times[uint16(maphash.String(b.seed, key))]
	*spent, b.total = *spent+length, b.total+length
	if b.named < freeNames+earnedNames && *spent >= max(leastEarning, b.total/earningShare) {
		*spent = 0
		b.named++
		return true
	}
	return false
}

// rareStack returns a stack that names only a CUDA call, if there is one, and perhaps more.
func (m *meaning) rareStack(outer ...event.LocationID) event.Stack {
	if m.call == "" {
		return event.Stack{Locations: outer}
	}
	return event.Stack{Locations: slices.Insert(outer, 0, m.stack.Locations[0])}
}

// foldCallers returns what a stack with no name is counted under: its CUDA call, and the
// line that made it while there are few such.
func (n *namer) foldCallers(m *meaning) event.StackID {
	root := n.namedLocation(rareCallers)
	folded := m.rareStack(root)
	if m.line != 0 {
		if withLine := m.rareStack(m.line, root); n.stacks[stackKey(withLine)] != 0 {
			folded = withLine
		} else if n.foldedLines < earnedNames {
			folded = withLine
			n.foldedLines++
		}
	}
	return number(n.stacks, stackKey(folded), &n.catalog.Stacks, folded)
}

// siteOfCall is callSite for a number that is needed only until its chunk has been named.
func (t *thread) siteOfCall(at shared.Site) event.StackID {
	if len(t.ids.sites) < lastingSites {
		return t.callSite(at)
	}
	here, _ := t.site(at)
	return t.boundedSiteID(here)
}

// boundedSiteID is siteID, likewise.
func (c *Collector) boundedSiteID(here site) event.StackID {
	if len(c.ids.sites) < lastingSites {
		return c.siteID(here)
	}
	if id, known := c.ids.sites[here]; known {
		return id
	}
	// One pass over full rings could otherwise hold a stack for each of its calls.
	if len(c.raw.passingSites.all) == passingInChunk {
		c.send()
	}
	return passingSite | c.raw.passingSites.number(here)
}
