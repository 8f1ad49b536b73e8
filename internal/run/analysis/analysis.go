// Package analysis takes the chunks of a run, live or from a recording, through
// attribution to the typed run. Both ways share this code, so a replay gives the live result.
package analysis

import (
	"fmt"
	"io"
	"slices"
	"time"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/attribution/loops"
	"gpublame/internal/recording"
	"gpublame/internal/run"
	"gpublame/internal/run/source"
)

// Analysis is a run in the making.
type Analysis struct {
	engine    *attribution.Engine
	tracker   *loops.Tracker
	catalog   event.Catalog
	facts     event.Run
	processes processSpans
	latest    int64
	cutting   *cutting // nil unless periods are wanted
}

// New starts an analysis that divides waits by the given policy.
func New(policy attribution.Policy) *Analysis {
	a := &Analysis{engine: attribution.New(policy)}
	a.tracker = a.engine.FindLoops(&a.catalog)
	a.AlsoCollectives(nil)
	return a
}

// AlsoCollectives names kernels that are, though no table says so. It must come before the first chunk.
func (a *Analysis) AlsoCollectives(kernels []string) { a.engine.FindCollectives(&a.catalog, kernels) }

// CountOnly is that of loops.Tracker.
func (a *Analysis) CountOnly(steps loops.Chosen) { a.tracker.CountOnly(steps) }

// Add takes the next chunk, and keeps no reference to its events.
func (a *Analysis) Add(chunk *recording.Chunk) {
	a.catalog.Append(&chunk.Catalog)
	if chunk.Run != nil {
		a.facts = *chunk.Run
	}
	if a.cutting != nil {
		a.cutting.addBoundaries(chunk.Events.Boundaries, a.facts)
	}
	a.engine.Add(&chunk.Events)
	a.processes.add(chunk.Events.Work)
	for i := range chunk.Events.Calls {
		a.latest = max(a.latest, chunk.Events.Calls[i].End)
	}
}

// DeviceTime is that of attribution.Engine.
func (a *Analysis) DeviceTime() (busy, unexplained time.Duration) { return a.engine.DeviceTime() }

// AwaitedRequestAt is that of attribution.Engine.
func (a *Analysis) AwaitedRequestAt() int64 { return a.engine.AwaitedRequestAt() }

// Keep is that of attribution.Engine.
func (a *Analysis) Keep(dependencies *attribution.Dependencies) { a.engine.Keep(dependencies) }

// Run ends the analysis.
func (a *Analysis) Run() *run.Run {
	r, _, _ := a.Finish()
	return r
}

// Finish is Run, and also returns what the run was made of, under the identifiers that
// the events have. If only a window counts, the run starts and ends with that.
func (a *Analysis) Finish() (*run.Run, *attribution.Blame, *event.Catalog) {
	blame, facts := a.engine.Finish(), a.facts
	if a.cutting != nil {
		a.cutting.reached = facts
	}
	facts = a.inWindow(facts, blame.Window)
	r := run.Of(blame, &a.catalog, facts)
	r.SideBySide = a.processes.sideBySide(facts.Start, facts.End)
	return r, blame, &a.catalog
}

// SoFar returns what has been counted of a run that goes on, with more notices, and with some calls in progress as waits.
func (a *Analysis) SoFar(notices event.Notices, inProgress []event.Call) *Snapshot {
	blame, facts := a.engine.SoFar(), a.facts
	for i := range inProgress {
		blame.Rows = append(blame.Rows, a.engine.WaitSoFar(&inProgress[i]))
	}
	facts.Notices = slices.Concat(facts.Notices, notices)
	facts = a.inWindow(facts, blame.Window)
	return &Snapshot{blame: blame, catalog: a.catalog, facts: facts, sideBySide: a.processes.sideBySide(facts.Start, facts.End)}
}

func (a *Analysis) inWindow(facts event.Run, window attribution.WindowTotals) event.Run {
	if window.Spans > 0 {
		seconds := func(ns int64) float64 { return time.Duration(ns).Seconds() }
		notice := fmt.Sprintf("Only a window counts: from %.3f s to %.3f s of a run of %.3f s",
			seconds(window.FirstOpen-facts.Start), seconds(min(window.LastClose, facts.End)-facts.Start), seconds(facts.End-facts.Start))
		if window.Spans > 1 {
			notice += fmt.Sprintf(", in %d spans of %.3f s in all", window.Spans, seconds(window.Open))
		}
		facts.Start, facts.End = window.FirstOpen, min(window.LastClose, facts.End)
		facts.CostNs = a.engine.InWindow(facts.CostNs)
		facts.Notices.Note(event.Remark, notice+".")
	}
	return facts
}

// ReadSource adds the chunks of a source. Of one that is truncated it adds those up to
// the break, and a notice.
func (a *Analysis) ReadSource(reader source.Source) error {
	for chunk := range reader.Chunks {
		a.Add(chunk)
	}
	truncated, err := reader.Result()
	if truncated {
		a.facts.End, a.facts.UsedCUDA = max(a.facts.End, a.facts.Start, a.latest), a.facts.UsedCUDA || a.latest != 0
		a.facts.Notices.Note(event.Truncated, "The recording is truncated: this profile covers the run up to the break.")
	}
	return err
}

// Replay returns the run of a recording.
func Replay(in io.Reader, policy attribution.Policy) (*run.Run, error) {
	reader, err := source.Open(in)
	if err != nil {
		return nil, err
	}
	return ReplaySource(reader, policy)
}

// ReplaySource is Replay for a source that is open.
func ReplaySource(reader source.Source, policy attribution.Policy) (*run.Run, error) {
	a := New(policy)
	if err := a.ReadSource(reader); err != nil {
		return nil, err
	}
	r := a.Run()
	if policy == attribution.Overlap && r.Timed {
		r.Notices.Note(event.Remark, "Waits are split among all work that was running (--blame overlap), whether they depended on it or not.")
	}
	return r, nil
}
