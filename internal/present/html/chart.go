package html

import (
	"slices"
	"time"

	"gpublame/internal/diagnosis"
)

// bar is a span of time, divided.
type bar struct {
	Title    string
	Whole    time.Duration
	Segments []segment
}

type segment struct {
	Name, Class string
	Time        time.Duration
}

// bars divides the time that the verdict is about, and then the whole run.
func bars(r *diagnosis.Report) []bar {
	if r.Verdict.Bound == diagnosis.BoundUnknown {
		return nil
	}
	t, judged := r.Time, "From first to last GPU work"
	if r.Verdict.Repeats {
		judged = "The part that repeats"
	}
	return []bar{
		newBar(judged, []segment{
			{"GPU computes", "compute", t.Compute},
			{"collectives alone", "collectives", t.Collectives},
			{"idle because of syncs", "syncs", t.IdleSyncs},
			{"idle between launches", "launches", t.IdleLaunches},
			{"idle in host code", "host", t.IdleHost},
			{"idle, waiting for another GPU", "collectives", t.IdleOtherGPUs},
		}),
		newBar("The whole run", []segment{
			{"before the first GPU work", "edge", t.Before},
			{"one-off costs", "once", t.OneOff},
			{"in the verdict", "judged", r.Verdict.Span()},
			{"the cost of recording", "outside", t.Recorder},
			{"pauses", "pauses", t.Pauses},
			{"no GPU records", "missing", t.Unknown},
			{"outside the window", "outside", t.OutsideWindow},
			{"after the last", "after", t.After},
		}),
	}
}

// newBar leaves out segments that are too thin to see.
func newBar(title string, segments []segment) bar {
	b := bar{Title: title}
	for _, s := range segments {
		b.Whole += s.Time
	}
	b.Segments = slices.DeleteFunc(segments, func(s segment) bool { return s.Time <= b.Whole/300 })
	return b
}

// Width is a segment's share of the bar, in percent.
func (b bar) Width(s segment) float64 {
	return float64(int64(1e4*float64(s.Time)/float64(b.Whole))) / 100
}
