package pprofout

import (
	"encoding/binary"
	"slices"

	"github.com/google/pprof/profile"

	"gpublame/attribution"
)

// Build returns the profile of a run. Every identifier in blame must be in
// catalog. Samples share their label maps, so Copy the profile to edit those.
func Build(blame *attribution.Blame, catalog *Catalog, run Run) *profile.Profile {
	types := sampleTypes(run.UsedCUDA && !blame.Timed)
	p := &profile.Profile{
		DefaultSampleType: TypeWait,
		PeriodType:        &profile.ValueType{Type: TypeWait, Unit: nanoseconds},
		Period:            1,
		TimeNanos:         run.StartUnixNs,
	}
	for _, t := range types {
		p.SampleType = append(p.SampleType, &profile.ValueType{Type: t.name, Unit: t.unit})
	}

	stacks := newStackTable(p, catalog, blame.Rows)
	labels := newLabelTable(catalog, blame)
	samples := make(map[string]*profile.Sample, len(blame.Rows))
	var (
		locations []*profile.Location
		identity  []byte
	)
	for i := range blame.Rows {
		row := &blame.Rows[i]
		if !slices.ContainsFunc(types, func(t sampleType) bool { return t.value(&row.Values) != 0 }) {
			continue
		}
		locations = stacks.appendRow(locations[:0], row.Key)
		set := labels.of(row.Key)
		identity = binary.AppendUvarint(identity[:0], set.id)
		for _, location := range locations {
			identity = binary.AppendUvarint(identity, location.ID)
		}
		sample := samples[string(identity)]
		if sample == nil {
			sample = &profile.Sample{
				Location: slices.Clone(locations),
				Value:    make([]int64, len(types)),
				Label:    set.labels,
			}
			samples[string(identity)] = sample
			p.Sample = append(p.Sample, sample)
		}
		for j, t := range types {
			sample.Value[j] += t.value(&row.Values)
		}
	}
	stacks.locations.finish(run.Program)

	totals := newTotals(blame, catalog, run, stacks.truncated)
	p.DurationNanos = int64(totals.Wall)
	p.Comments = totals.comments()
	return p
}
