package pprofout

import (
	"math/bits"
	"slices"

	"github.com/google/pprof/profile"

	"gpublame/attribution"
	"gpublame/attribution/event"
)

// Build returns the profile of a run. Every identifier in blame must be in
// catalog. Samples share their label maps, so Copy the profile to edit those.
func Build(blame *attribution.Blame, catalog *event.Catalog, run event.Run) *profile.Profile {
	return build(blame, catalog, run, run.UsedCUDA && !blame.Timed)
}

func build(blame *attribution.Blame, catalog *event.Catalog, run event.Run, gpuTimesMissing bool) *profile.Profile {
	types := sampleTypes(gpuTimesMissing)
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
	samples := make(sampleTable, len(blame.Rows))
	var locations []*profile.Location
	for i := range blame.Rows {
		row := &blame.Rows[i]
		if !slices.ContainsFunc(types, func(t sampleType) bool { return t.value(&row.Values) != 0 }) {
			continue
		}
		locations = stacks.appendRow(locations[:0], row.Key)
		set := labels.of(row.Key)
		key, sample := samples.find(set.id, locations)
		if sample == nil {
			sample = &profile.Sample{
				Location: slices.Clone(locations),
				Value:    make([]int64, len(types)),
				Label:    set.labels,
			}
			samples[key] = sample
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

// sampleTable finds a sample by its labels and a hash of its stack.
type sampleTable map[sampleKey]*profile.Sample

type sampleKey struct{ labels, stack uint64 }

// find returns the sample, or else the key that is free for it.
func (t sampleTable) find(labels uint64, stack []*profile.Location) (sampleKey, *profile.Sample) {
	key := sampleKey{labels: labels}
	for _, location := range stack {
		key.stack = bits.RotateLeft64(key.stack^location.ID, 29) * 0x9e3779b97f4a7c15
	}
	for ; ; key.stack++ {
		if sample := t[key]; sample == nil || slices.Equal(sample.Location, stack) {
			return key, sample
		}
	}
}
