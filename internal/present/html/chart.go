package html

import (
	"slices"
	"strings"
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
	judged := "from first to last GPU work"
	if r.Verdict.Repeats {
		judged = "the part that repeats"
	}
	return []bar{newBar(judged, judgedSegments(r.Time)), newBar("the whole run", runSegments(r, judged))}
}

func judgedSegments(t diagnosis.Breakdown) []segment {
	return []segment{
		{"GPU computes", "compute", t.Compute},
		{"collectives alone", "collectives", t.Collectives},
		{"idle because of syncs", "syncs", t.IdleSyncs},
		{"idle between launches", "launches", t.IdleLaunches},
		{"idle in host code", "host", t.IdleHost},
		{"idle, waiting for another GPU", "peers", t.IdleOtherGPUs},
	}
}

func runSegments(r *diagnosis.Report, judged string) []segment {
	t := r.Time
	return []segment{
		{"before the first GPU work", "edge", t.Before},
		{"one-off costs", "once", t.OneOff},
		{judged, "judged", r.Verdict.Busy + r.Verdict.Idle},
		{"the cost of recording", "recorder", t.Recorder},
		{"pauses", "pauses", t.Pauses},
		{"no GPU records", "missing", t.Unknown - t.Unexplained},
		{"unexplained", "unexplained", t.Unexplained},
		{"outside the window", "outside", t.OutsideWindow},
		{"after the last", "after", t.After},
	}
}

// newBar leaves out segments that are too thin to see.
func newBar(title string, segments []segment) bar {
	b := bar{Title: strings.ToUpper(title[:1]) + title[1:]}
	for _, s := range segments {
		b.Whole += s.Time
	}
	b.Segments = slices.DeleteFunc(segments, func(s segment) bool { return s.Time <= b.Whole/300 })
	return b
}

// width is a share of a bar, in percent.
func width(part, whole time.Duration) float64 {
	return float64(int64(1e4*float64(part)/float64(max(whole, 1)))) / 100
}
