// Package wording has the sentences and choices that the terminal's report and the web page share.
package wording

import (
	"slices"
	"strings"
	"time"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/diagnosis"
	"gpublame/internal/present/screen"
)

// WhyNoVerdict is "" for a run that has one.
func WhyNoVerdict(r *diagnosis.Report) string {
	switch v := r.Verdict; {
	case !r.UsedCUDA:
		return "No CUDA call was seen."
	case r.Light && !r.Timed:
		return "Record without --light to learn the GPU's idle time, and what each wait costs."
	case !r.Timed:
		return "GPU times are missing, so idle time and gain are not known."
	case v.Doubt != "":
		return strings.ToUpper(v.Doubt.Words()[:1]) + v.Doubt.Words()[1:] + "."
	case v.Bound != diagnosis.BoundUnknown:
		return ""
	case slices.ContainsFunc(r.Trust.Lacks, func(l diagnosis.Lack) bool { return l.Notice == event.Lagging }):
		return "No GPU work was seen to end."
	}
	return "No GPU work was seen."
}

// RecordingCost says what that was, and what it does to the verdict.
func RecordingCost(r *diagnosis.Report) string {
	cost := "about " + screen.Duration(r.Trust.Cost)
	switch {
	case r.Trust.CouldBe != "":
		return cost + ", and without it the verdict could be " + r.Trust.CouldBe.Headline()
	case r.Time.Recorder > 0:
		return cost + ", which the figures above leave out"
	case r.Verdict.Bound != diagnosis.BoundUnknown:
		return cost + ", too little to flip the verdict"
	}
	return cost
}

// Via names the one thing that makes a finding depend on the work that it waits for, or is "".
func Via(f diagnosis.Finding) string {
	switch f.Via {
	case attribution.ViaDefaultStream.String():
		return "the default stream"
	case attribution.ViaWholeDevice.String():
		return "a device-wide call"
	}
	return ""
}

// GPUTime is that of all work in the part that repeats.
func GPUTime(r *diagnosis.Report) (total time.Duration) {
	for _, work := range r.GPUWork {
		total += work.Time
	}
	return total
}

// NotableLaunches are the top launch line, and those with a hundredth of the GPU's time.
func NotableLaunches(r *diagnosis.Report) []diagnosis.Launch {
	n, least := len(r.TopLaunches), GPUTime(r)/100
	for n > 1 && r.TopLaunches[n-1].Time < least {
		n--
	}
	return r.TopLaunches[:n]
}

// NotableParts leaves out the last ones, of next to no time.
func NotableParts(parts []diagnosis.Part) []diagnosis.Part {
	var whole time.Duration
	for _, part := range parts {
		whole += part.Cost()
	}
	n := len(parts)
	for n > 1 && !parts[n-1].IsKnown && max(parts[n-1].Cost(), parts[n-1].Waited) < whole/200 {
		n--
	}
	return parts[:n]
}

// Cell is a time in a table, where a dash for none makes the others stand out.
func Cell(d time.Duration) string {
	if d == 0 {
		return "-"
	}
	return screen.Duration(d)
}
