package view

import (
	"slices"
	"testing"

	"github.com/google/pprof/profile"
)

func TestWithoutLabelsEachStackIsOneSample(t *testing.T) {
	a, b := &profile.Location{ID: 1}, &profile.Location{ID: 2}
	first := &profile.Sample{Location: []*profile.Location{a, b}, Value: []int64{1, 10}, Label: map[string][]string{"stream": {"s1"}}}
	p := &profile.Profile{Sample: []*profile.Sample{
		first, {Location: []*profile.Location{b}, Value: []int64{2, 20}}, {Location: []*profile.Location{a, b}, Value: []int64{4, 40}},
	}}
	dropLabels(p)
	if len(p.Sample) != 2 || !slices.Equal(p.Sample[0].Value, []int64{5, 50}) || p.Sample[0].Label != nil || first.Value[0] != 1 {
		t.Errorf("got %v, and the first sample is now %v", p.Sample, first)
	}
}
