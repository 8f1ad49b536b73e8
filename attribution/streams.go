package attribution

import (
	"math"
	"math/bits"
	"slices"
)

// This file models a process's contexts, streams and events.

type process struct {
	id        ProcessID
	resumes   []int64 // still to come
	resumed   int64   // the latest that has
	changes   []CoverageChange
	firstCall int64

	arrived   []*work
	unclaimed correlations

	contexts map[uint64]*context
	streams  map[uint64]*stream
	events   map[uint64]*event
	graphs   map[uint64]*capture // graphs and executables alike
	labels   [2]uint64           // those in use, from bit 0 for label 1
	holders  []*wait             // slow calls that may hold the driver

	// The latest answers, since one thread tends to repeat itself.
	lastContext *context
	lastStream  *stream
}

type context struct {
	handle   uint64
	device   DeviceID
	legacy   *stream
	all      frontier
	blocking frontier // the work of streams that synchronise with the legacy one
	floor    frontier // what all later work must wait for
	doubtful []*stream
	resumed  int64
}

type stream struct {
	handle   uint64
	context  *context
	frontier frontier
	capture  *capture
	doubt    *doubt
	label    StreamLabel
	blocking bool
}

type event struct {
	frontier frontier
	capture  *capture
}

// capture lists the calls that were captured into a graph, by node index.
type capture struct {
	nodes   []capturedCall
	streams []*stream
}

type capturedCall struct {
	stack  StackID
	kernel KernelID
}

const legacyLabel, perThreadLabel StreamLabel = 1, 2

func newProcess(id ProcessID) *process {
	return &process{
		id: id, firstCall: math.MaxInt64,
		contexts: map[uint64]*context{}, streams: map[uint64]*stream{},
		events: map[uint64]*event{}, graphs: map[uint64]*capture{},
		labels: [2]uint64{1<<(legacyLabel-1) | 1<<(perThreadLabel-1)},
	}
}

// coverageAt returns the coverage of a call that ended at this time.
func (p *process) coverageAt(time int64) Coverage {
	coverage := NoTiming
	for _, change := range p.changes {
		if change.Time <= time && change.Coverage != Ended {
			coverage = change.Coverage
		}
	}
	return coverage
}

// context returns the named context, or with no name the call's current one.
func (p *process) context(handle uint64, call *Call) *context {
	if handle == 0 {
		handle = call.Context
	}
	c := p.lastContext
	if c == nil || c.handle != handle {
		if c = p.contexts[handle]; c == nil {
			c = &context{handle: handle}
			c.legacy = &stream{context: c, label: legacyLabel, blocking: true}
			p.contexts[handle] = c
		}
		p.lastContext = c
	}
	if handle == call.Context {
		c.device = call.Device
	}
	return c
}

func (t *thread) stream(call *Call) *stream {
	p := t.process
	switch call.Stream {
	case 0, LegacyStream:
		return p.context(0, call).legacy
	case PerThreadStream:
		c := p.context(0, call)
		if t.ownStreams[c] == nil {
			if t.ownStreams == nil {
				t.ownStreams = map[*context]*stream{}
			}
			t.ownStreams[c] = &stream{context: c, label: perThreadLabel, blocking: true}
		}
		return t.ownStreams[c]
	}
	if p.lastStream == nil || p.lastStream.handle != call.Stream {
		if p.lastStream = p.streams[call.Stream]; p.lastStream == nil {
			p.lastStream = p.createStream(call.Stream, call, NonBlockingStream)
		}
	}
	return p.lastStream
}

func (p *process) createStream(handle uint64, call *Call, flags uint32) *stream {
	p.destroyStream(handle)
	s := &stream{handle: handle, context: p.context(0, call), blocking: flags&NonBlockingStream == 0, label: OtherStreams}
	for word, used := range p.labels {
		if bit := bits.TrailingZeros64(^used); bit < 64 {
			p.labels[word] |= 1 << bit
			s.label = StreamLabel(64*word + bit + 1)
			break
		}
	}
	p.streams[handle] = s
	return s
}

func (p *process) destroyStream(handle uint64) {
	s := p.streams[handle]
	if s == nil {
		return
	}
	if s.label != OtherStreams {
		p.labels[(s.label-1)/64] &^= 1 << ((s.label - 1) % 64)
	}
	delete(p.streams, handle)
	p.lastStream = nil
}

func (p *process) destroyContext(c *context, time int64) {
	c.endDoubts(time)
	for handle, s := range p.streams {
		if s.context == c {
			p.destroyStream(handle)
		}
	}
	delete(p.contexts, c.handle)
	p.lastContext = nil
}

// ahead returns what the stream's next operation has to wait for.
func (s *stream) ahead() frontier {
	f := s.own()
	if s.blocking {
		f.merge(s.context.legacy.frontier)
	}
	f.merge(s.context.floor)
	f.refresh()
	return f
}

// own is ahead, less what the stream only inherits.
func (s *stream) own() frontier {
	f := s.frontier
	if s == s.context.legacy {
		f.merge(s.context.blocking)
	}
	f.refresh()
	return f
}

// extend puts a set of work at the stream's tail.
func (s *stream) extend(f frontier) {
	s.frontier.merge(f)
	s.context.all.merge(f)
	if s.blocking {
		s.context.blocking.merge(f)
	}
}

// capturing notes a call on the stream as a graph node, if a capture is open.
func (s *stream) capturing(call *Call) bool {
	if s.capture != nil {
		s.capture.nodes = append(s.capture.nodes, capturedCall{call.Stack, call.Kernel})
	}
	return s.capture != nil
}

func (c *capture) join(s *stream) {
	if s.capture == nil {
		s.capture = c
		c.streams = append(c.streams, s)
	}
}

func (c *capture) end() {
	for _, s := range c.streams {
		s.capture = nil
	}
	c.streams = nil
}

// stackOf returns the call that captured a node, if the kernel's name confirms it.
func (c *capture) stackOf(w *work) StackID {
	if c == nil || w.node == 0 || int(w.node) > len(c.nodes) || w.leaf.Kernel == 0 || c.nodes[w.node-1].kernel != w.leaf.Kernel {
		return 0
	}
	return c.nodes[w.node-1].stack
}

// doubt is a time in which a stream may have run work that has no record.
type doubt struct {
	end int64
}

func (s *stream) endDoubt(time int64) {
	if s.doubt != nil {
		s.doubt.end, s.doubt = time, nil
		s.context.doubtful = slices.DeleteFunc(s.context.doubtful, func(other *stream) bool { return other == s })
	}
}

func (c *context) endDoubts(time int64) {
	for _, s := range c.doubtful {
		s.doubt.end, s.doubt = time, nil
	}
	c.doubtful = nil
}
