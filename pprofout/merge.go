package pprofout

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"gpublame/attribution/event"

	"github.com/google/pprof/profile"
)

// Merger takes profiles as if each were more ranks of one job: that fits the nodes
// of a cluster, and repeats of a run alike. The devices of the second get the suffix
// "@2", and so on, as do ranks that it has met before. The wall time is the mean.
//
// It keeps nothing of a profile but sums, and few of those: past MostSamples it pools
// the ranks, and if it gets there again it shortens rare stacks. Totals stay exact.
type Merger struct {
	MostSamples int // by default, 250,000

	totals       Totals
	header       *profile.Profile
	runs, noCUDA int
	ranks        map[string]bool
	stacks       stackTree
	labels       mergedLabels
	index        map[mergedKey]int
	keys         []mergedKey
	values, sums []int64 // of each key in turn; of all
	pooled       bool
	shortened    bool
}

const noticeShortened = "Rare stacks end at a caller that they share with others."

type mergedKey struct{ stack, labels int32 }

// Add takes a valid profile with no negative value. After an error the Merger is spent.
func (m *Merger) Add(p *profile.Profile) error {
	t, err := ReadTotals(p)
	if err != nil {
		return err
	}
	// A job may have ranks that only coordinate.
	if m.totals.UsedCUDA && !t.UsedCUDA {
		m.noCUDA++
		return nil
	}
	if m.runs == 0 || t.UsedCUDA && !m.totals.UsedCUDA {
		m.start(p, t)
	}
	if t.mode() != m.totals.mode() {
		return fmt.Errorf("it has %q and the runs before it have %q, so they cannot be merged", t.mode(), m.totals.mode())
	}
	if !slices.EqualFunc(p.SampleType, m.header.SampleType, func(a, b *profile.ValueType) bool { return a.Type == b.Type && a.Unit == b.Unit }) {
		return errors.New("its sample types are not those of the runs before it, so they cannot be merged")
	}
	run := m.labels.nextRun(m.runs, t, m.claimRanks(p))
	m.runs++
	for _, device := range t.Devices {
		device.Label = run.own(device.Label)
		m.totals.Devices = append(m.totals.Devices, device)
	}
	m.totals.add(t)
	m.header.TimeNanos = min(m.header.TimeNanos, p.TimeNanos)
	return m.addSamples(p, run, t.Wall)
}

func (m *Merger) start(p *profile.Profile, t Totals) {
	*m = Merger{
		MostSamples: cmp.Or(m.MostSamples, 250_000), noCUDA: m.runs,
		totals: Totals{Program: t.Program, UsedCUDA: t.UsedCUDA, Timed: t.Timed, Light: t.Light, Simulated: t.Simulated},
		header: &profile.Profile{SampleType: p.SampleType, DefaultSampleType: p.DefaultSampleType, PeriodType: p.PeriodType, Period: p.Period, TimeNanos: p.TimeNanos},
		ranks:  map[string]bool{}, index: map[mergedKey]int{}, sums: make([]int64, len(p.SampleType)),
	}
	// pprof takes the first mapping for the program.
	if len(p.Mapping) > 0 {
		m.stacks.mappingID(p.Mapping[0])
	}
}

// claimRanks reports whether a profile names its ranks, and all of them are new.
func (m *Merger) claimRanks(p *profile.Profile) bool {
	ranks := RanksOf(p)
	areNew := len(ranks) > 0 && !slices.ContainsFunc(ranks, func(rank string) bool { return m.ranks[rank] })
	for _, rank := range ranks {
		m.ranks[rank] = true
	}
	if len(ranks) == 0 && m.runs == 0 {
		m.ranks[firstRank] = true
	}
	if m.labels.ranks += max(len(ranks), PooledRanks(p), 1); PooledRanks(p) > 0 && !m.pooled {
		m.pool()
	}
	return areNew
}

func (m *Merger) addSamples(p *profile.Profile, run *runLabels, wall time.Duration) error {
	walk := m.stacks.newWalk(len(p.Location))
	run.findSites(p, walk)
	for _, sample := range p.Sample {
		if len(m.keys) >= m.MostSamples && !m.pooled {
			m.pool()
		}
		isRare := len(m.keys) >= m.MostSamples
		for i, value := range sample.Value {
			if value > math.MaxInt64/2-m.sums[i] {
				return fmt.Errorf("with it, the sum of %.40q is too large", p.SampleType[i].Type)
			}
			m.sums[i] += value
			isRare = isRare && (p.SampleType[i].Unit != nanoseconds || value < int64(wall/50))
		}
		stack, whole := walk.find(sample, isRare)
		m.shortened = m.shortened || !whole
		m.add(mergedKey{stack, run.of(sample, m.pooled)}, sample.Value)
	}
	return nil
}

func (m *Merger) add(key mergedKey, values []int64) {
	at, known := m.index[key]
	if !known {
		m.index[key], m.keys, m.values = len(m.keys), append(m.keys, key), append(m.values, values...)
		return
	}
	for i, value := range values {
		m.values[at*len(values)+i] += value
	}
}

func (m *Merger) pool() {
	keys, values, width := m.keys, m.values, len(m.sums)
	m.pooled, m.index, m.keys, m.values = true, map[mergedKey]int{}, nil, nil
	for i, key := range keys {
		m.add(mergedKey{key.stack, m.labels.pooled[key.labels]}, values[i*width:][:width])
	}
}

// Profile returns the merge. Its samples share their stacks and label maps.
func (m *Merger) Profile() (*profile.Profile, error) {
	if m.runs == 0 {
		return nil, errors.New("there is no profile to merge")
	}
	merged := m.samples()
	all := &m.totals
	all.Wall /= time.Duration(m.runs)
	notice := fmt.Sprintf("%d runs were merged: the verdict and the savings are their mean; counts and time waited are sums.", m.runs)
	if m.pooled {
		notice += " There are too many to keep their rank labels."
	}
	if m.shortened {
		notice += " " + noticeShortened
	}
	all.Notices.Note(event.Remark, notice)
	if m.noCUDA > 0 {
		all.Notices.Note(event.Remark, fmt.Sprintf("No CUDA call was seen in %d of the files, which are left out.", m.noCUDA))
	}
	merged.DurationNanos, merged.Comments = int64(all.Wall), all.comments()
	if m.pooled {
		merged.Comments = append(merged.Comments, pooledComment+strconv.Itoa(m.labels.ranks))
	}
	*m = Merger{}
	return merged, nil
}

// samples returns the merge without its totals.
func (m *Merger) samples() *profile.Profile {
	merged, width := m.header, len(m.sums)
	// Readers are quicker if the samples of one stack come together.
	slices.SortStableFunc(m.keys, func(a, b mergedKey) int { return cmp.Compare(a.stack, b.stack) })
	frames := m.stacks.writeTo(merged)
	samples := make([]profile.Sample, len(m.keys))
	for i, key := range m.keys {
		sample := &samples[i]
		if i > 0 && key.stack == m.keys[i-1].stack {
			sample.Location = samples[i-1].Location
		} else {
			sample.Location = frames(key.stack)
		}
		sample.Label, sample.Value = m.labels.sets[key.labels], m.values[m.index[key]*width:][:width:width]
		merged.Sample = append(merged.Sample, sample)
	}
	return merged
}
