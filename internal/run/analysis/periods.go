package analysis

import (
	"crypto/rand"
	"slices"
	"time"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/run"
)

// cutting is what is needed to cut a run into periods.
type cutting struct {
	id      string
	pending []event.Run // the facts at each edge that has not been reached, which is its End
	reached event.Run
	// catalogOf gives a period the names that the run's catalog lacks.
	catalogOf func(event.Catalog) event.Catalog
}

// OnBoundary is that of attribution.Engine. It must follow the run's first chunk, and
// come before any other.
func (a *Analysis) OnBoundary(reached func(time int64)) {
	s := &cutting{id: rand.Text()[:12], reached: a.facts, catalogOf: func(c event.Catalog) event.Catalog { return c }}
	s.reached.End, a.cutting = a.facts.Start, s
	a.engine.OnBoundary(func(time int64) {
		s.reached, s.pending = s.pending[0], s.pending[1:]
		reached(time)
	})
}

// NamePeriodsBy sets what makes a period's catalog of the run's. It must follow OnBoundary.
func (a *Analysis) NamePeriodsBy(catalogOf func(event.Catalog) event.Catalog) {
	a.cutting.catalogOf = catalogOf
}

func (s *cutting) addBoundaries(boundaries []int64, facts event.Run) {
	for _, facts.End = range boundaries {
		s.pending = append(s.pending, facts)
	}
}

// NoteInPeriodsAfter adds a notice to the periods that end after a time, and are still being counted.
func (a *Analysis) NoteInPeriodsAfter(time int64, notice event.Notice) {
	for i := range a.cutting.pending {
		if facts := &a.cutting.pending[i]; facts.End > time && !facts.Notices.Has(notice.Kind) {
			facts.Notices = slices.Clip(facts.Notices)
			facts.Notices.Add(notice)
		}
	}
}

// Period is a period of a run that has begun.
type Period struct {
	*attribution.Period
	analysis *Analysis
	before   event.Run
}

// BeginPeriod starts a period at the boundary that has just been reached, or at the run's start.
func (a *Analysis) BeginPeriod() *Period {
	return &Period{a.engine.BeginPeriod(), a, a.cutting.reached}
}

// Snapshot is what the run of a period, or the run so far, is made of. It shares nothing that changes.
type Snapshot struct {
	blame      *attribution.Blame
	catalog    event.Catalog
	facts      event.Run
	period     run.Period
	sideBySide int
}

// End ends a period at the boundary that has just been reached, or after Finish with the run.
func (p *Period) End() *Snapshot {
	return p.snapshot(p.Period.End(), p.analysis.cutting.reached)
}

// SoFar returns what has been counted of a period that goes on, with more notices.
func (p *Period) SoFar(notices event.Notices) *Snapshot {
	until := p.analysis.facts
	if pending := p.analysis.cutting.pending; len(pending) > 0 {
		until = pending[0]
	}
	until.Notices = slices.Concat(until.Notices, notices)
	return p.snapshot(p.Period.SoFar(), until)
}

func (p *Period) snapshot(blame *attribution.Blame, until event.Run) *Snapshot {
	s, facts := p.analysis.cutting, since(p.before, until)
	if window := blame.Window; window.Limited && window.Spans == 0 {
		facts.Notices.Note(event.Remark, "Nothing was recorded in this part of the run, since the window was closed.")
	} else if window.Limited && window.Open < facts.End-facts.Start {
		facts.Start = max(facts.Start, window.FirstOpen)
		facts.End = max(facts.Start, min(facts.End, window.LastClose))
		facts.Notices.Note(event.Remark, "Only a window was recorded.")
	}
	if blame.Lags {
		facts.Notices.Note(event.Lagging, "GPU work or a call was still unfinished when this part of the run was written; "+
			"what came after its start is counted in a later part, but for the waits in progress.")
	}
	// CUPTI may be about to start. Were its types left out of one period, pprof would leave them out of their sum.
	facts.UsedCUDA = facts.UsedCUDA && (blame.Timed || facts.Light || p.analysis.engine.HasLaunched())

	from := time.Duration(facts.Start - until.Start)
	facts.StartUnixNs += int64(from)
	return &Snapshot{blame, s.catalogOf(p.analysis.catalog), facts, run.Period{Run: s.id, From: from}, p.analysis.processes.sideBySide(facts.Start, facts.End)}
}

// since returns what has been added to a run.
func since(before, facts event.Run) event.Run {
	facts.Start, facts.End, facts.CostNs = before.End, max(before.End, facts.End), max(0, facts.CostNs-before.CostNs)
	facts.Notices, facts.Losses = slices.Clone(facts.Notices), slices.Clone(facts.Losses)
	facts.Notices = slices.DeleteFunc(facts.Notices, func(n event.Notice) bool { return n.Kind == event.NamedInPeriods })
	for _, earlier := range before.Losses {
		if i := slices.IndexFunc(facts.Losses, earlier.IsLike); i >= 0 {
			facts.Losses[i].Count = max(0, facts.Losses[i].Count-earlier.Count)
		}
	}
	return facts
}

// WasRecorded is false if the window was closed throughout.
func (s *Snapshot) WasRecorded() bool {
	return !s.blame.Window.Limited || s.blame.Window.Spans > 0 || len(s.blame.Rows) > 0
}

// Run may be called from any goroutine.
func (s *Snapshot) Run() *run.Run {
	var r *run.Run
	if s.period == (run.Period{}) {
		r = run.Of(s.blame, &s.catalog, s.facts)
	} else {
		r = run.OfPeriod(s.blame, &s.catalog, s.facts, s.period)
	}
	r.SideBySide = s.sideBySide
	return r
}
