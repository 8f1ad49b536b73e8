package attribution

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"gpublame/attribution/collective"
	"gpublame/attribution/event"
)

// row is a Row that is still being added to. Its Gaps are in fractions of wholeGap.
type row struct {
	// These and the key fill one cache line, which is all that a walk along a device's work needs.
	variant      *row  // see ledger.withLeaf
	busy         int64 // its share of its device's Busy
	variantLeaf  event.LeafKind
	kind         collective.Kind // of its work, once asked for
	sharesDevice bool            // its work has been seen to run beside other work
	Row

	next *row // see ledger.rowOn

	// For a row of GPU work: where the wait site that it last held up is charged.
	site, waited, caused *row
	slowed               int64 // its share of its device's Slowed
	alone                int64 // and of its Collectives, which can be negative
}

// Add adds other values to these.
func (r *Values) Add(v *Values) {
	*r = Values{
		Wait: r.Wait + v.Wait, WaitCause: r.WaitCause + v.WaitCause, GPUIdle: r.GPUIdle + v.GPUIdle,
		GPUTime: r.GPUTime + v.GPUTime, HostTime: r.HostTime + v.HostTime, Gain: r.Gain + v.Gain,
		Syncs: r.Syncs + v.Syncs, Gaps: r.Gaps + v.Gaps, Launches: r.Launches + v.Launches, Copied: r.Copied + v.Copied,
	}
}

// take adds all that has been booked in another row.
func (r *row) take(other *row) {
	r.Add(&other.Values)
	r.busy, r.slowed, r.alone = r.busy+other.busy, r.slowed+other.slowed, r.alone+other.alone
}

func (r *row) addIdle(gaps idle) {
	r.GPUIdle += gaps.time
	r.Gaps += gaps.count
}

// counts is what is counted beside the rows.
type counts struct{ kernels, unmatched, untimed int64 }

func (c *counts) add(more counts) {
	*c = counts{c.kernels + more.kernels, c.unmatched + more.unmatched, c.untimed + more.untimed}
}

// ledger holds one row per key, in an open-addressed table: Go's maps take
// longer to hash a Key than all else that a launch needs.
type ledger struct {
	slots []slot // a power of two, at most half of them used
	used  int
}

// slot keeps the hash so that a search need not visit other rows.
type slot struct {
	hash uint64
	row  *row
}

func (k *Key) hash() uint64 {
	mix := func(a, b uint64) uint64 {
		high, low := bits.Mul64(a^0x9e3779b97f4a7c15, b^0xd1b54a32d192ed03)
		return high ^ low
	}
	labels := uint64(k.Leaf.Kind) | uint64(k.Leaf.Work)<<8 | uint64(k.Stream)<<16 | uint64(k.Reason)<<24 |
		uint64(k.State)<<32 | uint64(k.Phase)<<40 | uint64(k.Via)<<48
	stacks := mix(uint64(k.Stack)|uint64(k.Captured)<<32, uint64(k.Meanwhile)|uint64(k.Leaf.Kernel)<<32)
	return mix(stacks^labels, uint64(k.Group)|uint64(k.Waiter)<<32^uint64(k.Device)<<24)
}

func (l *ledger) find(hash uint64, key *Key) *slot {
	mask := uint64(len(l.slots) - 1)
	for i := hash; ; i++ {
		if s := &l.slots[i&mask]; s.row == nil || s.hash == hash && s.row.Key == *key {
			return s
		}
	}
}

func (l *ledger) row(key Key) *row {
	if 2*l.used >= len(l.slots) {
		old := l.slots
		l.slots = make([]slot, max(64, 2*len(old)))
		for _, s := range old {
			if s.row != nil {
				*l.find(s.hash, &s.row.Key) = s
			}
		}
	}
	hash := key.hash()
	s := l.find(hash, &key)
	if s.row == nil {
		*s = slot{hash, &row{Row: Row{Key: key}}}
		l.used++
	}
	return s.row
}

// trail is the row of a thread's latest work, and the one that followed that the last time.
type trail struct{ latest, expected *row }

