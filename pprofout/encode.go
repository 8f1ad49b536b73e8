package pprofout

import (
	"slices"

	"github.com/google/pprof/profile"

	"gpublame/internal/run"
)

// Encode returns the profile of a run, with a sample for each row. Samples share their
// label maps, so Copy the profile to edit those.
func Encode(r *run.Run) *profile.Profile {
	types := sampleTypes(r.LacksGPUValues)
	p := &profile.Profile{
		DefaultSampleType: TypeWait,
		PeriodType:        &profile.ValueType{Type: TypeWait, Unit: nanoseconds},
		Period:            1,
		TimeNanos:         r.StartUnixNs,
		DurationNanos:     int64(r.Wall),
		Comments:          comments(&r.Totals, r.Slowed()),
	}
	for _, t := range types {
		p.SampleType = append(p.SampleType, &profile.ValueType{Type: t.Name, Unit: t.Unit})
	}

	locations, labels := newLocationTable(p, &r.Catalog), newLabelTable(r)
	samples, values := make([]profile.Sample, len(r.Rows)), make([]int64, 0, len(r.Rows)*len(types))
	var stack []*profile.Location
	for i := range r.Rows {
		row := &r.Rows[i]
		for _, t := range types {
			values = append(values, *t.Value(&row.Values))
		}
		stack = locations.appendRow(stack[:0], row.Key)
		samples[i] = profile.Sample{Location: slices.Clone(stack), Value: slices.Clip(values[i*len(types):]), Label: labels.of(row.Key)}
		p.Sample = append(p.Sample, &samples[i])
	}
	locations.finish(r.Program)
	return p
}
