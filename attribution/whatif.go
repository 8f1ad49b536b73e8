package attribution

import (
	"gpublame/attribution/event"
	"gpublame/attribution/internal/depgraph"
)

// Change is a way in which a program could be different.
type Change struct {
	// How many times faster some kernels run, and the host code in some stacks.
	Kernels map[event.KernelID]float64
	Host    map[event.StackID]float64
	// Each set of waiting stacks is removed in turn, on top of the above.
	Removals []map[event.StackID]bool
}

// WhatIf predicts the effects of a change, from a stream of events.
type WhatIf struct {
	engine       *Engine
	change       Change
	outcomes     outcomes
	pieceSavings map[*work]int64 // scratch space
}

// NewWhatIf starts a prediction.
func NewWhatIf(change Change) *WhatIf {
	w := &WhatIf{change: change, pieceSavings: map[*work]int64{}}
	w.startEngine()
	return w
}

func (w *WhatIf) startEngine() {
	w.engine = New(CriticalPath)
	w.engine.gain.whatIf = w
}

// BeginPart comes before the events of a run, or of each file of a job. It does what an Engine's FindCollectives and
// Keep do, for the run at the change's speeds. Ranks hold each other up only if the dependencies fit.
func (w *WhatIf) BeginPart(catalog *event.Catalog, alsoCollectives []string, kept *Dependencies) {
	w.engine.drain()
	w.startEngine()
	w.engine.FindCollectives(catalog, alsoCollectives)
	w.engine.logs.areUnwanted, w.engine.model.sleeps.catalog = true, catalog
	w.engine.Keep(kept)
}

// Add takes the next batch, and keeps no reference to it.
func (w *WhatIf) Add(batch *event.Batch) { w.engine.Add(batch) }

// Finish returns how much sooner the run would end, for each of the change's removals.
func (w *WhatIf) Finish() []int64 {
	w.engine.drain()
	if kept := w.engine.gain.kept; kept.AreWhole() && kept.SpanRanks() {
		return kept.Saved(w.change.Removals)
	}
	return w.outcomes.saved(len(w.change.Removals))
}

func (w *WhatIf) add(c *processGain, digest *depgraph.Digest) {
	if c.forecast == nil {
		c.forecast = newForecast(w.change.Removals)
	}
	c.forecast.Add(digest)
}

// An engine that predicts nothing calls the following on nil.

func (w *WhatIf) finish(c *processGain) {
	if w != nil && c.forecast != nil {
		w.outcomes.add(c.calling.start, c.forecast)
	}
}

func (w *WhatIf) hasHostSpeedups() bool { return w != nil && len(w.change.Host) > 0 }

func (w *WhatIf) hostSaving(stack event.StackID, time int64) int64 {
	if w == nil {
		return 0
	}
	return saving(time, w.change.Host[stack])
}

// kernelSaving returns how much sooner the last of a call's pieces of work would end.
func (w *WhatIf) kernelSaving(pieces []entry[*work]) int64 {
	if w == nil || len(w.change.Kernels) == 0 {
		return 0
	}
	var predicted int64
	for _, next := range pieces {
		piece := next.item
		saved := w.pieceSavings[piece.pred.work] + saving(piece.end-piece.start, w.change.Kernels[piece.origin.Leaf.Kernel])
		if predicted = max(predicted, piece.end-saved); len(pieces) > 1 {
			w.pieceSavings[piece] = saved
		}
	}
	clear(w.pieceSavings)
	return pieces[len(pieces)-1].time - predicted
}

// saving takes a factor of 0 for no change.
func saving(time int64, factor float64) int64 {
	if factor == 0 {
		return 0
	}
	return time - int64(float64(time)/factor)
}
