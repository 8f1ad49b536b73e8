package estimate

import (
	"slices"

	"gpublame/attribution/event"
)

// streams knows what new work has to wait for.
type streams struct {
	named    map[streamKey]*stream
	contexts map[uint64]*context
	events   map[uint64]recorded
	made     event.NewHandles
}

// streamKey has a context only for its default streams, and a thread only for the per-thread one.
type streamKey struct {
	handle, context uint64
	thread          event.ThreadID
}

type context struct {
	legacy stream
	// The streams that were given work since the context was last waited for.
	used []*stream
}

type stream struct {
	context  *context
	tail     []*node // its next work waits for these. They are replaced, never changed.
	blocking bool    // the legacy stream and this one wait for each other
	isUsed   bool
	capture  *capture
	queue    launchQueue
}

// launchQueue holds the ends of a stream's latest work, as a ring.
type launchQueue struct {
	ends []int64
	next int
}

// wasFull takes a stream's settled work in order. It is true of a slow launch that had much unfinished work ahead of it.
func (q *launchQueue) wasFull(n *node) bool {
	const deep, slow = 500, 20 * microsecond
	if len(q.ends) < deep {
		q.ends = append(q.ends, n.end)
		return false
	}
	isDeep := q.ends[q.next] > n.launched
	q.ends[q.next], q.next = n.end, (q.next+1)%deep
	return isDeep && n.isRoutine && n.returned-n.launched >= slow
}

type capture struct{ streams []*stream }

type recorded struct {
	tail    []*node
	capture *capture
}

func newStreams() streams {
	return streams{named: map[streamKey]*stream{}, contexts: map[uint64]*context{}, events: map[uint64]recorded{}}
}

func (all *streams) context(handle uint64) *context {
	c := all.contexts[handle]
	if c == nil {
		c = new(context)
		c.legacy.context, all.contexts[handle] = c, c
	}
	return c
}

func (all *streams) of(call *event.Call) *stream {
	key := streamKey{handle: call.Stream}
	switch call.Stream {
	case 0, event.LegacyStream:
		return &all.context(call.Context).legacy
	case event.PerThreadStream:
		key.context, key.thread = call.Context, call.Thread
	}
	s := all.named[key]
	if s == nil {
		s = &stream{context: all.context(call.Context), blocking: call.Stream == event.PerThreadStream}
		all.named[key] = s
	}
	return s
}

// joined returns both sets of work, of which only the last that is settled matters.
func joined(a, b []*node) []*node {
	if len(b) == 0 || slices.Equal(a, b) {
		return a
	}
	if len(a) == 0 {
		return b
	}
	var both []*node
	var settled *node
	for _, n := range slices.Concat(a, b) {
		if n.settled && (settled == nil || n.end > settled.end) {
			settled = n
		} else if !n.settled && !slices.Contains(both, n) {
			both = append(both, n)
		}
	}
	if settled != nil {
		both = append(both, settled)
	}
	return both
}

// ahead returns what the stream's next operation waits for.
func (s *stream) ahead() []*node {
	c, ahead := s.context, s.tail
	if s.blocking {
		return joined(ahead, c.legacy.tail)
	}
	if s == &c.legacy {
		c.used = slices.DeleteFunc(c.used, func(other *stream) bool {
			if other.blocking {
				ahead, other.isUsed = joined(ahead, other.tail), false
			}
			return other.blocking
		})
		s.tail = ahead
	}
	return ahead
}

func (s *stream) extend(tail []*node) {
	const mostUsed = 1024
	s.tail = tail
	if c := s.context; !s.isUsed && s != &c.legacy {
		if len(c.used) == mostUsed {
			c.used[0].isUsed, c.used = false, c.used[1:]
		}
		s.isUsed, c.used = true, append(c.used, s)
	}
}

func (all *streams) append(s *stream, n *node) {
	n.after = s.ahead()
	s.extend([]*node{n})
}

// awaited returns the work that a sync or a poll is about.
func (all *streams) awaited(call *event.Call) []*node {
	switch call.Op {
	case event.OpEventSync, event.OpEventPoll:
		return all.events[call.Handle].tail
	case event.OpContextSync:
		c := all.context(call.Context)
		if call.Handle != 0 {
			c = all.context(call.Handle)
		}
		awaited := slices.Clone(c.legacy.tail)
		for _, s := range c.used {
			awaited, s.isUsed = append(awaited, s.tail...), false
		}
		c.used = nil
		return awaited
	}
	s := all.of(call)
	if s.blocking {
		return s.tail
	}
	return s.ahead()
}

func (c *capture) join(s *stream) {
	if s.capture == nil {
		s.capture, c.streams = c, append(c.streams, s)
	}
}

// change applies a call that makes no work.
func (all *streams) change(call *event.Call) {
	switch call.Op {
	case event.OpStreamCreate:
		key, s := streamKey{handle: call.Other}, &stream{context: all.context(call.Context), blocking: call.Flags&event.NonBlockingStream == 0}
		all.made.Hold(call, func() { all.named[key] = s })
	case event.OpStreamDestroy:
		delete(all.named, streamKey{handle: call.Stream})
	case event.OpEventRecord:
		s := all.of(call)
		all.events[call.Handle] = recorded{s.ahead(), s.capture}
	case event.OpEventWait:
		if s, e := all.of(call), all.events[call.Handle]; e.capture != nil && e.capture.streams != nil {
			e.capture.join(s)
		} else if s.capture == nil {
			s.extend(joined(s.tail, e.tail))
		}
	case event.OpEventDestroy:
		delete(all.events, call.Handle)
	case event.OpCaptureBegin:
		new(capture).join(all.of(call))
	case event.OpCaptureEnd:
		if c := all.of(call).capture; c != nil {
			for _, s := range c.streams {
				s.capture = nil
			}
			c.streams = nil
		}
	}
}
