package attribution

import (
	"iter"
	"slices"

	"gpublame/attribution/event"
)

// This file cuts a run at its edges. The early stages run ahead of the late ones, so
// what they book after an edge is set aside until all have reached it.

// edges is where a run is cut.
type edges struct {
	pending    []*edge
	next, last int64 // the first that is pending, or forever; the latest that was reached
	submitted  WorkID
	lags       bool // the last was due before all that it follows was known
	reached    func(time int64)

	parts []*Period
	whole *Period // nil until an edge is reached

	window      WindowTotals // since the last
	windowUntil int64
}

// edge holds what has been booked between it and the next.
type edge struct {
	time   int64
	ledger ledger
	counts counts
}

func (s *edges) add(time int64) {
	if n := len(s.pending); time > s.last && (n == 0 || time > s.pending[n-1].time) {
		s.pending, s.next = append(s.pending, &edge{time: time}), min(s.next, time)
	}
}

// before counts the pending edges at or before a time.
func (s *edges) before(time int64) int {
	n, _ := slices.BinarySearchFunc(s.pending, time, func(e *edge, time int64) int {
		if e.time <= time {
			return -1
		}
		return 1
	})
	return n
}

// after returns the first pending edge after a time, or forever.
func (s *edges) after(time int64) int64 {
	if n := s.before(time); n < len(s.pending) {
		return s.pending[n].time
	}
	return forever
}

// split yields the pieces that the pending edges cut an interval into.
func (s *edges) split(start, end int64) iter.Seq2[int64, int64] {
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

// booksAt returns where to book what happened at a time. What comes too late for its
// own part goes into the present one.
func (e *Engine) booksAt(time int64) (*ledger, *counts) {
	if time < e.edges.next {
		return &e.ledger, &e.counts
	}
	later := e.edges.pending[e.edges.before(time)-1]
	return &later.ledger, &later.counts
}

// rowAt returns a row, or its namesake after an edge.
func (e *Engine) rowAt(r *row, time int64) *row {
	if time < e.edges.next {
		return r
	}
	later, _ := e.booksAt(time)
	return later.row(r.Key)
}

// reachEdges passes the edges up to a time before which all waits and samples are known.
func (e *Engine) reachEdges(known int64) {
	for e.edges.next <= known {
		time := e.edges.next
		for _, d := range e.devices {
			e.explainGaps(d, time)
			e.cutGap(d, time)
		}
		for _, p := range e.processes {
			if c := &p.course; c.calling.end < time {
				c.graph.Cut(c.calling.end)
			}
		}
		e.replayCourses(time)
		e.passEdge(false)
	}
	e.countWindow(known)
}

// meetDeadline passes edges whether or not all before them is known.
func (e *Engine) meetDeadline(deadline int64, overdue []event.Call) {
	e.window.apply(max(deadline, e.watermark))
	for i := range overdue {
		e.prepay(&overdue[i])
	}
	for e.advance(); e.edges.next <= deadline; {
		e.passEdge(true)
	}
}

func (e *Engine) passEdge(lags bool) {
	s := &e.edges
	passed := s.pending[0]
	for _, t := range e.threads {
		e.settlePools(t)
	}
	for _, d := range e.devices {
		if d.feeder != nil {
			e.settlePools(d.feeder) // it may have been forgotten
		}
	}
	e.countWindow(passed.time)
	e.handOut()
	s.pending = dropFirst(s.pending, 1)
	s.last, s.next, s.lags, s.submitted = passed.time, s.after(passed.time), lags, e.submitted
	if s.reached != nil {
		s.reached(passed.time)
	}
	e.counts.add(passed.counts)
	for r := range passed.ledger.all {
		e.ledger.row(r.Key).take(r)
	}
}

// countWindow notes how long the window has been open since the last edge.
func (e *Engine) countWindow(until int64) {
	s := &e.edges
	for start, end := range e.window.within(s.windowUntil, until) {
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

// cutGap blames the part before an edge of a gap that goes on. If the work that ends
// it is not known yet, the thread that last gave the device work is taken to launch it.
func (e *Engine) cutGap(d *device, time int64) {
	opened, isOpen := e.window.openSince(time - 1)
	if !isOpen || !d.started || d.reached >= time {
		return
	}
	ender := work{origin: d.fedBy, thread: d.feeder, start: time, returned: time, orphan: d.feeder == nil}
	if upcoming := d.upcoming.entries; len(upcoming) > 0 && !upcoming[0].item.orphan {
		ender = *upcoming[0].item
	} else if d.feeder != nil && d.feeder.process.end < time {
		return // that work may well have been the last
	}
	start := max(d.reached, opened)
	from := max(d.idleFrom(time), start)
	d.totals.Unknown += from - start
	d.totals.Idle += time - from
	if from < time {
		e.blameGap(d, from, time, &ender)
		d.cutAt = time
	}
	d.reached, d.totals.LastEnd = time, time
}
