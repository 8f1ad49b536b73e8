package pprofout

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/pprof/profile"
)

// SideBySide makes one profile of several, as if each were more ranks of one job:
// that fits the nodes of a cluster, and repeats of a run alike. The devices and
// ranks of the second get the suffix "@2", and so on. The wall time is the mean.
func SideBySide(profiles []*profile.Profile) (*profile.Profile, error) {
	var all Totals
	var apart []*profile.Profile
	for i, p := range profiles {
		t, err := ReadTotals(p)
		if err != nil {
			return nil, err
		}
		if i == 0 {
			all = Totals{Program: t.Program, UsedCUDA: t.UsedCUDA, Timed: t.Timed, Light: t.Light, Simulated: t.Simulated}
		} else if t.mode() != all.mode() {
			return nil, fmt.Errorf("the first run has %q and run %d has %q, so they cannot be merged", all.mode(), i+1, t.mode())
		}
		all.add(t, suffixOf(i))
		apart = append(apart, withOwnLabels(p, i))
	}
	if len(apart) == 0 {
		return nil, errors.New("there is no profile to merge")
	}
	merged, err := profile.Merge(apart)
	if err != nil {
		return nil, err
	}
	all.Wall /= time.Duration(len(apart))
	all.Notices = append(all.Notices, fmt.Sprintf("%d runs were merged: the verdict and the savings are their mean; counts and time waited are sums.", len(apart)))
	merged.DurationNanos, merged.Comments = int64(all.Wall), all.comments()
	return merged, nil
}

func suffixOf(index int) string {
	if index == 0 {
		return ""
	}
	return "@" + strconv.Itoa(index+1)
}

func (t *Totals) add(more Totals, suffix string) {
	t.Wall, t.Cost = t.Wall+more.Wall, t.Cost+more.Cost
	t.Kernels, t.UnmatchedWork = t.Kernels+more.Kernels, t.UnmatchedWork+more.UnmatchedWork
	for _, device := range more.Devices {
		device.Label += suffix
		t.Devices = append(t.Devices, device)
	}
	for _, loss := range more.Losses {
		if i := slices.IndexFunc(t.Losses, func(l Loss) bool { return l.What == loss.What }); i >= 0 {
			t.Losses[i].Count += loss.Count
		} else {
			t.Losses = append(t.Losses, loss)
		}
	}
	for _, notice := range more.Notices {
		if !slices.Contains(t.Notices, notice) {
			t.Notices = append(t.Notices, notice)
		}
	}
}

// withOwnLabels returns a copy in which the labels that mean something only within
// one run differ from those of the other runs.
func withOwnLabels(p *profile.Profile, index int) *profile.Profile {
	if index == 0 {
		return p
	}
	return WithSamples(p, func(sample *profile.Sample) bool {
		labels := make(map[string][]string, len(sample.Label)+1)
		maps.Copy(labels, sample.Label)
		for _, key := range []string{LabelGPU, LabelSite, LabelTogether} {
			if values := labels[key]; len(values) > 0 {
				labels[key] = append([]string{values[0] + suffixOf(index)}, values[1:]...)
			}
		}
		labels[LabelRank] = []string{cmp.Or(strings.Join(labels[LabelRank], ""), "r0") + suffixOf(index)}
		sample.Label = labels
		return true
	})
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