// rowOn is row for GPU work, which mostly comes in the same order again. A thread's
// own order holds however many others launch the same stacks under other labels.
func (l *ledger) rowOn(t *trail, key *Key) *row {
	r := t.expected
	if r == nil || r.Key != *key {
		if r = l.row(*key); t.latest != nil {
			t.latest.next = r
		}
	}
	t.latest, t.expected = r, r.next
	return r
}

// withLeaf returns the row that is like one of the ledger's, but for its innermost frame.
// A row is nearly always asked for the same: a launch for its latency, a wait for the driver's share.
func (l *ledger) withLeaf(r *row, kind event.LeafKind) *row {
	if r.variant == nil || r.variantLeaf != kind {
		r.variant, r.variantLeaf = l.row(r.withLeaf(kind)), kind
	}
	return r.variant
}

func (l *ledger) all(yield func(*row) bool) {
	for _, s := range l.slots {
		if s.row != nil && !yield(s.row) {
			return
		}
	}
}

func (l *ledger) rows() []Row {
	rows := make([]Row, 0, l.used)
	for r := range l.all {
		rows = append(rows, r.Row)
	}
	slices.SortFunc(rows, func(a, b Row) int { return compareKeys(&a.Key, &b.Key) })
	roundGaps(rows)
	return slices.DeleteFunc(rows, func(r Row) bool { return r.Values == Values{} })
}

// roundGaps turns fractions of gaps into whole ones. What is left over on a device
// goes to the rows with the largest remainders.
func roundGaps(rows []Row) {
	var fractional []*Row
	left := map[event.DeviceID]int64{}
	for i := range rows {
		if r := &rows[i]; r.Gaps != 0 {
			fractional = append(fractional, r)
			left[r.Device] += r.Gaps % wholeGap
		}
	}
	slices.SortStableFunc(fractional, func(a, b *Row) int { return cmp.Compare(b.Gaps%wholeGap, a.Gaps%wholeGap) })
	for _, r := range fractional {
		if r.Gaps /= wholeGap; left[r.Device] > 0 {
			r.Gaps++
			left[r.Device] -= wholeGap
		}
	}
}

func compareKeys(a, b *Key) int {
	if a.Stack != b.Stack {
		return cmp.Compare(a.Stack, b.Stack)
	}
	return cmp.Or(
		cmp.Compare(a.Captured, b.Captured), cmp.Compare(a.Meanwhile, b.Meanwhile), cmp.Compare(a.Waiter, b.Waiter),
		cmp.Compare(a.Group, b.Group), cmp.Compare(a.Device, b.Device),
		cmp.Compare(a.Leaf.Kind, b.Leaf.Kind), cmp.Compare(a.Leaf.Work, b.Leaf.Work), cmp.Compare(a.Leaf.Kernel, b.Leaf.Kernel),
		cmp.Compare(a.Stream, b.Stream), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.State, b.State),
		cmp.Compare(a.Phase, b.Phase), cmp.Compare(a.Via, b.Via),
	)
}

// withLeaf returns the key with another innermost frame.
func (k Key) withLeaf(kind event.LeafKind) Key {
	k.Leaf = event.Leaf{Kind: kind}
	return k
}

func (k Key) onDevice(device event.DeviceID) Key {
	k.Device = device
	return k
}

// divider splits a total in proportion to weights, with no rounding loss: the
// shares add up to the total once the weights have added up to their sum.
type divider struct {
	total, sum    int64
	weighed, paid int64
}

func (d *divider) share(weight int64) int64 {
	due := d.total
	if d.weighed = addCapped(d.weighed, weight); d.weighed < d.sum {
		high, low := bits.Mul64(uint64(d.total), uint64(d.weighed))
		quotient, _ := bits.Div64(high, low, uint64(d.sum))
		due = int64(quotient)
	}
	share := due - d.paid
	d.paid = due
	return share
}

func addCapped(a, b int64) int64 { return a + min(b, math.MaxInt64-a) }
