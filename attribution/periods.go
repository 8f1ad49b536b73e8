package attribution

import (
	"maps"
	"slices"

	"gpublame/attribution/event"
	"gpublame/attribution/internal/depgraph"
	"gpublame/attribution/loops"
)

// This file gives the blame of periods of a run while it goes on. Each amount is booked
// between two boundaries, and the whole run is their sum, so periods add up exactly.

// periods hands the blame out to the periods that are open.
type periods struct {
	open    []*Period
	whole   *Period // nil until a boundary is reached
	reached func(time int64)

	lags bool // the last boundary was due before all that it follows was known

	window      WindowTotals // since the last boundary
	windowUntil int64
}

// Period gathers the blame between two boundaries.
type Period struct {
	engine   *Engine
	start    int64
	ledger   ledger
	window   WindowTotals
	together []maskingGroup
	steps    loops.Steps
	longGaps longGaps

	// As they were at its start:
	counts  counts
	devices map[event.DeviceID]DeviceTotals
}

// maskingGroup is sync points that mask each other, and what they have gained as such.
type maskingGroup struct {
	members []event.StackID
	gain    int64
}

// OnBoundary sets a function that is called from within Add and Finish, once all before
// a boundary has been counted. Periods begin and end in it.
func (e *Engine) OnBoundary(reached func(time int64)) { e.periods.reached = reached }

// HasLaunched reports whether any work has been seen yet.
func (e *Engine) HasLaunched() bool { return e.model.submitted > 0 }

// BeginPeriod starts a period at the boundary that has just been reached, or at the run's start.
func (e *Engine) BeginPeriod() *Period {
	p := &Period{engine: e, start: e.books.boundaries.last, counts: e.books.counts, steps: loops.Steps{}, devices: map[event.DeviceID]DeviceTotals{}}
	for id, d := range e.registry.devices {
		p.devices[id] = d.totals
	}
	e.periods.open = append(e.periods.open, p)
	return p
}

// Drop lets go of a period.
func (p *Period) Drop() {
	p.engine.periods.open = slices.DeleteFunc(p.engine.periods.open, func(other *Period) bool { return other == p })
}

// End returns the blame up to the boundary that has just been reached, or after Finish
// up to the run's end.
func (p *Period) End() *Blame {
	p.Drop()
	e := p.engine
	blame := &Blame{
		Window: p.window, Together: membersOf(p.together), Timed: e.timed, SamplePeriod: e.samples.period, Lags: e.periods.lags,
		Kernels: e.books.counts.kernels - p.counts.kernels, UnmatchedWork: e.books.counts.unmatched - p.counts.unmatched, UntimedLaunches: e.books.counts.untimed - p.counts.untimed,
	}
	blame.Window.Limited = e.books.window.totals.Limited
	totals := map[event.DeviceID]*DeviceTotals{}
	for id, d := range e.registry.devices {
		if first := max(d.totals.FirstStart, p.start); d.started {
			last := max(first, min(d.totals.LastEnd, e.books.boundaries.last))
			totals[id] = &DeviceTotals{
				Device: id, FirstStart: first, LastEnd: last,
				Unknown: d.totals.Unknown - p.devices[id].Unknown, Unexplained: d.totals.Unexplained - p.devices[id].Unexplained,
			}
		}
	}
	for r := range p.ledger.all {
		if t := totals[r.Device]; t != nil {
			t.Busy, t.Idle = t.Busy+r.busy, t.Idle+r.GPUIdle
		}
	}
	e.settle(blame, p, totals)
	return blame
}

// handOut moves what has been booked since the last boundary into the periods that are open.
func (e *Engine) handOut(steps loops.Steps) {
	s := &e.periods
	if s.whole == nil {
		s.whole = e.BeginPeriod()
	}
	gains, groups := map[event.StackID]int64{}, e.gain.together()
	e.gain.gains = depgraph.Gains{}
	for r := range e.books.ledger.all {
		if r.Values == (Values{}) && r.busy == 0 && r.slowed == 0 && r.alone == 0 {
			continue
		}
		for _, p := range s.open {
			p.ledger.row(r.Key).take(r)
		}
		if r.Gain != 0 {
			gains[r.Stack] += r.Gain
		}
		r.Values, r.busy, r.slowed, r.alone = Values{}, 0, 0, 0
	}
	for _, p := range s.open {
		p.window.join(s.window)
		p.addSteps(steps, e.gaps.longest)
		p.addGroups(groups, gains)
	}
	s.window, e.gaps.longest = WindowTotals{}, nil
}

func (p *Period) addSteps(steps loops.Steps, gaps longGaps) {
	p.steps.Add(steps)
	for _, gap := range gaps {
		p.longGaps.add(gap)
	}
}

// addGroups takes the gains by stack. That of a group is on its last member.
func (p *Period) addGroups(groups [][]event.StackID, gains map[event.StackID]int64) {
	for _, members := range groups {
		p.addGroup(maskingGroup{members, gains[members[len(members)-1]]})
	}
}

// addGroup keeps no stack in two groups: of those that overlap, the greater gain stays.
func (p *Period) addGroup(added maskingGroup) {
	overlaps := func(g maskingGroup) bool {
		return slices.ContainsFunc(g.members, func(member event.StackID) bool { return slices.Contains(added.members, member) })
	}
	var rivals int64
	for i, g := range p.together {
		if slices.Equal(g.members, added.members) {
			p.together[i].gain += added.gain
			return
		}
		if overlaps(g) {
			rivals += g.gain
		}
	}
	if added.gain >= rivals {
		p.together = append(slices.DeleteFunc(p.together, overlaps), added)
	}
}

func membersOf(groups []maskingGroup) (members [][]event.StackID) {
	for _, g := range groups {
		members = append(members, g.members)
	}
	return members
}

// settle gives a blame its loops, rows and devices.
func (e *Engine) settle(blame *Blame, booked *Period, totals map[event.DeviceID]*DeviceTotals) {
	var during loops.During
	blame.Loops, during = e.steps.tracker.Result(booked.steps, booked.start)
	// With no GPU times there is no verdict to fall back on the whole run.
	if first := e.steps.firstLaunch; during.Host == nil && !e.timed && first != 0 {
		during.Host = loops.Spans{{Start: first, End: forever}}
	}
	blame.Rows = e.phases.settle(&booked.ledger, booked.longGaps, during, totals).rows()
	e.settleCollectives(blame, booked, during)
	blame.SmallGrids, blame.United, blame.CallsBack = e.books.smallGrids(), e.gain.united, e.model.callsBack
	for _, id := range slices.Sorted(maps.Keys(totals)) {
		blame.Devices = append(blame.Devices, *totals[id])
	}
}

// countWindow notes how long the window has been open since the last boundary.
func (s *periods) countWindow(window *window, until int64) {
	for start, end := range window.within(s.windowUntil, until) {
		s.window.join(WindowTotals{Spans: 1, FirstOpen: start, LastClose: end, Open: end - start})
	}
	s.windowUntil = max(s.windowUntil, until)
}

// join adds later spans.
func (w *WindowTotals) join(later WindowTotals) {
	switch {
	case later.Spans == 0:
		return
	case w.Spans == 0:
		w.FirstOpen = later.FirstOpen
	case w.LastClose == later.FirstOpen:
		w.Spans--
	}
	w.Spans, w.LastClose, w.Open = w.Spans+later.Spans, later.LastClose, w.Open+later.Open
}
