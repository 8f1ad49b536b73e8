package attribution

import (
	"maps"
	"slices"

	"gpublame/attribution/event"
	"gpublame/attribution/internal/lead"
)

// This file gives the blame of parts of a run while it goes on. Each amount is booked
// between two edges, and the whole run is their sum, so parts add up exactly.

// Period gathers the blame between two edges.
type Period struct {
	engine   *Engine
	start    int64
	ledger   ledger
	window   WindowTotals
	together []maskingGroup

	// As they were at its start:
	counts    counts
	submitted WorkID
	unknown   map[event.DeviceID]int64
}

// maskingGroup is sync points that mask each other, and what they have gained as such.
type maskingGroup struct {
	members []event.StackID
	gain    int64
}

// OnBoundary sets a function that is called from within Add and Finish, once all before
// an edge has been counted. Parts begin and end in it.
func (e *Engine) OnBoundary(reached func(time int64)) { e.edges.reached = reached }

// HasLaunched reports whether any work has been seen yet.
func (e *Engine) HasLaunched() bool { return e.submitted > 0 }

// BeginPeriod starts a part at the edge that has just been reached, or at the run's start.
func (e *Engine) BeginPeriod() *Period {
	p := &Period{engine: e, start: e.edges.last, counts: e.counts, submitted: e.edges.submitted, unknown: map[event.DeviceID]int64{}}
	for id, d := range e.devices {
		p.unknown[id] = d.totals.Unknown
	}
	e.edges.parts = append(e.edges.parts, p)
	return p
}

// Drop lets go of a part.
func (p *Period) Drop() {
	p.engine.edges.parts = slices.DeleteFunc(p.engine.edges.parts, func(other *Period) bool { return other == p })
}

// End returns the blame up to the edge that has just been reached, or after Finish
// up to the run's end.
func (p *Period) End() *Blame {
	p.Drop()
	e := p.engine
	blame := &Blame{
		Window: p.window, Together: membersOf(p.together), Timed: e.timed, Lags: e.edges.lags,
		Kernels: e.counts.kernels - p.counts.kernels, UnmatchedWork: e.counts.unmatched - p.counts.unmatched, UntimedLaunches: e.counts.untimed - p.counts.untimed,
	}
	blame.Window.Limited = e.window.totals.Limited
	totals := map[event.DeviceID]*DeviceTotals{}
	for id, d := range e.devices {
		if first := max(d.totals.FirstStart, p.start); d.started {
			last := max(first, min(d.totals.LastEnd, e.edges.last))
			totals[id] = &DeviceTotals{Device: id, FirstStart: first, LastEnd: last, Unknown: d.totals.Unknown - p.unknown[id]}
		}
	}
	for r := range p.ledger.all {
		if t := totals[r.Device]; t != nil {
			t.Busy, t.Idle = t.Busy+r.busy, t.Idle+r.GPUIdle
		}
	}
	e.settle(blame, &p.ledger, totals, p.submitted)
	return blame
}

// handOut moves what has been booked since the last edge into the parts that are open.
func (e *Engine) handOut() {
	s := &e.edges
	if s.whole == nil {
		s.whole = e.BeginPeriod()
	}
	gains, groups := map[event.StackID]int64{}, e.together()
	e.gains = lead.Gains{}
	for r := range e.ledger.all {
		if r.Values == (Values{}) && r.busy == 0 {
			continue
		}
		for _, p := range s.parts {
			p.ledger.row(r.Key).take(r)
		}
		if r.Gain != 0 {
			gains[r.Stack] += r.Gain
		}
		r.Values, r.busy = Values{}, 0
	}
	for _, p := range s.parts {
		p.window.join(s.window)
		for _, members := range groups {
			p.addGroup(maskingGroup{members, gains[members[len(members)-1]]})
		}
	}
	s.window = WindowTotals{}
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

// settle gives a blame its rows and devices, with phases as they look from some progress on.
func (e *Engine) settle(blame *Blame, booked *ledger, totals map[event.DeviceID]*DeviceTotals, since WorkID) {
	blame.Rows = e.settlePhases(booked, totals, since).rows()
	for _, id := range slices.Sorted(maps.Keys(totals)) {
		blame.Devices = append(blame.Devices, *totals[id])
	}
}
