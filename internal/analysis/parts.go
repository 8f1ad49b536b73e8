package analysis

import (
	"crypto/rand"
	"slices"
	"time"

	"github.com/google/pprof/profile"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/pprofout"
)

// cutting is what is needed to make profiles of parts of a run.
type cutting struct {
	id      string
	pending []event.Run // the run at each edge that has not been reached, which is its End
	reached event.Run
}

// OnEdge is that of attribution.Engine. It must follow the run's first chunk, and
// come before any other.
func (a *Analysis) OnEdge(reached func(time int64)) {
	s := &cutting{id: rand.Text()[:12], reached: a.run}
	s.reached.End, a.cutting = a.run.Start, s
	a.engine.OnBoundary(func(time int64) {
		s.reached, s.pending = s.pending[0], s.pending[1:]
		reached(time)
	})
}

func (s *cutting) addEdges(edges []int64, run event.Run) {
	for _, run.End = range edges {
		s.pending = append(s.pending, run)
	}
}

// Part is a part of a run that has begun.
type Part struct {
	*attribution.Period
	analysis *Analysis
	before   event.Run
}

// BeginPart starts a part at the edge that has just been reached, or at the run's start.
func (a *Analysis) BeginPart() *Part { return &Part{a.engine.BeginPeriod(), a, a.cutting.reached} }

// Sheet is what the profile of a part is made of. It shares nothing that changes.
type Sheet struct {
	blame   *attribution.Blame
	catalog event.Catalog
	run     event.Run
	part    pprofout.Part
}

// End ends a part at the edge that has just been reached, or after Finish with the run.
func (p *Part) End() *Sheet {
	s := p.analysis.cutting
	blame, run := p.Period.End(), since(p.before, s.reached)
	if window := blame.Window; window.Limited && window.Spans == 0 {
		run.Notices.Note(event.Remark, "Nothing was recorded in this part of the run, since the window was closed.")
	} else if window.Limited && window.Open < run.End-run.Start {
		run.Start = max(run.Start, window.FirstOpen)
		run.End = max(run.Start, min(run.End, window.LastClose))
		run.Notices.Note(event.Remark, "Only a window was recorded.")
	}
	if blame.Lags {
		run.Notices.Note(event.Lagging, "GPU work or a call was still unfinished when this part of the run was written; "+
			"what came after its start is counted in a later part, but for the waits in progress.")
	}
	// CUPTI may be about to start. Were its types left out of one part, pprof would leave them out of their sum.
	run.UsedCUDA = run.UsedCUDA && (blame.Timed || run.Light || p.analysis.engine.HasLaunched())

	from := time.Duration(run.Start - s.reached.Start)
	run.StartUnixNs += int64(from)
	return &Sheet{blame, p.analysis.catalog, run, pprofout.Part{Run: s.id, From: from}}
}

// since returns what has been added to a run.
func since(before, run event.Run) event.Run {
	run.Start, run.End, run.CostNs = before.End, max(before.End, run.End), max(0, run.CostNs-before.CostNs)
	run.Notices, run.Losses = slices.Clone(run.Notices), slices.Clone(run.Losses)
	for _, earlier := range before.Losses {
		if i := slices.IndexFunc(run.Losses, earlier.IsLike); i >= 0 {
			run.Losses[i].Count = max(0, run.Losses[i].Count-earlier.Count)
		}
	}
	return run
}

// WasRecorded is false if the window was closed throughout.
func (s *Sheet) WasRecorded() bool {
	return !s.blame.Window.Limited || s.blame.Window.Spans > 0 || len(s.blame.Rows) > 0
}

// Profile may be called from any goroutine.
func (s *Sheet) Profile() *profile.Profile {
	return pprofout.BuildPart(s.blame, &s.catalog, s.run, s.part)
}
