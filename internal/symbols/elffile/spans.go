package elffile

import (
	"cmp"
	"iter"
	"slices"
	"sort"
	"unsafe"
)

// Span gives a value to the addresses from Start up to End.
type Span[T any] struct {
	Start, End uint64
	Value      T
	// How far back the nearest span that ends later is, so that a search passes
	// over any number of short spans inside a long one.
	toOuter uint32
}

// Spans finds spans by address. They may overlap.
type Spans[T any] struct{ sorted []Span[T] }

// NewSpans takes over spans.
func NewSpans[T any](spans []Span[T]) Spans[T] {
	slices.SortFunc(spans, func(a, b Span[T]) int { return cmp.Compare(a.Start, b.Start) })
	for i := range spans {
		spans[i].toOuter = uint32(i - endingAfter(spans, i-1, spans[i].End))
	}
	return Spans[T]{spans}
}

// endingAfter returns the last index up to i whose span ends after address, or -1.
func endingAfter[T any](spans []Span[T], i int, address uint64) int {
	for i >= 0 && spans[i].End <= address {
		i -= int(spans[i].toOuter)
	}
	return i
}

// Bytes returns the memory that the spans take.
func (s Spans[T]) Bytes() int { return cap(s.sorted) * int(unsafe.Sizeof(Span[T]{})) }

// Covering yields the spans that hold address, those that start last first.
func (s Spans[T]) Covering(address uint64) iter.Seq[Span[T]] {
	return func(yield func(Span[T]) bool) {
		i := sort.Search(len(s.sorted), func(i int) bool { return s.sorted[i].Start > address })
		for {
			if i = endingAfter(s.sorted, i-1, address); i < 0 || !yield(s.sorted[i]) {
				return
			}
		}
	}
}

// Find returns the value of the first span that Covering yields.
func (s Spans[T]) Find(address uint64) (value T, ok bool) {
	for span := range s.Covering(address) {
		return span.Value, true
	}
	return value, false
}
