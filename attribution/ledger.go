package attribution

import (
	"cmp"
	"math/bits"
	"slices"
)

// row is a Row that is still being added to.
type row struct {
	Row
	// For a row of GPU work: where the wait site that it last held up is charged.
	site, waited, caused *row
	latency              *row
}

// ledger holds one row per key.
type ledger struct {
	byKey map[Key]*row
	// Hashing a Key costs more than all else that a launch needs.
	recent []*row
}

const recentBits = 12

func newLedger() ledger {
	return ledger{byKey: map[Key]*row{}, recent: make([]*row, 1<<recentBits)}
}

func (l *ledger) row(key Key) *row {
	mix := uint64(key.Stack) ^ uint64(key.Leaf.Kernel)<<20 ^ uint64(key.Captured)<<32 ^
		uint64(key.Leaf.Kind)<<44 ^ uint64(key.Stream)<<48 ^ uint64(key.Reason)<<56
	slot := &l.recent[mix*0x9e3779b97f4a7c15>>(64-recentBits)]
	if *slot != nil && (*slot).Key == key {
		return *slot
	}
	found := l.byKey[key]
	if found == nil {
		found = &row{Row: Row{Key: key}}
		l.byKey[key] = found
	}
	*slot = found
	return found
}

func (l *ledger) rows() []Row {
	rows := make([]Row, 0, len(l.byKey))
	for _, r := range l.byKey {
		if r.Values != (Values{}) {
			rows = append(rows, r.Row)
		}
	}
	slices.SortFunc(rows, func(a, b Row) int { return compareKeys(a.Key, b.Key) })
	return rows
}

func compareKeys(a, b Key) int {
	if a.Stack != b.Stack {
		return cmp.Compare(a.Stack, b.Stack)
	}
	return cmp.Or(
		cmp.Compare(a.Captured, b.Captured), cmp.Compare(a.Meanwhile, b.Meanwhile),
		cmp.Compare(a.Group, b.Group), cmp.Compare(a.Device, b.Device),
		cmp.Compare(a.Leaf.Kind, b.Leaf.Kind), cmp.Compare(a.Leaf.Work, b.Leaf.Work), cmp.Compare(a.Leaf.Kernel, b.Leaf.Kernel),
		cmp.Compare(a.Stream, b.Stream), cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.State, b.State),
	)
}

// withLeaf returns the key with another innermost frame.
func (k Key) withLeaf(kind LeafKind) Key {
	k.Leaf = Leaf{Kind: kind}
	return k
}

// divider splits a total in proportion to weights, with no rounding loss: the
// shares add up to the total once the weights have added up to their sum.
type divider struct {
	total, sum    int64
	weighed, paid int64
}

func (d *divider) share(weight int64) int64 {
	d.weighed += weight
	high, low := bits.Mul64(uint64(d.total), uint64(d.weighed))
	due, _ := bits.Div64(high, low, uint64(d.sum))
	share := int64(due) - d.paid
	d.paid = int64(due)
	return share
}
