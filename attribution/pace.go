package attribution

import (
	"gpublame/attribution/event"
	"gpublame/attribution/internal/lead"
)

// This file carries a thread's lead from one call to the next, and from one thread
// to another that it hands work to.

// pace is where a thread stands in its process's course.
type pace struct {
	isOn        bool    // its latest call had GPU timing, and gain is wanted
	entered, at lead.ID // its lead before that call, and after
	call        span
	isSyncPoint bool
	track       lead.Track
	lastWork    lead.Event
	launched    int64 // GPU time

	turns, collisions int64 // how often it called after another major thread, and during its call

	pauses  []int   // the numbers of those that samples may yet fall in
	sampled sampled // since its latest call
	helpers helpers

	// As far as its pauses are settled:
	owed  int64   // time saved by faster host code that no pause has had room for
	fed   lead.ID // when it last got a result from helpers that work ahead
	fedAt int64
}

// bond is why a thread would take the lead of its peer.
type bond uint8

const (
	noBond     bond = iota
	ifBlocked       // only if it is seen to wait for one
	unlessBusy      // it launches too little to set the pace
	takesTurns      // they do not call at the same time
)

func (t *thread) isMinor() bool {
	return t.pace.launched == 0 || t.pace.launched < t.process.course.busiest/minorShare
}

// paceCall brings a thread's lead up to the start of a call.
func (e *Engine) paceCall(t *thread, call *event.Call, isSyncPoint bool) {
	c, p := &t.process.course, &t.pace
	if p.isOn = !e.skipsGain && t.process.coverageAt(call.End) != event.NoTiming; !p.isOn {
		return
	}
	if call.End >= e.edges.next && e.edges.after(c.calling.end) <= call.End {
		c.graph.Cut(c.calling.end)
	}
	c.graph.CutIfLong(c.calling.end, isSyncPoint)
	if c.calling.end == 0 {
		c.calling.start = call.Start
	}
	c.calling.end = max(c.calling.end, call.End)

	peer, how := t.findPeer(call.Start)
	idle := max(0, call.Start-p.call.end)
	if isSampled := idle >= shortPause && how != takesTurns || e.whatIf.hasHostSpeedups(); isSampled || how > ifBlocked || c.graph.IsFar(p.at) {
		next := pause{
			thread: t, from: p.at, peer: peer, bond: how, span: span{p.call.start, call.Start},
			idle: idle, free: idle, drained: p.lastWork.Before(p.call.end), sampled: p.sampled,
		}
		if !p.isSyncPoint {
			next.free += p.call.end - p.call.start
		}
		next.moment = c.graph.Add(next.causes(0, how > ifBlocked))
		if p.at = next.moment; isSampled {
			p.pauses, c.pauses = append(p.pauses, c.settled+len(c.pauses)), append(c.pauses, next)
		}
	}

	p.entered, p.call, p.isSyncPoint, p.sampled = p.at, span{call.Start, call.End}, isSyncPoint, sampled{}
	if isSyncPoint || call.Op.Submits() {
		// Storing a pointer is dear while the garbage collector runs.
		if c.latest != t {
			c.latest = t
		}
		if c.latestMajor != t && !t.isMinor() {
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
	hasMoved := func(other *thread) bool { return other != nil && other != t && other.pace.call.end >= p.call.start }
	peer, how := c.latestMajor, unlessBusy
	switch {
	case !hasMoved(peer):
		if peer, how = c.latest, ifBlocked; !hasMoved(peer) {
			return 0, noBond
		}
	case p.call.end == 0:
		how = takesTurns // it may have started this thread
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
