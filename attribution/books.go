package attribution

import "gpublame/attribution/event"

// books is where every stage writes its amounts, and what says whether and where they count.
type books struct {
	ledger     ledger // since the last boundary
	counts     counts
	grids      []gridSum // by KernelID
	window     window
	boundaries boundaries
}

func newBooks() books { return books{window: newWindow(), boundaries: boundaries{next: forever}} }

// at returns where to book what happened at a time. What comes too late for its
// own period goes into the present one.
func (b *books) at(time int64) (*ledger, *counts) {
	if time < b.boundaries.next {
		return &b.ledger, &b.counts
	}
	later := b.boundaries.pending[b.boundaries.before(time)-1]
	return &later.ledger, &later.counts
}

// rowAt returns a row, or its namesake after a boundary.
func (b *books) rowAt(r *row, time int64) *row {
	if time < b.boundaries.next {
		return r
	}
	later, _ := b.at(time)
	return later.row(r.Key)
}

// From this size on, a copy takes as long as its bytes do, so it matters whether its memory is pinned.
const largeCopy = 1 << 20

// count returns the row of a GPU record's launch, and books the record there if
// the launch was inside the window. It fills in the key's device, leaf and reason.
func (b *books) count(record *event.Work, launch *Key, after *trail, launched int64, inside bool) *row {
	launch.Device, launch.Leaf = record.Device, event.Leaf{Kind: event.GPUWork, Work: record.Kind, Kernel: record.Kernel}
	if launch.Reason = event.NoReason; record.Pageable && record.Bytes >= largeCopy {
		launch.Reason = event.PageableCopy
	}
	origin := b.ledger.rowOn(after, launch)
	if !inside {
		return origin
	}
	booked := b.rowAt(origin, launched)
	booked.Launches++
	booked.GPUTime += record.End - record.Start
	switch record.Kind {
	case event.KernelWork:
		b.addGrid(record)
		_, counts := b.at(launched)
		counts.kernels++
	case event.MemsetWork:
	default:
		booked.Copied += int64(record.Bytes)
	}
	return origin
}

func (b *books) countSync(w *wait) {
	if b.window.holds(w.start) {
		ledger, _ := b.at(w.start)
		ledger.row(w.site).Syncs++
	}
}
