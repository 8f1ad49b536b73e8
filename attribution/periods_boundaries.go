package attribution

import (
	"iter"
	"slices"

	"gpublame/attribution/event"
	"gpublame/attribution/loops"
)

// This file cuts a run at its boundaries. The early stages run ahead of the late ones, so
// what they book after a boundary is set aside until all have reached it.

// boundaries is where a run is cut.
type boundaries struct {
	pending    []*boundary
	next, last int64 // the first that is pending, or forever; the latest that was reached
}

// boundary holds what has been booked between it and the next.
type boundary struct {
	time   int64
	ledger ledger
	counts counts
	steps  loops.Steps // those that ended since the boundary before
}

func (s *boundaries) add(time int64) {
	if n := len(s.pending); time > s.last && (n == 0 || time > s.pending[n-1].time) {
		s.pending, s.next = append(s.pending, &boundary{time: time}), min(s.next, time)
	}
}

// before counts the pending boundaries at or before a time.
func (s *boundaries) before(time int64) int {
	n, _ := slices.BinarySearchFunc(s.pending, time, func(e *boundary, time int64) int {
		if e.time <= time {
			return -1
		}
		return 1
	})
	return n
}

// after returns the first pending boundary after a time, or forever.
func (s *boundaries) after(time int64) int64 {
	if n := s.before(time); n < len(s.pending) {
		return s.pending[n].time
	}
	return forever
}

// split yields the pieces that the pending boundaries cut an interval into.
func (s *boundaries) split(start, end int64) iter.Seq2[int64, int64] {
	return func(yield func(int64, int64) bool) {
		for start < end {
			cut := min(s.after(start), end)
			if !yield(start, cut) {
				return
			}
			start = cut
		}
	}
}

// reachBoundaries passes the boundaries up to a time before which all waits and samples are known.
func (e *Engine) reachBoundaries(known int64) {
	for e.books.boundaries.next <= known {
		time := e.books.boundaries.next
		for _, d := range e.registry.devices {
			e.gaps.explain(d, time)
			e.gaps.cutGap(d, time)
		}
		for _, p := range e.registry.processes {
			if c := p.gain; c.calling.end < time {
				c.graph.Cut(c.calling.end)
			}
		}
		e.gain.replayAll(time)
		e.passBoundary(false)
	}
	e.periods.countWindow(&e.books.window, known)
}

// meetDeadline passes boundaries whether or not all before them is known.
func (e *Engine) meetDeadline(deadline int64, overdue []event.Call) {
	e.books.window.apply(max(deadline, e.inbox.watermark))
	for i := range overdue {
		e.waits.prepay(&overdue[i], e.inbox.watermark)
	}
	for e.advance(); e.books.boundaries.next <= deadline; {
		e.passBoundary(true)
	}
}

func (e *Engine) passBoundary(lags bool) {
	s := &e.books.boundaries
	passed := s.pending[0]
	for _, t := range e.registry.threads {
		e.gaps.settlePools(t)
	}
	for _, d := range e.registry.devices {
		if d.feeder != nil {
			e.gaps.settlePools(d.feeder) // it may have been forgotten
		}
	}
	e.periods.countWindow(&e.books.window, passed.time)
	e.steps.cutBefore(passed.time)
	e.handOut(passed.steps)
	s.pending = dropFirst(s.pending, 1)
	s.last, s.next = passed.time, s.after(passed.time)
	e.periods.lags = lags
	if e.periods.reached != nil {
		e.periods.reached(passed.time)
	}
	e.books.counts.add(passed.counts)
	for r := range passed.ledger.all {
		e.books.ledger.row(r.Key).take(r)
	}
}
