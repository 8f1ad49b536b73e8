package attribution

import (
	"cmp"
	"math/bits"
	"slices"
)

// entry is an item beside the time that it is ordered by.
type entry[T any] struct {
	time int64
	item T
}

// timeline is a list that is added to in any order, and read in the order of time.
type timeline[T any] struct {
	entries []entry[T]
	sorted  int // this many are in order

	// Scratch space.
	spare []entry[T]
	words []uint64
}

func (l *timeline[T]) add(time int64, item T) {
	l.entries = append(l.entries, entry[T]{time, item})
}

// sort orders the entries by time, then by compare, then as they were added.
func (l *timeline[T]) sort(compare func(a, b T) int) {
	if l.sorted == len(l.entries) {
		return
	}
	earliest, latest, ascending := int64(forever), int64(0), true
	if l.sorted > 0 {
		latest = l.entries[l.sorted-1].time
	}
	for _, added := range l.entries[l.sorted:] {
		ascending = ascending && added.time >= latest
		earliest, latest = min(earliest, added.time), max(latest, added.time)
	}
	unsorted := l.entries[before(l.entries[:l.sorted], earliest):]
	if !ascending {
		l.sortByTime(unsorted, earliest, latest)
	}
	for len(unsorted) > 1 {
		n := 1
		for n < len(unsorted) && unsorted[n].time == unsorted[0].time {
			n++
		}
		if n > 1 {
			slices.SortStableFunc(unsorted[:n], func(a, b entry[T]) int { return compare(a.item, b.item) })
		}
		unsorted = unsorted[n:]
	}
	l.sorted = len(l.entries)
}

// sortByTime is a radix sort: with many streams, comparisons would cost more than
// everything else together. It moves words that hold a time and an index.
func (l *timeline[T]) sortByTime(unsorted []entry[T], earliest, latest int64) {
	const digitBits, fewEntries = 9, 48
	indexBits, timeBits := bits.Len(uint(len(unsorted))), bits.Len64(uint64(latest-earliest))
	if len(unsorted) < fewEntries || indexBits+timeBits > 64 {
		slices.SortStableFunc(unsorted, func(a, b entry[T]) int { return cmp.Compare(a.time, b.time) })
		return
	}
	l.words = slices.Grow(l.words, 2*len(unsorted))
	from, to := l.words[:len(unsorted)], l.words[len(unsorted):2*len(unsorted)]
	for i := range unsorted {
		from[i] = uint64(unsorted[i].time-earliest)<<indexBits | uint64(i)
	}
	for shift := uint(indexBits); shift < uint(indexBits+timeBits); shift += digitBits {
		var starts [1 << digitBits]int
		for _, word := range from {
			starts[word>>(shift%64)%(1<<digitBits)]++
		}
		next := 0
		for digit, count := range starts {
			starts[digit], next = next, next+count
		}
		for _, word := range from {
			at := &starts[word>>(shift%64)%(1<<digitBits)]
			to[*at] = word
			*at++
		}
		from, to = to, from
	}
	l.spare = append(l.spare, unsorted...)
	for i, word := range from {
		unsorted[i] = l.spare[word&(1<<indexBits-1)]
	}
	l.spare = dropFirst(l.spare, len(l.spare))
}

// before returns the entries before a time. The timeline must be sorted.
func (l *timeline[T]) before(time int64) []entry[T] { return l.entries[:before(l.entries, time)] }

// drop removes the first n entries of a sorted timeline.
func (l *timeline[T]) drop(n int) {
	l.entries = dropFirst(l.entries, n)
	l.sorted = len(l.entries)
}

// before counts the sorted entries that come before a time.
func before[T any](entries []entry[T], time int64) int {
	low, high := 0, len(entries)
	for low < high {
		if middle := (low + high) / 2; entries[middle].time < time {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low
}
