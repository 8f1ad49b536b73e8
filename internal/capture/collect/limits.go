package collect

import (
	"hash/maphash"
	"slices"
	"sync/atomic"
	"time"

	"gpublame/attribution/event"
	"gpublame/internal/capture/shared"
)

// This file bounds the distinct stacks and kernel names of a run. Past a limit a new one
// keeps its name only if it takes much time. The rest share one, so totals stay exact.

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

// foldCounts counts the events that have a shared name.
type foldCounts struct {
	stacks  atomic.Int64 // of calls and blocked samples, by the namer
	kernels int64        // of launches
}

// nameBudget decides which stacks, or which kernels, get names of their own.
type nameBudget struct {
	named int

	// The time of what has no name. What shares a counter only seems less rare than it is.
	seed  maphash.Seed
	times *[1 << 16]int64
	total int64
}

// grantFree gives a name while there are some to spare.
func (b *nameBudget) grantFree() bool {
	if b.named >= freeNames {
		return false
	}
	b.named++
	return true
}

// grant adds the length of an event that has no name yet, and says whether it now gets one.
func (b *nameBudget) grant(key string, length int64) bool {
	if b.grantFree() {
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

// foldCallers returns what a stack with no name is counted under: its CUDA call, and the
// line that made it while there are few such.
func (n *namer) foldCallers(m *meaning) event.StackID {
	folded := event.Stack{Locations: []event.LocationID{n.sourceLocation(event.Line{Function: rareCallers})}}
	insert := func(id event.LocationID) event.Stack {
		return event.Stack{Locations: slices.Insert(slices.Clone(folded.Locations), len(folded.Locations)-1, id)}
	}
	if m.call != "" {
		folded = insert(m.stack.Locations[0])
	}
	if m.line != 0 {
		if withLine := insert(m.line); n.stacks[stackKey(withLine)] != 0 {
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
	if id, known := t.ids.sites[here]; known {
		return id
	}
	// One pass over full rings could otherwise hold a stack for each of its calls.
	if len(t.raw.passing) == passingInChunk && t.send != nil {
		t.send()
	}
	if t.raw.passingIDs == nil {
		t.raw.passingIDs = map[site]event.StackID{}
	}
	return passingSite | number(t.raw.passingIDs, here, &t.raw.passing, here)
}

// kernelName is what a thread knows of one of the library's keys.
type kernelName struct {
	id event.KernelID
	// Of one that may yet earn its name. It is emptied once many later ones have come, by
	// when the library has forgotten it too, and sends it again.
	unnamed *string
}

func (c *Collector) nameKernel(name []byte) kernelName {
	ids := &c.ids
	if id, known := ids.kernels[string(name)]; known || len(name) == 0 {
		return kernelName{id: id}
	}
	if ids.kernelBudget.grantFree() {
		return kernelName{id: c.kernelID(string(name))}
	}
	if len(ids.unnamedKernels) == freeNames {
		*ids.unnamedKernels[0], ids.unnamedKernels = "", ids.unnamedKernels[1:]
	}
	unnamed := new(string(name))
	ids.unnamedKernels = append(ids.unnamedKernels, unnamed)
	return kernelName{c.kernelID(rareKernels), unnamed}
}

// kernel returns the identifier of a kernel that has just taken some time: on the GPU, or to launch.
func (t *thread) kernel(key uint64, length int64) event.KernelID {
	last := &t.lastKernel
	if last.key != key || key == 0 {
		last.key, last.kernelName = key, t.kernels[key]
	}
	if last.unnamed == nil {
		return last.id
	}
	if name := *last.unnamed; name != "" && (t.ids.kernels[name] != 0 || t.ids.kernelBudget.grant(name, length)) {
		last.kernelName = kernelName{id: t.kernelID(name)}
		t.kernels[key] = last.kernelName
	} else {
		t.folded.kernels++
	}
	return last.id
}

// addFoldLosses says how much has been counted under a shared name.
func (c *Collector) addFoldLosses(run *event.Run) {
	for _, loss := range []event.Loss{
		{Kind: event.FoldedStacks, Count: c.folded.stacks.Load()},
		{Kind: event.FoldedKernels, Count: c.folded.kernels},
	} {
		if loss.Count > 0 {
			run.Losses = append(run.Losses, loss)
		}
	}
}
