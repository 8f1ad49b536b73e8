package report

import (
	"cmp"
	"slices"
	"time"
)

// tally sums time by key. The zero value is ready to use.
type tally[Key comparable] struct {
	index  map[Key]int
	shares []share[Key]
}

type share[Key comparable] struct {
	key  Key
	time time.Duration
}

func (t *tally[Key]) add(key Key, spent time.Duration) {
	i, ok := t.index[key]
	if !ok {
		if t.index == nil {
			t.index = map[Key]int{}
		}
		i = len(t.shares)
		t.index[key] = i
		t.shares = append(t.shares, share[Key]{key: key})
	}
	t.shares[i].time += spent
}

// top returns the n largest shares. Ties go to the key seen first.
func (t *tally[Key]) top(n int) []share[Key] {
	shares := slices.Clone(t.shares)
	slices.SortStableFunc(shares, func(a, b share[Key]) int { return cmp.Compare(b.time, a.time) })
	return shares[:min(n, len(shares))]
}
