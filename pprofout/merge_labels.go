package pprofout

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/google/pprof/profile"
)

const firstRank = "r0"

// Touched is how many times less busy than the busiest a device is that does not count as in use.
const Touched = 20

// mergedLabels holds each set of labels of a merge once, and knows what it becomes
// when the ranks are pooled.
type mergedLabels struct {
	ids    map[string]int32
	sets   []map[string][]string
	pooled []int32
	sites  map[string]string // by waiting stack: the first label that it had
	ranks  int
}

// runLabels translates the labels of one run, some of which mean something only there.
type runLabels struct {
	*mergedLabels
	index      int // among the runs
	keepsRanks bool
	isPart     bool              // of the same run as the others, so its ranks and devices are theirs
	touched    map[string]bool   // devices
	common     map[string]string // site and together labels, as all runs call them
	known      map[string][2]int32
	text       []byte
}

func (l *mergedLabels) nextRun(index int, t Totals, keepsRanks bool) *runLabels {
	if l.ids == nil {
		l.ids, l.sites = map[string]int32{}, map[string]string{}
	}
	run := &runLabels{mergedLabels: l, index: index, keepsRanks: keepsRanks || index == 0, touched: map[string]bool{}, common: map[string]string{}, known: map[string][2]int32{}}
	var busiest time.Duration
	for _, device := range t.Devices {
		busiest = max(busiest, device.Busy)
	}
	for _, device := range t.Devices {
		run.touched[device.Label] = device.Busy <= busiest/Touched
	}
	return run
}

// own returns a value that no other run has. The first run's stay as they are,
// but for those that an earlier merge gave a suffix.
func (r *runLabels) own(value string) string {
	if r.index == 0 && !strings.Contains(value, "@") {
		return value
	}
	return value + "@" + strconv.Itoa(r.index+1)
}

// findSites matches this run's sites with those of the others by their stacks, and
// its groups by their last members.
func (r *runLabels) findSites(p *profile.Profile, walk *stackWalk) {
	isWaiter := func(sample *profile.Sample) bool {
		for i, t := range p.SampleType {
			if sample.Value[i] > 0 && (t.Type == TypeSyncs || t.Type == TypeWait) {
				return true
			}
		}
		return false
	}
	last := map[string]string{}
	for _, sample := range p.Sample {
		site := strings.Join(sample.Label[LabelSite], "")
		if site == "" || r.common[site] != "" || !isWaiter(sample) {
			continue
		}
		parts := Split(sample)
		stack := []byte(parts.Call)
		for _, location := range parts.Host {
			stack = binary.BigEndian.AppendUint32(stack, uint32(walk.locationID(location)))
		}
		r.common[site] = cmp.Or(r.sites[string(stack)], r.own(site))
		r.sites[string(stack)] = r.common[site]
		group := strings.Join(sample.Label[LabelTogether], "")
		if before := last[group]; group != "" && cmp.Or(len(site)-len(before), strings.Compare(site, before)) > 0 {
			last[group], r.common[group] = site, "g"+r.common[site][1:]
		}
	}
}

// of returns the set that a sample has in the merge.
func (r *runLabels) of(sample *profile.Sample, pooled bool) int32 {
	r.text = appendLabels(r.text[:0], sample.Label)
	ids, known := r.known[string(r.text)]
	if !known {
		ids[1] = r.id(r.pooledLabels(sample.Label))
		if !pooled {
			ids[0] = r.id(r.ownLabels(sample.Label))
			r.pooled[ids[0]] = ids[1]
		}
		r.known[string(r.text)] = ids
	}
	if pooled {
		return ids[1]
	}
	return ids[0]
}

func appendLabels(text []byte, labels map[string][]string) []byte {
	keys := make([]string, 0, 16)
	for key := range labels {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	for _, key := range keys {
		for _, value := range labels[key] {
			text = append(append(append(append(text, key...), 0), value...), 0)
		}
	}
	return text
}

func (l *mergedLabels) id(labels map[string][]string) int32 {
	text := string(appendLabels(nil, labels))
	id, known := l.ids[text]
	if !known {
		id = int32(len(l.sets))
		l.ids[text], l.sets, l.pooled = id, append(l.sets, labels), append(l.pooled, id)
	}
	return id
}

// ownLabels differ from those of the other runs.
func (r *runLabels) ownLabels(from map[string][]string) map[string][]string {
	labels := make(map[string][]string, len(from)+1)
	maps.Copy(labels, from)
	for _, key := range []string{LabelGPU, LabelSite, LabelTogether} {
		if values := labels[key]; len(values) > 0 {
			labels[key] = []string{r.own(values[0])}
		}
	}
	if rank := strings.Join(labels[LabelRank], ""); !r.keepsRanks || strings.Contains(rank, "@") {
		labels[LabelRank] = []string{r.own(cmp.Or(rank, firstRank))}
	}
	return labels
}

// pooledLabels are those of the same sample in the other runs. A device that was only
// touched keeps its label, so that its idleness can still be left out.
func (r *runLabels) pooledLabels(from map[string][]string) map[string][]string {
	labels := maps.Clone(from)
	for _, key := range []string{LabelRank, LabelGPU, LabelSite, LabelTogether} {
		if r.isPart && (key == LabelRank || key == LabelGPU) {
			continue
		}
		value := strings.Join(labels[key], "")
		delete(labels, key)
		if key == LabelGPU && r.touched[value] {
			labels[key] = []string{r.own(value)}
		} else if common := r.common[value]; common != "" && (key == LabelSite || key == LabelTogether) {
			labels[key] = []string{common}
		}
	}
	return labels
}
