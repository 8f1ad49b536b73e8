// Package depgraph works out how much earlier a run would end after a change.
//
// A run is a graph of moments: a kernel ends, a call returns. Each moment has two
// causes, and each cause has a slack: how much earlier than needed it came. A moment
// saves as much time as its tighter cause allows:
//
//	saved(moment) = min(saved(a) + slack(a), saved(b) + slack(b))
//
// Say a loop launches a kernel of 8 ms, syncs, and works for 5 ms on the host. The end
// of kernel 2 has as causes the sync's return, with no slack, and kernel 1, with 5 ms.
// Removing the sync saves its thread 8 ms, so kernel 2 saves min(8+0, 0+5) = 5 ms.
//
// One cause of every moment has no slack, so with no change nothing moves. The graph is
// replayed and dropped a segment at a time, which keeps memory flat.
package depgraph

import "slices"

const (
	// A segment is long once it has this many moments, or a few and has lasted a while.
	longSegment, fewMoments = 1 << 15, 1 << 11
	aWhile                  = 10e9
	// A cause further back than this many moments is taken to save what the moment that far back does.
	reach = 1 << 15
	// Hours of slack are as good as any more, and sums of this cannot overflow.
	maxSlack = 1 << 45
)

// ID names a moment. 0 is one that never moves.
type ID uint64

// Cause is an earlier moment, and how much earlier than needed it came.
type Cause struct {
	From  ID
	Slack int64
}

// moment holds its causes as distances back.
type moment struct {
	slack [2]int64
	back  [2]int32
}

// Graph is the moments of one process that have not yet been replayed.
type Graph struct {
	dropped      ID
	droppedWaits int
	moments      []moment
	waits        []wait
	cuts         []cut
	digester     digester
	met          int
	alone

	// Of the open segment:
	number   int
	began    ID
	beganAt  int64
	ends     []Event
	meetings []ID
}

// Last returns the latest moment.
func (g *Graph) Last() ID { return g.dropped + ID(len(g.moments)) }

// Add appends a moment.
func (g *Graph) Add(a, b Cause) ID {
	id := g.Last() + 1
	g.moments = appendDoubling(g.moments, moment{})
	g.moments[len(g.moments)-1].set(id, a, b)
	return id
}

// appendDoubling is for slices that reach megabytes, to which append would go in many small steps.
func appendDoubling[T any](items []T, item T) []T {
	if len(items) == cap(items) {
		items = append(make([]T, 0, 2*len(items)+1), items...)
	}
	return append(items, item)
}

// Set changes the causes of a moment, unless it has been replayed.
func (g *Graph) Set(id ID, a, b Cause) {
	if id > g.dropped {
		g.moments[id-g.dropped-1].set(id, a, b)
	}
}

// Hasten makes a moment come earlier after either cause, unless it has been replayed.
func (g *Graph) Hasten(id ID, by int64) {
	if id > g.dropped && id <= g.Last() {
		m := &g.moments[id-g.dropped-1]
		m.slack = [2]int64{min(m.slack[0]+by, maxSlack), min(m.slack[1]+by, maxSlack)}
	}
}

// set ignores a second cause that is not earlier than the moment.
func (m *moment) set(id ID, a, b Cause) {
	if b.From >= id {
		b = a
	}
	m.slack[0], m.slack[1] = min(a.Slack, maxSlack), min(b.Slack, maxSlack)
	m.back[0], m.back[1] = int32(min(id-a.From, reach)), int32(min(id-b.From, reach))
}

// IsFar says whether a moment will soon be out of reach as a cause.
func (g *Graph) IsFar(id ID) bool { return g.Last()-id > reach/2 }

// Event is a moment with its recorded time. The zero value is none.
type Event struct {
	graph *Graph
	ID    ID
	Time  int64
}

// At returns a moment's event.
func (g *Graph) At(id ID, time int64) Event { return Event{g, id, time} }

// Before returns the event as a cause of what was ready at a time.
func (e Event) Before(ready int64) Cause {
	if e.ID == 0 {
		return Cause{From: ^ID(0)}
	}
	return Cause{e.ID, max(0, ready-e.Time)}
}

