package diagnosis

import (
	"fmt"
	"slices"

	"gpublame/attribution/event"
	"gpublame/internal/present/screen"
)

// Lack is one reason why a run cannot be judged in full.
type Lack struct {
	Damage event.Damage
	Why    string
	IsLoss bool             // something that was to be recorded was not
	Notice event.NoticeKind // the kind of notice that tells of it, if one does
}

// Lacking says why figures that some damage spoils may be wrong. Every command that
// asks whether a run is complete asks here.
func (t *Trust) Lacking(least event.Damage) (why []string) {
	for _, lack := range t.Lacks {
		if lack.Damage >= least {
			why = append(why, lack.Why)
		}
	}
	return why
}

// cutShort lists the notices after which any figure may be too low.
var cutShort = map[event.NoticeKind]string{
	event.Truncated: "the recording is truncated",
	event.GPUFault:  "a GPU fault cut the run short",
	event.Crashed:   "the program crashed or was killed",
	event.ErrorExit: "the program failed, and may have stopped early",
	event.Lagging:   "some of this part of the run is counted in a later one",
}

// IsCutShort reports whether there is such a notice.
func IsCutShort(notices event.Notices) bool {
	return slices.ContainsFunc(notices, func(notice event.Notice) bool { return cutShort[notice.Kind] != "" })
}

func (a *analysis) lacks(r *Report, options Options) (lacks []Lack) {
	if !r.UsedCUDA {
		return []Lack{{Damage: event.CallsLost, Why: "no CUDA call was seen"}}
	}
	add := func(damage event.Damage, why string) { lacks = append(lacks, Lack{Damage: damage, Why: why}) }
	for _, loss := range r.Trust.Losses {
		lacks = append(lacks, Lack{Damage: loss.of.Damage(), Why: loss.String(), IsLoss: true})
	}
	if r.Launches == 0 && r.Syncs == 0 {
		add(event.CallsLost, "no launch or sync was recorded")
	}
	for _, notice := range a.run.Notices {
		if why := cutShort[notice.Kind]; why != "" {
			lacks = append(lacks, Lack{event.CallsLost, why, notice.Kind == event.Truncated, notice.Kind})
		}
	}
	if r.Mishap != nil && r.Mishap.Kind == mishapUnfinished {
		add(event.CallsLost, r.Mishap.why)
	}
	if found, size := a.ranksFound(r.Ranks); options.IsWholeJob && found+options.Coordinators < size {
		add(event.CallsLost, fmt.Sprintf("these files have the work of only %d of the job's %d ranks", found, size))
	}
	switch {
	case r.Light && !r.Timed:
		add(event.GPUTimesLost, "the run has no GPU times; record it without --light")
	case r.Verdict.Doubt != "":
		add(event.GPUTimesLost, r.Verdict.Doubt.Words())
	case r.Verdict.Bound == BoundUnknown:
		add(event.GPUTimesLost, "the run has no GPU times")
	case r.Time.Unknown-r.Time.Unexplained > r.Verdict.Span()/100:
		add(event.GPUTimesLost, screen.Duration(r.Time.Unknown)+" of the run have no GPU times")
	}
	return lacks
}

// ranksFound goes by the highest rank, if the launcher gave no size.
func (a *analysis) ranksFound(r *Ranks) (found, size int) {
	if r == nil {
		return 1, a.run.JobSize
	}
	return len(r.Each), max(a.run.JobSize, len(r.Each)+len(r.Missing))
}

// Damage is what the loss takes from the run.
func (l Loss) Damage() event.Damage { return l.of.Damage() }
