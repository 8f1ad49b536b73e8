package attribution

import (
	"cmp"
	"slices"
	"time"

	"gpublame/attribution/event"
	"gpublame/attribution/loops"
)

// This file gives the blame of a run that goes on, for a draft of its profile. Unlike a
// boundary, that leaves no trace in the final blame.

// SoFar returns what has been counted of the whole run.
func (e *Engine) SoFar() *Blame {
	e.advance() // which may reach the first boundary
	whole := e.periods.whole
	if whole == nil {
		whole = &Period{engine: e}
	}
	blame := whole.SoFar()
	window := e.books.window
	if last := window.spans[len(window.spans)-1]; window.totals.Limited && last.end == forever {
		window.count(span{last.start, max(last.start, e.inbox.watermark)})
	}
	blame.Window = window.totals
	return blame
}

// SoFar returns what has been counted of a period that has not ended.
func (p *Period) SoFar() *Blame {
	e, draft := p.engine, *p
	draft.ledger, draft.together = ledger{}, slices.Clone(p.together)
	for r := range p.ledger.all {
		draft.ledger.row(r.Key).take(r)
	}
	draft.window.join(e.periods.window)
	draft.steps, draft.longGaps = loops.Steps{}, nil
	draft.addSteps(p.steps, p.longGaps)
	draft.addSteps(e.steps.tracker.Recent(), e.gaps.longest)
	e.addGainsSoFar(&draft)
	e.addPoolsSoFar(&draft)

	last, lags := e.books.boundaries.last, e.periods.lags
	defer func() { e.books.boundaries.last, e.periods.lags = last, lags }()
	e.books.boundaries.last, e.periods.lags = forever, false
	return draft.End()
}

// addGainsSoFar adds the rows as they would be if every graph ended here. A replay
// changes only the rows' gains, their shares of the recorder's cost and the threads' cursors, which are put back.
func (e *Engine) addGainsSoFar(draft *Period) {
	rowGains, cursors := map[*row][2]int64{}, map[*thread]cursor{}
	for r := range e.books.ledger.all {
		if r.Gain != 0 || r.slowed != 0 {
			rowGains[r] = [2]int64{r.Gain, r.slowed}
		}
	}
	model := gainModel{gains: e.gain.gains.Copy()}
	seen := map[*processGain]bool{}
	for _, p := range e.registry.processes {
		if seen[p.gain] {
			continue
		}
		seen[p.gain] = true
		for _, interval := range p.gain.intervals {
			cursors[interval.thread] = interval.thread.cursor
		}
		model.finish(&process{gain: &processGain{graph: p.gain.graph.Copy(), calling: p.gain.calling, intervals: slices.Clone(p.gain.intervals)}})
	}
	for t, before := range cursors {
		t.cursor = before
	}
	groups, gains := model.together(), map[event.StackID]int64{}
	for r := range e.books.ledger.all {
		draft.ledger.row(r.Key).take(r)
		gains[r.Stack] += r.Gain
		r.Gain, r.slowed = rowGains[r][0], rowGains[r][1]
	}
	draft.addGroups(groups, gains)
}

// addPoolsSoFar adds the short gaps that have not yet been shared out.
func (e *Engine) addPoolsSoFar(draft *Period) {
	gaps := e.gaps
	gaps.books = &books{ledger: draft.ledger}
	for _, t := range e.registry.threads {
		pools := t.pools
		gaps.settlePools(t)
		t.pools = pools
	}
	draft.ledger = gaps.books.ledger
}

// DeviceTime returns how long the devices have been busy so far, and how much of their time nothing explains.
func (e *Engine) DeviceTime() (busy, unexplained time.Duration) {
	e.advance()
	for _, d := range e.registry.devices {
		busy, unexplained = busy+time.Duration(d.totals.Busy), unexplained+time.Duration(d.totals.Unexplained)
	}
	return busy, unexplained
}

// WaitSoFar returns a draft's row for what has not been booked of a call in progress.
func (e *Engine) WaitSoFar(call *event.Call) Row {
	t, start := e.registry.thread(call.Thread), call.Start
	if n := len(t.prepaid); n > 0 {
		start = max(start, t.prepaid[n-1].end)
	}
	var waited int64
	for from, to := range e.books.window.within(start, call.End) {
		waited += to - from
	}
	reason := cmp.Or(t.overdueReason(call), event.OtherReason)
	return Row{Key{Stack: call.Stack, Group: t.Group, Device: call.Device, Reason: reason, Leaf: event.Leaf{Kind: event.Unknown}}, Values{Wait: waited, WaitCause: waited}}
}
