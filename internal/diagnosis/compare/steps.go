package compare

import (
	"math"
	"slices"
	"time"

	"gpublame/internal/diagnosis"
)

// This file makes runs of different lengths compare, and tells a change from noise.

// The outcomes.
const (
	faster   = "faster"
	slower   = "slower"
	noChange = "no_change"
)

// Steps is the longest loop of one run.
type Steps struct {
	Steps  int64         `json:"steps"`
	Median time.Duration `json:"median_ns"`
	P99    time.Duration `json:"p99_ns"`
}

func stepsOf(r *diagnosis.Report) *Steps {
	if l := r.MainLoop(); l != nil {
		return &Steps{r.Steps(), l.Median, l.P99}
	}
	return nil
}

// scaled returns a report as it would be with so many times its steps.
func scaled(r *diagnosis.Report, factor float64) *diagnosis.Report {
	longer := *r
	scale := func(times ...*time.Duration) {
		for _, t := range times {
			*t = time.Duration(float64(*t) * factor)
		}
	}
	scale(&longer.Verdict.Busy, &longer.Verdict.Idle, &longer.Verdict.Gain, &longer.Verdict.Unexplained)
	longer.IdleCauses, longer.GPUWork, longer.WaitSites = slices.Clone(r.IdleCauses), slices.Clone(r.GPUWork), slices.Clone(r.WaitSites)
	for i := range longer.IdleCauses {
		scale(&longer.IdleCauses[i].Idle)
	}
	for i := range longer.GPUWork {
		scale(&longer.GPUWork[i].Time)
	}
	for i := range longer.WaitSites {
		site := &longer.WaitSites[i]
		if !site.Recurs() {
			continue
		}
		site.WaitsFor, site.Syncs = slices.Clone(site.WaitsFor), site.Syncs+int64(math.Round(float64(site.LoopSyncs)*(factor-1)))
		scale(&site.Waited, &site.Gain)
		for j := range site.WaitsFor {
			scale(&site.WaitsFor[j].Time)
		}
	}
	return &longer
}

// chance is how much two runs of one program may differ by chance, going by how their steps vary.
// It takes the spread from the quartiles, so that a stall counts as a change and not as noise.
func chance(before, after *diagnosis.Report) time.Duration {
	const quartilesInDeviations, deviations = 1.35, 3
	var variance float64
	for _, l := range []*diagnosis.Loop{before.MainLoop(), after.MainLoop()} {
		if l == nil {
			return 0
		}
		deviation := float64(l.Measured.Times.Quantile(0.75)-l.Measured.Times.Quantile(0.25)) / quartilesInDeviations
		variance += deviation * deviation / float64(l.Measured.Timed())
	}
	return time.Duration(deviations * math.Sqrt(variance) * float64(after.Steps()))
}

func (c *Comparison) outcome() string {
	was, is := c.lengths()
	switch {
	case (is - was).Abs() <= max(was/50, c.Noise):
		return noChange
	case is < was:
		return faster
	}
	return slower
}

// isRecounted allows for a sync that comes every few steps, whose count does not scale exactly.
func (c *Comparison) isRecounted(was, is int64) bool {
	if c.Scale == 1 || was == 0 || is == 0 {
		return was != is
	}
	return math.Abs(float64(is-was)) > max(c.Scale, 1)
}
