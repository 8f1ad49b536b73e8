package attribution

import (
	"cmp"
	"iter"
	"slices"
	"sort"

	"gpublame/attribution/event"
)

// window is the time of a run that counts. Events outside it still update the
// model of streams, so that waits inside are blamed on the right work.
type window struct {
	changes []event.WindowChange // not yet applied
	level   int64
	spans   []openSpan // recent; the last ends at forever while the window is open
	totals  WindowTotals
}

type span struct{ start, end int64 }

type openSpan struct {
	span
	openBefore int64 // the length of all earlier ones
}

func newWindow() window { return window{level: 1, spans: []openSpan{{span: span{0, forever}}}} }

// apply takes in the changes before a time.
func (w *window) apply(until int64) {
	slices.SortStableFunc(w.changes, func(a, b event.WindowChange) int { return cmp.Compare(a.Time, b.Time) })
	n := sort.Search(len(w.changes), func(i int) bool { return w.changes[i].Time >= until })
	for i, change := range w.changes[:n] {
		w.level += change.Delta
		if i+1 == n || w.changes[i+1].Time > change.Time {
			w.set(w.level > 0, change.Time)
		}
	}
	w.changes = dropFirst(w.changes, n)
}

func (w *window) set(open bool, time int64) {
	w.totals.Limited = true
	last := &w.spans[len(w.spans)-1]
	switch isOpen := last.end == forever; {
	case open && !isOpen:
		w.spans = append(w.spans, openSpan{span{max(time, last.end), forever}, w.totals.Open})
	case !open && isOpen:
		last.end = max(time, last.start)
		w.count(last.span)
	}
}

func (w *window) count(s span) {
	if s.start == s.end {
		return
	}
	if w.totals.Spans == 0 {
		w.totals.FirstOpen = s.start
	}
	w.totals.Spans++
	w.totals.LastClose, w.totals.Open = s.end, w.totals.Open+s.end-s.start
}

// from returns the spans that end after a time.
func (w *window) from(time int64) []openSpan {
	if last := len(w.spans) - 1; w.spans[last].start <= time && time < w.spans[last].end {
		return w.spans[last:]
	}
	return w.spans[sort.Search(len(w.spans), func(i int) bool { return w.spans[i].end > time }):]
}

// openSince says whether the window is open at a time, and when it opened.
func (w *window) openSince(time int64) (int64, bool) {
	if later := w.from(time); len(later) > 0 && later[0].start <= time {
		return later[0].start, true
	}
	return 0, false
}

// openUpTo is openSince, but holds the moment at which the window closes too. A boundary
// may lie there, and the gap before it is the window's.
func (w *window) openUpTo(time int64) (int64, bool) {
	if opened, isOpen := w.openSince(time); isOpen {
		return opened, true
	}
	return w.openSince(time - 1)
}

// closedBefore returns how long the window had been closed by a time, and whether it is open then.
func (w *window) closedBefore(time int64) (int64, bool) {
	later := w.from(time)
	if len(later) == 0 {
		return time - w.totals.Open, false
	}
	return min(time, later[0].start) - later[0].openBefore, later[0].start <= time
}

func (w *window) holds(time int64) bool {
	_, open := w.openSince(time)
	return open
}

// within yields the pieces of an interval that lie in the window.
func (w *window) within(start, end int64) iter.Seq2[int64, int64] {
	return func(yield func(int64, int64) bool) {
		for _, open := range w.from(start) {
			if open.start >= end || start >= end || !yield(max(start, open.start), min(end, open.end)) {
				return
			}
		}
	}
}

func (w *window) forgetBefore(time int64) {
	w.spans = dropFirst(w.spans, min(len(w.spans)-len(w.from(time)), len(w.spans)-1))
}
