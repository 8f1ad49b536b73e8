package debuginfo

import "testing"

func TestCacheStaysWithinItsBudgetAndKeepsTheUnitInUse(t *testing.T) {
	cache := unitCache{units: map[uint64]*unit{}}
	for offset := range uint64(20) {
		u := &unit{offset: offset}
		cache.units[offset] = u
		cache.charge(u, cacheBudget/4)
		if want := min(int(offset)+1, 4); len(cache.units) != want || cache.units[offset] != u || cache.bytes != want*cacheBudget/4 {
			t.Fatalf("after unit %d: %d units in %d bytes, want %d units", offset, len(cache.units), cache.bytes, want)
		}
	}
}
