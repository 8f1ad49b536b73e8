package attribution

import (
	"maps"
	"math/bits"

	"gpublame/attribution/event"
)

// This file finds the contexts and streams that a call's handles name.

const legacyLabel, perThreadLabel StreamLabel = 1, 2

// labelSet is the labels that created streams are using, from bit 0 for label 1.
type labelSet [2]uint64

func (l *labelSet) take() StreamLabel {
	l[0] |= 1<<(legacyLabel-1) | 1<<(perThreadLabel-1)
	for word, used := range l {
		if bit := bits.TrailingZeros64(^used); bit < 64 {
			l[word] |= 1 << bit
			return StreamLabel(64*word + bit + 1)
		}
	}
	return OtherStreams
}

func (l *labelSet) release(label StreamLabel) {
	if label != OtherStreams {
		l[(label-1)/64] &^= 1 << ((label - 1) % 64)
	}
}

// context returns the named context, or with no name the call's current one.
func (p *process) context(handle uint64, call *event.Call) *context {
	if handle == 0 {
		handle = call.Context
	}
	c := p.lastContext
	if c == nil || c.handle != handle {
		if c = p.contexts[handle]; c == nil {
			c = &context{handle: handle, perThread: map[event.ThreadID]*stream{}}
			c.legacy = p.newStream(c, legacyLabel, false)
			p.contexts[handle] = c
		}
		p.lastContext = c
	}
	if handle == call.Context {
		c.device = call.Device
	}
	return c
}

func (p *process) newStream(c *context, label StreamLabel, blocking bool) *stream {
	p.streamCount++
	return &stream{id: int64(p.id)<<40 | p.streamCount, context: c, label: label, blocking: blocking}
}

// stream returns the stream that a call names.
func (m *streamModel) stream(t *thread, call *event.Call) *stream {
	p := t.process
	switch call.Stream {
	case 0, event.LegacyStream:
		return p.context(0, call).legacy
	case event.PerThreadStream:
		c := p.context(0, call)
		s := c.perThread[t.ID]
		if s == nil {
			s = p.newStream(c, perThreadLabel, true)
			c.perThread[t.ID] = s
		}
		return s
	}
	if p.lastStream == nil || p.lastStream.handle != call.Stream {
		if p.lastStream = p.streams[call.Stream]; p.lastStream == nil {
			// Its flags are not known, and a dependence is not to be made up.
			p.lastStream = m.createStream(p, call.Stream, call, event.NonBlockingStream)
		}
	}
	return p.lastStream
}

func (m *streamModel) createStream(p *process, handle uint64, call *event.Call, flags uint32) *stream {
	m.destroyStream(p, handle, call)
	s := p.newStream(p.context(0, call), p.labels.take(), flags&event.NonBlockingStream == 0)
	s.handle, p.streams[handle] = handle, s
	return s
}

func (m *streamModel) destroyStream(p *process, handle uint64, call *event.Call) {
	if s := p.streams[handle]; s != nil {
		p.labels.release(s.label)
		delete(p.streams, handle)
		p.lastStream = nil
		m.retire(s, call.Start)
	}
}

func (m *streamModel) destroyContext(p *process, call *event.Call) {
	c := p.context(call.Handle, call)
	if call.Handle == 0 && !p.isCertainlyReset(c, call) {
		return
	}
	m.witness(&c.all, call.End, nil)
	for handle, s := range p.streams {
		if s.context == c {
			m.destroyStream(p, handle, call)
		}
	}
	for _, s := range c.perThread {
		s.frontier = frontier{}
	}
	maps.DeleteFunc(p.events, func(_ uint64, recorded *cudaEvent) bool { return recorded.context == c })
	delete(p.contexts, c.handle)
	p.lastContext, c.legacy.frontier, *c = nil, frontier{}, context{}
}

// isCertainlyReset says whether a reset, which does not tell its device, was of
// this context. Forgetting a live context loses dependences; keeping a dead one
// is harmless, since its handles are created anew.
func (p *process) isCertainlyReset(c *context, call *event.Call) bool {
	for _, other := range p.contexts {
		if other.device != c.device && other.device != 0 {
			return false
		}
	}
	return c.all.last.end <= call.End+clockSlack
}
