package attribution

import (
	"gpublame/attribution/event"
	"gpublame/attribution/internal/depgraph"
)

// This file models what work a context, a stream or an event stands for.

type context struct {
	handle    uint64
	device    event.DeviceID
	legacy    *stream
	perThread map[event.ThreadID]*stream

	all      frontier
	blocking frontier // what blocking streams were given since the legacy one last was
	floor    frontier // what all later work must wait for
	version  uint64   // rises with floor and the legacy stream

	departed []*stream
	unseen   *stream // stands for all streams while the process was not recorded
	resumed  int
}

type stream struct {
	progress
	id       int64
	handle   uint64
	context  *context
	frontier frontier
	version  uint64 // of its context, when it last caught up
	capture  *capture
	queue    launchQueue

	ordinal, lastUntimed uint64
	label                StreamLabel
	urgency              uint8
	blocking             bool // the legacy stream and this one wait for each other
}

type cudaEvent struct {
	context  *context
	frontier frontier
	capture  *capture
	gain     *processGain // the graph that its frontier's moment is in
	sharer   *process     // the first to pass it to another
}

func (s *stream) isLegacy() bool { return s.label == legacyLabel }

// catchUp makes the stream wait for all that its next operation has to.
func (s *stream) catchUp(now int64) {
	c := s.context
	if s.isLegacy() {
		s.frontier.inherit(&c.blocking, now)
		c.blocking.reset()
		c.version++
	} else if s.version == c.version {
		return
	}
	if s.blocking {
		s.frontier.inherit(&c.legacy.frontier, now)
	}
	s.await(&c.floor, now)
	s.version = c.version
}

// await puts a set of work at the stream's tail.
func (s *stream) await(f *frontier, now int64) {
	s.extend(f.last, f.done)
	for _, m := range f.pending(now) {
		s.extendUntimed(m.item, now)
	}
}

func (s *stream) extend(l link, done depgraph.Event) {
	c := s.context
	s.frontier.add(l)
	c.all.add(link{work: l.work, end: l.end})
	s.frontier.done, c.all.done = s.frontier.done.And(done), c.all.done.And(done)
	if s.blocking {
		c.blocking.add(l.implicitly())
		c.blocking.done = c.blocking.done.And(done)
	}
}

func (s *stream) extendUntimed(w *work, now int64) {
	s.frontier.addUntimed(w, now)
	// The context knows the work of its other streams.
	if w.stream == s || w.stream.context != s.context {
		s.context.all.addUntimed(w, now)
	}
	if s.blocking {
		s.context.blocking.addUntimed(w, now)
	}
}

// awaited is the sets of work that a call waits for. Some may be nil.
type awaited [3]*frontier

// awaited returns what a sync on the stream is certain to wait for.
func (s *stream) awaited() awaited {
	if s.isLegacy() {
		return awaited{&s.frontier, &s.context.floor, &s.context.blocking}
	}
	return awaited{&s.frontier, &s.context.floor}
}

func (a awaited) outlook(call *event.Call) outlook {
	var o outlook
	for _, f := range a {
		if f != nil {
			o.include(f, call.Start, call.End)
		}
	}
	return o
}

// recordEvent makes an event stand for a set of work, in place of any before.
func (p *process) recordEvent(call *event.Call, c *context, f *frontier, open *capture) {
	recorded := p.events[call.Handle]
	if recorded == nil {
		recorded = new(cudaEvent)
		p.events[call.Handle] = recorded
	}
	recorded.context, recorded.capture, recorded.gain = c, open, p.gain
	recorded.frontier.reset()
	if open == nil {
		recorded.frontier = frontier{f.last, append(recorded.frontier.untimed, f.pending(call.Start)...), f.done}
	}
}

// eventFrontier returns the work that an event stands for.
func (p *process) eventFrontier(call *event.Call) *frontier {
	if recorded := p.events[call.Handle]; recorded != nil {
		return recorded.seenBy(p)
	}
	// It may have been recorded while the process was not.
	return &p.context(0, call).floor
}
