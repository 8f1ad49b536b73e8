package collect

import (
	"container/list"
	"runtime/debug"
	"slices"

	"gpublame/attribution/event"
)

// This file lets each period of a service name its own stacks and kernels, however many the run has had.
// One past the limit borrows an identifier, which goes to another once no open period can hold it.
// To attribution, and so in the whole run, a lent identifier has a shared name for good. Only the
// catalog of a period's profile says who has borrowed it.

const (
	mostLoans = freeNames
	// Past that, a pool may still grow to this size.
	smallestPool = 256
)

// term is what a loan made now goes by.
type term struct {
	now int64 // no event of the chunk is later
	// No period that is open, or still to begin, has events from before this. It is 0 if there is no such period.
	since int64
}

type loan[ID ~uint32, Entry any] struct {
	id     ID     // 0 until it is first lent
	entry  *Entry // nil until its present borrower has been described
	key    string
	usedAt int64
	pool   *list.List
	place  *list.Element
}

// pin keeps a loan for good.
func (l *loan[ID, Entry]) pin() { l.pool.Remove(l.place) }

// lender has a pool of loans for each shared name, with the one that has been unused for longest first.
type lender[ID ~uint32, Entry any] struct {
	byKey map[string]*loan[ID, Entry]
	pools map[string]*list.List
}

// lend returns a key's loan, or nil if none is wanted or none is free.
func (l *lender[ID, Entry]) lend(key, sharedName string, term term) *loan[ID, Entry] {
	if term.since == 0 {
		return nil
	}
	lent := l.byKey[key]
	if lent == nil {
		if lent = l.findFree(sharedName, term.since); lent == nil {
			return nil
		}
		lent.key, lent.entry, l.byKey[key] = key, nil, lent
	}
	lent.usedAt = term.now
	lent.pool.MoveToBack(lent.place)
	return lent
}

func (l *lender[ID, Entry]) findFree(sharedName string, since int64) *loan[ID, Entry] {
	if l.byKey == nil {
		l.byKey, l.pools = map[string]*loan[ID, Entry]{}, map[string]*list.List{}
	}
	if l.pools[sharedName] == nil {
		l.pools[sharedName] = list.New()
	}
	pool := l.pools[sharedName]
	if len(l.byKey) < mostLoans || pool.Len() < smallestPool && len(l.byKey) < mostLoans+earnedNames {
		added := &loan[ID, Entry]{pool: pool}
		added.place = pool.PushBack(added)
		return added
	}
	if pool.Len() == 0 {
		return nil
	}
	oldest := pool.Front().Value.(*loan[ID, Entry])
	if oldest.usedAt >= since {
		return nil
	}
	delete(l.byKey, oldest.key)
	return oldest
}

// withBorrowers returns a table of the catalog with the entries of the present borrowers.
func (l *lender[ID, Entry]) withBorrowers(table []Entry) []Entry {
	if len(l.byKey) > 0 {
		table = slices.Clone(table)
	}
	for _, lent := range l.byKey {
		table[lent.id-1] = *lent.entry
	}
	return table
}

// CatalogOfPeriod returns the run's catalog as it is for the periods that are open. It may be called
// from Run's emit, once the chunk is in that catalog, and after Run.
func (c *Collector) CatalogOfPeriod(catalog event.Catalog) event.Catalog {
	catalog.Stacks, catalog.Kernels = c.overflow.stacks.withBorrowers(catalog.Stacks), c.overflow.kernels.withBorrowers(catalog.Kernels)
	return catalog
}

// noteLoan makes room for the loans, which add half to the heap, by letting less garbage gather.
func (o *overflow) noteLoan() {
	if !o.hasLent.Swap(true) {
		debug.SetGCPercent(40)
	}
}

// lendToKernel returns 0 if there is no loan for it.
func (n *namer) lendToKernel(name string) event.KernelID {
	lent := n.overflow.kernels.lend(name, rareKernels, n.term)
	if lent == nil {
		return 0
	}
	if lent.id == 0 {
		lent.id = n.addLateKernel(lent, rareKernel)
		n.overflow.noteLoan()
	}
	if lent.entry == nil {
		lent.entry = new(kernelNamed(name))
	}
	return lent.id
}

// lendToStack returns 0 if there is no loan for it.
func (n *namer) lendToStack(m *meaning) event.StackID {
	lent := n.overflow.stacks.lend(m.foldedKey, m.call, n.term)
	if lent == nil {
		return 0
	}
	if lent.id == 0 {
		// Attribution takes stacks with the same locations for one site.
		root := number(n.locations, any(lent), &n.catalog.Locations, event.Location{Lines: []event.Line{{Function: rareCallers}}})
		rare := m.rareStack(root)
		lent.id = number(n.stacks, stackKey(rare), &n.catalog.Stacks, rare)
		n.overflow.noteLoan()
	}
	if lent.entry == nil {
		lent.entry = new(n.wholeStack(m, m.around))
	}
	// A graph's launches use the stacks of its capture, unseen here.
	if len(n.capturing) > 0 {
		lent.pin()
	}
	return lent.id
}

// followCaptures notes which threads have begun a capture, and not ended it.
func (n *namer) followCaptures(call *event.Call) {
	switch {
	case call.Op == event.OpCaptureBegin && call.Status == event.Succeeded:
		n.capturing[call.Thread] = true
	case call.Op == event.OpCaptureEnd:
		delete(n.capturing, call.Thread)
	}
}
