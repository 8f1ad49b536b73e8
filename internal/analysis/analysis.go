// Package analysis takes the chunks of a run, live or from a recording, to its
// profile. Both ways share this code, so a replay gives the same profile.
package analysis

import (
	"fmt"
	"io"
	"time"

	"github.com/google/pprof/profile"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/recording"
	"gpublame/pprofout"
)

// Analysis is a profile in the making.
type Analysis struct {
	engine  *attribution.Engine
	catalog event.Catalog
	run     event.Run
	latest  int64
	cutting *cutting // nil unless parts are wanted
}

// New starts an analysis that divides waits by the given policy.
func New(policy attribution.Policy) *Analysis {
	return &Analysis{engine: attribution.New(policy)}
}

// Add takes the next chunk, and keeps no reference to its events.
func (a *Analysis) Add(chunk *recording.Chunk) {
	a.catalog.Append(&chunk.Catalog)
	if chunk.Run != nil {
		a.run = *chunk.Run
	}
	if a.cutting != nil {
		a.cutting.addEdges(chunk.Events.Boundaries, a.run)
	}
	a.engine.Add(&chunk.Events)
	for i := range chunk.Events.Calls {
		a.latest = max(a.latest, chunk.Events.Calls[i].End)
	}
}

// KeepCourses is that of attribution.Engine.
func (a *Analysis) KeepCourses(mostBytes int) *attribution.Dependencies {
	return a.engine.KeepDependencies(mostBytes)
}

// Profile ends the analysis.
func (a *Analysis) Profile() *profile.Profile { return pprofout.Build(a.Finish()) }

// Finish ends the analysis, and returns what a profile is made of. If only a window
// was recorded, the run's start and end are the window's.
func (a *Analysis) Finish() (*attribution.Blame, *event.Catalog, event.Run) {
	blame, run := a.engine.Finish(), a.run
	if a.cutting != nil {
		a.cutting.reached = run
	}
	if window := blame.Window; window.Spans > 0 {
		seconds := func(ns int64) float64 { return time.Duration(ns).Seconds() }
		notice := fmt.Sprintf("Only a window was recorded: from %.3f s to %.3f s of a run of %.3f s",
			seconds(window.FirstOpen-run.Start), seconds(min(window.LastClose, run.End)-run.Start), seconds(run.End-run.Start))
		if window.Spans > 1 {
			notice += fmt.Sprintf(", in %d spans of %.3f s in all", window.Spans, seconds(window.Open))
		}
		run.Start, run.End = window.FirstOpen, min(window.LastClose, run.End)
		run.Notices.Note(event.Remark, notice+".")
	}
	return blame, &a.catalog, run
}

// Read adds the chunks of a recording. Of one that is truncated it adds those up to
// the break, and a notice.
func (a *Analysis) Read(in io.Reader) error {
	reader, err := recording.NewReader(in)
	if err != nil {
		return err
	}
	for chunk := range reader.Chunks {
		a.Add(chunk)
	}
	truncated, err := reader.Result()
	if truncated {
		a.run.End, a.run.UsedCUDA = max(a.run.End, a.run.Start, a.latest), a.run.UsedCUDA || a.latest != 0
		a.run.Notices.Note(event.Truncated, "The recording is truncated: this profile covers the run up to the break.")
	}
	return err
}

// Replay returns the profile of a recording.
func Replay(in io.Reader, policy attribution.Policy) (*profile.Profile, error) {
	a := New(policy)
	if err := a.Read(in); err != nil {
		return nil, err
	}
	blame, catalog, run := a.Finish()
	if policy == attribution.Overlap && blame.Timed {
		run.Notices.Note(event.Remark, "Waits are split among all work that was running (--blame overlap), whether they depended on it or not.")
	}
	return pprofout.Build(blame, catalog, run), nil
}
