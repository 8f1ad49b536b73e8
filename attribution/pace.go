package attribution

import "gpublame/attribution/internal/lead"

// This file carries a thread's lead from one call to the next, and from one thread
// to another that it hands work to.

// pace is where a thread stands in its process's course.
type pace struct {
	isOn        bool    // its latest call had GPU timing
	entered, at lead.ID // its lead before that call, and after
	call        span
	freeFrom    int64 // when its host work since then began
	moved       int64 // the start of its latest call that submitted or synced
	track       lead.Track
	launched    int64 // GPU time

	turns, collisions int64 // how often it called after another major thread, and during its call

	pauses  []*pause // that samples may yet fall in
	sampled sampled  // since its latest call

	// As far as its pauses are settled:
	owed      int64 // time saved by faster host code that no pause has had room for
	resumed   lead.ID
	resumedAt int64 // its latest pause that was spent blocked on a peer ended here
}

// pause is the time from one call of a thread to its next.
type pause struct {
	thread     *thread
	moment     lead.ID
	from       lead.ID
	peer       lead.ID // the lead of a thread that moved in the meantime
	bond       bond
	span             // from the start of the call before, whose samples count too
	idle, free int64 // the time between the calls, and that outside waits
	sampled    sampled
}

// bond is why a thread would take the lead of its peer.
type bond uint8

const (
	noBond     bond = iota
	ifBlocked       // only if it is seen to wait for one
	unlessBusy      // it launches too little to set the pace
	takesTurns      // they never call at the same time
)

// sampled is what the samples in a pause say.
type sampled struct {
	running, blocked bool
	onPeer           int64
	helpersSince     int64 // those that it waited for had all been running since
	saved, peerSaved int64 // by faster host code: its own, and that of those helpers
}

func (t *thread) isMinor() bool {
	return t.pace.launched == 0 || t.pace.launched < t.process.course.busiest/minorShare
}

// paceCall brings a thread's lead up to the start of a call.
func (e *Engine) paceCall(t *thread, call *Call, isSyncPoint bool) {
	c, p := &t.process.course, &t.pace
	if p.isOn = t.process.coverageAt(call.End) != NoTiming; !p.isOn {
		return
	}
	c.graph.CutIfLong(c.calling.end, isSyncPoint)
	if c.calling.end == 0 {
		c.calling.start = call.Start
	}
	c.calling.end = max(c.calling.end, call.End)

	next := pause{thread: t, from: p.at, span: span{p.call.start, call.Start}, idle: max(0, call.Start-p.call.end)}
	if c.latest != t {
		next.peer, next.bond = t.findPeer(call.Start)
	}
	if isSampled := next.idle >= shortPause || e.whatIf.hasHostSpeedups(); isSampled || next.bond > ifBlocked || c.graph.IsFar(p.at) {
		next.free, next.sampled = max(0, call.Start-p.freeFrom), p.sampled
		next.moment = c.graph.Add(next.causes(0, next.bond > ifBlocked))
		if p.at = next.moment; isSampled {
			kept := new(next)
			c.pauses, p.pauses = append(c.pauses, kept), append(p.pauses, kept)
		}
	}

	p.entered, p.call, p.freeFrom, p.sampled = p.at, span{call.Start, call.End}, call.Start, sampled{}
	if isSyncPoint {
		p.freeFrom = call.End
	}
	if isSyncPoint || call.Op.submits() {
		if p.moved, c.latest = call.Start, t; !t.isMinor() {
			c.latestMajor = t
		}
	}
}

// endCall notes that the run lasts at least until a major thread's call returns.
func (t *thread) endCall() {
	if graph := &t.process.course.graph; t.pace.isOn && !t.isMinor() {
		graph.Extend(&t.pace.track, graph.At(t.pace.at, t.pace.call.end))
	}
}

// findPeer returns the lead of the thread that this one may have been waiting for.
func (t *thread) findPeer(now int64) (lead.ID, bond) {
	c, p := &t.process.course, &t.pace
	hasMoved := func(other *thread) bool {
		return other != nil && other != t && max(other.pace.moved, other.pace.call.end) >= p.call.start
	}
	peer, how := c.latestMajor, unlessBusy
	switch {
	case !hasMoved(peer):
		if peer, how = c.latest, ifBlocked; !hasMoved(peer) {
			return 0, noBond
		}
	case p.call.end == 0:
		how = takesTurns // the thread may have been started by it
	case t.isMinor():
	case peer.pace.call.end > now:
		p.collisions, peer.pace.collisions, how = p.collisions+1, peer.pace.collisions+1, ifBlocked
	default:
		if p.turns, how = p.turns+1, takesTurns; p.collisions*turnsPerCollision > p.turns {
			how = ifBlocked
		}
	}
	if peer.pace.call.end > now {
		return peer.pace.entered, how
	}
	return peer.pace.at, how
}

