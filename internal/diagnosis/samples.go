package diagnosis

import (
	"cmp"
	"slices"
	"time"

	"github.com/google/pprof/profile"

	"gpublame/internal/diagnosis/sites"
	"gpublame/pprofout"
)

// sample is a sample of the profile, taken apart.
type sample struct {
	pprofout.Parts
	labels    map[string][]string
	stack     sites.Stack // of Host; valid until the next sample is read
	site      sites.Site
	operators []string
	isNoted   bool // the stack is among those that launch or sync
	counts    bool // it is in the part of the run that the verdict is about

	wait, cause, gain, idle, gpuTime, hostTime time.Duration
	syncs, gaps, launches, copied              int64
}

func (s *sample) label(key string) string {
	if values := s.labels[key]; len(values) > 0 {
		return values[0]
	}
	return ""
}

func (s *sample) isLaunchOrSync() bool { return s.launches > 0 || s.syncs > 0 || s.gpuTime > 0 }

func (s *sample) isOfGPU() bool {
	return s.isLaunchOrSync() || s.wait > 0 || s.cause > 0 || s.gain > 0 || s.idle > 0 || s.gaps > 0
}

// work names the leaf: the GPU work, or else the frame in its brackets.
func (s *sample) work() string { return cmp.Or(s.Work, s.Leaf) }

// thread stands for the threads that share their labels.
type thread struct{ rank, program, name string }

func (s *sample) thread() thread {
	return thread{s.label(pprofout.LabelRank), s.label(pprofout.LabelProcess), s.label(pprofout.LabelThread)}
}

// eachValue visits every sample, with its values and labels but not its stack.
func (a *analysis) eachValue(visit func(*sample)) {
	a.eachSample(func(s *sample) bool {
		visit(s)
		return false
	}, nil)
}

// eachSample visits the samples that are wanted, going by their values and labels.
func (a *analysis) eachSample(wanted func(*sample) bool, visit func(*sample)) {
	column := func(sampleType string) int { return pprofout.Column(a.profile, sampleType) }
	var s sample
	columns := []struct {
		index int
		to    *int64
	}{
		{column(pprofout.TypeWait), (*int64)(&s.wait)}, {column(pprofout.TypeWaitCause), (*int64)(&s.cause)},
		{column(pprofout.TypeGain), (*int64)(&s.gain)}, {column(pprofout.TypeGPUIdle), (*int64)(&s.idle)},
		{column(pprofout.TypeGPUTime), (*int64)(&s.gpuTime)}, {column(pprofout.TypeSyncs), &s.syncs},
		{column(pprofout.TypeGaps), &s.gaps}, {column(pprofout.TypeLaunches), &s.launches}, {column(pprofout.TypeCopied), &s.copied},
		{column(pprofout.TypeHostTime), (*int64)(&s.hostTime)},
	}
	for _, from := range a.profile.Sample {
		s.labels = from.Label
		for _, c := range columns {
			if c.index >= 0 {
				*c.to = max(from.Value[c.index], 0)
			}
		}
		s.counts = !a.gpus.repeats || s.label(pprofout.LabelPhase) == ""
		if !wanted(&s) {
			continue
		}
		// The samples of one stack come together.
		before := s.Host
		if s.Parts = pprofout.Split(from); !slices.Equal(before, s.Host) {
			s.stack = a.finder.Append(s.stack[:0], s.Host)
			s.site, s.operators, s.isNoted = s.stack.Site(), s.stack.Operators(), false
		}
		visit(&s)
	}
}

func (a *analysis) siteOf(locations []*profile.Location) sites.Site {
	return a.finder.Append(nil, locations).Site()
}

// launchSite is where work was launched or, for a graph node, captured.
func (a *analysis) launchSite(s *sample) sites.Site {
	if captured := a.finder.Append(nil, s.Captured); slices.ContainsFunc(captured, sites.Frame.IsUsers) {
		return captured.Site()
	}
	return s.site
}
