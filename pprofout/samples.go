package pprofout

import (
	"slices"

	"github.com/google/pprof/profile"
)

// Column returns the index of a sample type in each sample's values, or -1.
func Column(p *profile.Profile, sampleType string) int {
	return slices.IndexFunc(p.SampleType, func(t *profile.ValueType) bool { return t.Type == sampleType })
}

// WithSamples returns a profile with a copy of each sample that keep accepts, and may
// set the fields of. Stacks and all else are shared, which is far cheaper than Copy.
func WithSamples(p *profile.Profile, keep func(*profile.Sample) bool) *profile.Profile {
	some := &profile.Profile{
		SampleType: slices.Clone(p.SampleType), DefaultSampleType: p.DefaultSampleType, Comments: p.Comments,
		Mapping: p.Mapping, Location: p.Location, Function: p.Function, DocURL: p.DocURL, DropFrames: p.DropFrames, KeepFrames: p.KeepFrames,
		TimeNanos: p.TimeNanos, DurationNanos: p.DurationNanos, PeriodType: p.PeriodType, Period: p.Period,
	}
	for _, from := range p.Sample {
		sample := profile.Sample{Location: from.Location, Value: slices.Clone(from.Value), Label: from.Label, NumLabel: from.NumLabel, NumUnit: from.NumUnit}
		if keep(&sample) {
			some.Sample = append(some.Sample, &sample)
		}
	}
	return some
}
