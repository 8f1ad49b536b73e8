package analysis

import (
	"cmp"
	"math"
	"slices"

	"gpublame/attribution/event"
	"gpublame/internal/run"
)

// processSpan is from a process's first GPU work to its last, and how long all of it ran.
type processSpan struct{ start, end, busy int64 }

// processSpans are by ProcessID.
type processSpans []processSpan

func (all *processSpans) add(records []event.Work) {
	for i := range records {
		work := &records[i]
		if !work.IsTimed() {
			continue
		}
		span := event.Slot(all, work.Process)
		*span = processSpan{min(cmp.Or(span.start, work.Start), work.Start), max(span.end, work.End), span.busy + work.End - work.Start}
	}
}

// sideBySide returns how many processes used GPUs at a time, on average, while any did
// between two times. One that only touched a GPU does not count.
func (all processSpans) sideBySide(from, to int64) int {
	var spans processSpans
	var busiest int64
	for _, span := range all {
		if span.start, span.end = max(span.start, from), min(span.end, to); span.start < span.end {
			spans, busiest = append(spans, span), max(busiest, span.busy)
		}
	}
	slices.SortFunc(spans, func(a, b processSpan) int { return cmp.Compare(a.start, b.start) })
	var sum, union float64
	var reached int64
	for _, span := range spans {
		if span.busy > busiest/run.Touched {
			sum, union = sum+float64(span.end-span.start), union+float64(max(0, span.end-max(span.start, reached)))
			reached = max(reached, span.end)
		}
	}
	return int(math.Round(sum / max(union, 1)))
}