// And returns the event at which both have come.
func (e Event) And(other Event) Event {
	if e.ID < other.ID {
		e, other = other, e
	}
	if other.ID == 0 || other.ID == e.ID || e.follows(other) {
		return e
	}
	time := max(e.Time, other.Time)
	return Event{e.graph, e.graph.Add(e.Before(time), other.Before(time)), time}
}

// follows finds the usual case that needs no join: the next work on one stream.
func (e Event) follows(other Event) bool {
	g := e.graph
	if e.ID <= g.began || e.Time < other.Time {
		return false
	}
	back := g.moments[e.ID-g.dropped-1].back
	return ID(back[0]) == e.ID-other.ID || ID(back[1]) == e.ID-other.ID
}

// Track is a thread or a stream: something whose last event the run has to reach.
type Track struct{ segment, index int }

// Extend makes an event the last of a track.
func (g *Graph) Extend(track *Track, last Event) {
	if track.segment != g.number+1 {
		*track, g.ends = Track{g.number + 1, len(g.ends)}, append(g.ends, last)
	}
	g.ends[track.index] = last
}

// cut is the end of a segment.
type cut struct {
	last     ID
	waits    int
	ends     []Event
	meetings []ID
	time     int64
}

// CutIfLong ends a long segment before a wait, where a replay that starts afresh
// loses little, but not between waits that may mask each other; and one twice as
// long anywhere. No call in the segment ends after time.
func (g *Graph) CutIfLong(time int64, beforeWait bool) {
	const apart = 16
	if g.beganAt == 0 {
		g.beganAt = time
	}
	long := ID(longSegment)
	if time-g.beganAt > aWhile {
		long = fewMoments
	}
	switch length := g.Last() - g.began; {
	case length < long:
	case length >= 2*long, beforeWait && (len(g.waits) == 0 || g.Last()-g.waits[len(g.waits)-1].id > apart):
		g.Cut(time)
	}
}

// Cut ends the open segment.
func (g *Graph) Cut(time int64) {
	if g.Last() > g.began {
		g.cuts = append(g.cuts, cut{g.Last(), g.droppedWaits + len(g.waits), g.ends, g.meetings, time})
		g.number, g.began, g.beganAt, g.ends, g.meetings = g.number+1, g.Last(), time, nil, nil
	}
}

// Due returns the last moment of the first segment, if that was cut before a time.
func (g *Graph) Due(time int64) (last ID, due bool) {
	if len(g.cuts) == 0 || g.cuts[0].time >= time {
		return 0, false
	}
	return g.cuts[0].last, true
}

// Replay adds the first segment to some gains, and drops it.
func (g *Graph) Replay(gains *Gains) {
	s := g.first()
	gains.replay(s, gains.digester.digestAlone(s))
	g.dropFirst()
}

// Digest is Replay for a graph that a Forecast follows, and returns what that needs.
// The gains may be nil.
func (g *Graph) Digest(gains *Gains) *Digest {
	s := g.first()
	digest := g.digester.digest(s)
	digest.joins = slices.Clone(digest.joins)
	if gains != nil {
		gains.replay(s, digest)
	}
	g.dropFirst()
	return digest
}

func (g *Graph) first() *segment {
	c := g.cuts[0]
	s := &segment{first: g.dropped + 1, moments: g.moments[:c.last-g.dropped], waits: g.waits[:c.waits-g.droppedWaits], ends: slices.Clone(c.ends), meetings: c.meetings, time: c.time}
	g.takeOutCosts(s)
	return s
}

func (g *Graph) dropFirst() {
	c := g.cuts[0]
	g.moments, g.waits = slices.Delete(g.moments, 0, int(c.last-g.dropped)), slices.Delete(g.waits, 0, c.waits-g.droppedWaits)
	g.dropped, g.droppedWaits, g.cuts = c.last, c.waits, slices.Delete(g.cuts, 0, 1)
}
