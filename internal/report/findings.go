package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/google/pprof/profile"

	"gpublame/pprofout"
)

// findings are a profile's waits and idle time, summed by cause, largest first.
type findings struct {
	waits, idle []*finding
	waited      time.Duration
	syncs       int64
}

// cause is what the samples of one finding have in common.
type cause struct {
	site  site
	call  string
	label string // the reason of a wait, the state of a thread that left the GPU idle
	leaf  string // of idle time only
}

type finding struct {
	cause
	time      time.Duration
	count     int64
	sites     tally[site]
	leaves    tally[leaf]
	meanwhile tally[site] // by function
}

// leaf is a leaf frame, and the GPU work that it names, if any.
type leaf struct{ frame, work string }

func findAll(p *profile.Profile, mine []string) findings {
	wait, syncs := valueOf(p, pprofout.TypeWait), valueOf(p, pprofout.TypeSyncs)
	idle, gaps := valueOf(p, pprofout.TypeGPUIdle), valueOf(p, pprofout.TypeGaps)
	var (
		found               findings
		waits, idleFindings findingSet
	)
	sites := newSiteFinder(mine)
	for _, sample := range p.Sample {
		isWait, isIdle := wait(sample) != 0 || syncs(sample) != 0, idle(sample) != 0 || gaps(sample) != 0
		if !isWait && !isIdle {
			continue
		}
		parts := pprofout.Split(sample)
		at := sites.of(parts.Host)
		if isWait {
			spent := time.Duration(wait(sample))
			f := waits.add(cause{site: at, call: parts.Call, label: label(sample, pprofout.LabelReason)}, spent, syncs(sample))
			if parts.Leaf != "" {
				f.leaves.add(leaf{parts.Leaf, parts.Work}, spent)
			}
			found.waited += spent
			found.syncs += syncs(sample)
		}
		if isIdle {
			spent := time.Duration(idle(sample))
			f := idleFindings.add(idleCause(sample, parts, at), spent, gaps(sample))
			f.sites.add(at, spent)
			if len(parts.Meanwhile) > 0 {
				f.meanwhile.add(sites.of(parts.Meanwhile).anyLine(), spent)
			}
		}
	}
	found.waits, found.idle = waits.ranked(), idleFindings.ranked()
	return found
}

// idleCause groups by function, since samples scatter over a function's lines.
// Launch latency is the same thing wherever it happens.
func idleCause(sample *profile.Sample, parts pprofout.Parts, at site) cause {
	if parts.Leaf == pprofout.FrameLaunchLatency {
		return cause{leaf: parts.Leaf}
	}
	return cause{site: at.anyLine(), call: parts.Call, label: label(sample, pprofout.LabelState), leaf: parts.Leaf}
}

// findingSet keeps findings in the order first seen, which settles ties.
type findingSet struct {
	byCause map[cause]*finding
	all     []*finding
}

func (s *findingSet) add(c cause, spent time.Duration, count int64) *finding {
	f := s.byCause[c]
	if f == nil {
		if s.byCause == nil {
			s.byCause = map[cause]*finding{}
		}
		f = &finding{cause: c}
		s.byCause[c] = f
		s.all = append(s.all, f)
	}
	f.time += spent
	f.count += count
	return f
}

func (s *findingSet) ranked() []*finding {
	ranked := slices.DeleteFunc(s.all, func(f *finding) bool { return f.time <= 0 })
	slices.SortStableFunc(ranked, func(a, b *finding) int { return cmp.Compare(b.time, a.time) })
	return ranked
}

// valueOf returns a reader of one sample type, which gives 0 if p lacks it.
func valueOf(p *profile.Profile, sampleType string) func(*profile.Sample) int64 {
	index := slices.IndexFunc(p.SampleType, func(t *profile.ValueType) bool { return t.Type == sampleType })
	return func(s *profile.Sample) int64 {
		if index < 0 {
			return 0
		}
		return s.Value[index]
	}
}

func label(sample *profile.Sample, key string) string {
	if values := sample.Label[key]; len(values) > 0 {
		return values[0]
	}
	return ""
}
