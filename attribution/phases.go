package attribution

import "gpublame/attribution/event"

// This file tells the part of a run that repeats from one-off costs and pauses.
// A run's progress is measured in work submitted, so loading and compiling, however
// long, are only a little of it.

type phases struct {
	model       *streamModel
	sites       []siteHistory // by StackID
	firstLaunch int64
}

// lifetime is how far the run had got at the first and the last of some events.
type lifetime struct {
	first, last WorkID
	count       int64
}

func (l *lifetime) extend(progress WorkID) {
	if l.count++; l.count == 1 {
		l.first = progress
	}
	l.first, l.last = min(l.first, progress), max(l.last, progress)
}

// recurs says whether the events went on while the main loop ran, between two stages of
// progress. Those that come again from an earlier part of the run always do.
func (l *lifetime) recurs(since, total WorkID) bool {
	if since > 0 && l.first <= since {
		return l.count > 1
	}
	return l.count > 1 && (l.last-since)*startUpShare > total-since && (total-l.first)*shutDownShare >= total-since
}

// siteHistory is what is known of the calls from one stack.
type siteHistory struct {
	calls    lifetime
	longGaps lifetime // those that its launches ended, but for the first
}

func (ph *phases) history(stack event.StackID) *siteHistory {
	if int(stack) >= len(ph.sites) {
		ph.sites = append(ph.sites, make([]siteHistory, int(stack)+1-len(ph.sites))...)
	}
	return &ph.sites[stack]
}

// gapTag marks the rows of a long gap. Until the run ends, the Waiter of a gap that
// may be Repeating is the stack that ended it.
type gapTag struct {
	phase   Phase
	endedBy event.StackID
}

func (g gapTag) on(key Key) Key {
	key.Phase, key.Waiter = g.phase, g.endedBy
	return key
}

// tagGap classifies a long gap by the launch that ended it, and by what its thread did
// in a piece of it, which is all of it unless a boundary cuts it.
func (g *gapBlamer) tagGap(d *device, w *work, piece span, length int64, did *tally) gapTag {
	isOpen, seen := w.id == 0, piece.end-piece.start
	// One that goes on may yet become long enough.
	mostly := func(time, least int64) bool { return mostlyFills(time, seen, 0) && (length >= least || isOpen) }
	switch {
	case !isOpen && w.origin.firstUse == w.id:
		return gapTag{phase: OneOff}
	case mostly(did.unanswered, shortestRequestGap) || mostly(did.asleep, shortestRequestSleep):
		return gapTag{phase: AwaitingRequest}
	case isOpen && length > unusualGap*d.longestGap:
		return gapTag{phase: OneOff}
	case isOpen:
		return gapTag{}
	}
	if piece.end == w.start {
		g.phases.history(w.origin.Stack).longGaps.extend(w.id)
		d.longestGap = max(d.longestGap, length)
	}
	return gapTag{endedBy: w.origin.Stack}
}

// mostlyFills says whether some time is most of a gap that is no shorter than least.
func mostlyFills(time, gap, least int64) bool { return time > gap/4*3 && gap >= least }

// phaseOf settles a row's phase, now that the run or its part is known.
func (ph *phases) phaseOf(r *Row, since WorkID) Phase {
	history := &ph.history(r.Stack).calls
	switch {
	case r.Phase != Repeating:
		return r.Phase
	case r.Waiter != 0 && r.GPUIdle+r.Gaps > 0:
		history = &ph.history(r.Waiter).longGaps
	case r.Waiter != 0:
		history = &ph.history(r.Waiter).calls
	case r.Stack == 0 || history.count == 0:
		return Repeating // a sample's stack, or an orphan's
	}
	if history.recurs(since, ph.model.submitted) {
		return Repeating
	}
	return OneOff
}

// settle returns a ledger in which every row has its final key.
func (ph *phases) settle(booked *ledger, totals map[event.DeviceID]*DeviceTotals, since WorkID) *ledger {
	var settled ledger
	for r := range booked.all {
		key := r.Key
		if key.Phase = ph.phaseOf(&r.Row, since); r.WaitCause == 0 {
			key.Waiter = 0
		}
		settled.row(key).Add(&r.Values)
		if d := totals[r.Device]; d != nil && key.Phase == Repeating {
			d.RepeatingBusy += r.busy
			d.RepeatingIdle += r.GPUIdle
		}
	}
	return &settled
}
