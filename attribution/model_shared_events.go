package attribution

import (
	"gpublame/attribution/event"
	"gpublame/attribution/internal/depgraph"
)

// This file follows events from one process to another.

// gainEvent is a moment, and the dependency graph that it is in.
type gainEvent struct {
	depgraph.Event
	of *processGain
}

// in returns no moment for another graph.
func (e gainEvent) in(c *processGain) depgraph.Event {
	if e.of != c {
		return depgraph.Event{}
	}
	return e.Event
}

// shareEvent makes the handles that processes have for one event stand for the same work.
func (m *streamModel) shareEvent(p *process, call *event.Call) {
	shared := m.sharedEvents[call.Other]
	if shared == nil {
		if len(m.sharedEvents) >= maxSharedEvents {
			clear(m.sharedEvents)
		}
		if shared = p.events[call.Handle]; shared == nil {
			shared = new(cudaEvent)
		}
		shared.sharer, m.sharedEvents[call.Other] = p, shared
	}
	p.events[call.Handle] = shared
	m.gain.unite(p, shared.sharer)
}

// seenBy returns the work that an event stands for, without a moment that the process cannot follow.
func (e *cudaEvent) seenBy(p *process) *frontier {
	if e.gain == p.gain {
		return &e.frontier
	}
	return &frontier{last: e.frontier.last, untimed: append([]member(nil), e.frontier.untimed...)}
}

// unite puts two processes into one dependency graph, unless both are with others already.
// The one that moves gains nothing from its latest segment.
func (g *gainModel) unite(p, other *process) {
	if p.gain.sharers > 0 {
		p, other = other, p
	}
	if p.gain == other.gain || p.gain.sharers > 0 || p.gain.isFinished || other.gain.isFinished {
		return
	}
	g.whatIf.finish(p.gain)
	p.gain = other.gain
	p.gain.sharers++
	g.united = max(g.united, p.gain.sharers)
	for _, t := range g.registry.threads {
		if t.process == p {
			t.cursor = cursor{launched: t.cursor.launched}
			for _, w := range t.waits {
				w.moment, w.awaited = depgraph.Wait{}, depgraph.Event{}
			}
		}
	}
	forget := func(s *stream) { s.frontier.done, s.queue = depgraph.Event{}, launchQueue{} }
	for _, s := range p.streams {
		forget(s)
	}
	for _, c := range p.contexts {
		c.all.done, c.blocking.done, c.floor.done = depgraph.Event{}, depgraph.Event{}, depgraph.Event{}
		forget(c.legacy)
		for _, s := range c.perThread {
			forget(s)
		}
	}
}