// causes returns those of the pause's end, if its host work takes less time by saved.
func (p *pause) causes(saved int64, followsPeer bool) (own, other lead.Cause) {
	own = lead.Cause{From: p.from, Slack: saved}
	if !followsPeer {
		return own, own
	}
	return lead.Cause{From: p.from, Slack: max(saved, p.idle)}, lead.Cause{From: p.peer, Slack: saved}
}

// paceSamples puts a thread's samples from a stretch of time into its pauses.
func (e *Engine) paceSamples(t *thread, from, to int64) {
	p, passed := &t.pace, 0
	for _, next := range t.samples[before(t.samples, from):before(t.samples, to)] {
		for passed < len(p.pauses) && p.pauses[passed].end <= next.time {
			passed++
		}
		if passed < len(p.pauses) && p.pauses[passed].start <= next.time {
			e.addSample(&p.pauses[passed].sampled, t, &next.item)
		} else if passed == len(p.pauses) && p.call.start <= next.time {
			e.addSample(&p.sampled, t, &next.item)
		}
	}
	for passed < len(p.pauses) && p.pauses[passed].end <= to {
		passed++
	}
	p.pauses = dropFirst(p.pauses, passed)
}

func (e *Engine) addSample(sum *sampled, t *thread, sample *Sample) {
	sum.running, sum.blocked = sum.running || sample.State != Blocked, sum.blocked || sample.State == Blocked
	saved := e.whatIf.hostSaving(sample.Stack, sample.Weight)
	if !sample.OnPeer || sample.OnGIL {
		sum.saved += saved
		return
	}
	sum.onPeer = addCapped(sum.onPeer, sample.Weight)
	var byHelpers int64
	helpers := e.likelyCauses(t, sample)
	for _, helper := range helpers {
		sum.helpersSince = max(sum.helpersSince, helper.item.since)
		byHelpers += e.whatIf.hostSaving(helper.item.stack, sample.Weight) / int64(len(helpers))
	}
	if saved == 0 {
		saved = byHelpers
	}
	sum.peerSaved += saved
}

// settlePauses gives the pauses up to a moment their causes, now that their samples are known.
func (c *course) settlePauses(last lead.ID) {
	n := 0
	for ; n < len(c.pauses) && c.pauses[n].moment <= last; n++ {
		own, other := c.pauses[n].settle()
		c.graph.Set(c.pauses[n].moment, own, other)
	}
	c.pauses = dropFirst(c.pauses, n)
}

func (p *pause) settle() (own, other lead.Cause) {
	t, s := &p.thread.pace, &p.sampled
	follows := p.bond == takesTurns || p.bond == unlessBusy && (s.blocked || !s.running) || p.bond != noBond && s.onPeer > 0
	period := p.end - t.resumedAt
	// Helpers that never rested since their last result cannot give the next any sooner.
	isFed := !follows && s.helpersSince != 0 && s.helpersSince < t.resumedAt && s.onPeer > period/starvedShare
	if t.owed += s.saved; !follows && !isFed {
		t.owed += s.peerSaved
	}
	// A sample stands for more than a short pause, so the next ones take the rest.
	saved := min(t.owed, p.free)
	t.owed -= saved

	own, other = p.causes(saved, follows)
	if isFed {
		own.Slack += min(s.onPeer, p.idle)
		other = lead.Cause{From: t.resumed, Slack: int64(float64(period) * float64(s.peerSaved) / float64(s.onPeer))}
	}
	if s.onPeer > 0 {
		t.resumed, t.resumedAt = p.moment, p.end
	}
	return own, other
}

// runningSince returns from when a thread had run without a rest, up to a sample.
func (t *thread) runningSince(sample *Sample) int64 {
	if sample.Time-t.running.end > sample.Weight+shortRest {
		t.running.start = max(1, sample.Time-sample.Weight)
	}
	t.running.end = sample.Time
	return t.running.start
}
