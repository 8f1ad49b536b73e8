package diagnosis

import (
	"cmp"
	"slices"
	"time"

	"gpublame/internal/diagnosis/sites"
)

// table makes a value for each key, and keeps the order in which the keys came,
// so that ties are settled the same way each time. The zero value is ready to use.
type table[Key comparable, Value any] struct {
	index  map[Key]int
	keys   []Key
	values []*Value
}

func (t *table[Key, Value]) at(key Key) *Value {
	i, ok := t.index[key]
	if !ok {
		if t.index == nil {
			t.index = map[Key]int{}
		}
		i = len(t.keys)
		t.index[key], t.keys, t.values = i, append(t.keys, key), append(t.values, new(Value))
	}
	return t.values[i]
}

// find returns the zero value for a key that is not there.
func (t *table[Key, Value]) find(key Key) (value Value) {
	if i, ok := t.index[key]; ok {
		value = *t.values[i]
	}
	return value
}

// tally sums time by key.
type tally[Key comparable] struct{ table[Key, time.Duration] }

func (t *tally[Key]) add(key Key, spent time.Duration) { *t.at(key) += spent }

func (t *tally[Key]) merge(other *tally[Key]) {
	for i, key := range other.keys {
		t.add(key, *other.values[i])
	}
}

// top returns the keys of the n largest sums.
func (t *tally[Key]) top(n int) []Key {
	keys := slices.Clone(t.keys)
	sortBy(keys, t.find)
	return keys[:min(n, len(keys))]
}

// largest returns the zero key for an empty tally.
func (t *tally[Key]) largest() (key Key) {
	if top := t.top(1); len(top) > 0 {
		key = top[0]
	}
	return key
}

// sortBy puts the largest first.
func sortBy[T any](items []T, size func(T) time.Duration) {
	slices.SortStableFunc(items, func(a, b T) int { return cmp.Compare(size(b), size(a)) })
}

// mostShares is how many parts of a time a finding lists.
const mostShares = 5

func namedShares(t *tally[string], n int) []Share {
	shares := []Share{}
	for _, name := range t.top(n) {
		shares = append(shares, Share{Name: name, Time: t.find(name)})
	}
	return shares
}

func siteShares(t *tally[sites.Site]) []Share {
	var shares []Share
	for _, site := range t.top(mostShares) {
		shares = append(shares, Share{Name: site.String(), Site: site, Time: t.find(site)})
	}
	return shares
}

// functionShares sums by function, and shows each at its largest line.
func functionShares(lines *tally[sites.Site]) []Share {
	var functions tally[sites.Site]
	shownAt := map[sites.Site]sites.Site{}
	for _, line := range lines.top(len(lines.keys)) {
		if _, seen := shownAt[line.AnyLine()]; !seen {
			shownAt[line.AnyLine()] = line
		}
		functions.add(shownAt[line.AnyLine()], lines.find(line))
	}
	return siteShares(&functions)
}

// Fraction returns whole * part / of, or 0 if that is undefined.
func Fraction(whole, part, of time.Duration) time.Duration {
	if of <= 0 {
		return 0
	}
	return time.Duration(float64(whole) * (float64(part) / float64(of)))
}
