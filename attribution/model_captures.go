package attribution

import (
	"cmp"
	"slices"

	"gpublame/attribution/event"
)

// capture lists the calls that were captured into a graph, by node index.
type capture struct {
	nodes   []capturedCall
	streams []*stream // nil once it has ended
	// Where a graph has nodes that no call made: the index of each node's call.
	aligned map[uint32]int
}

// addedNode is the index of the call of a node that none made.
const addedNode = -1

type capturedCall struct {
	stack  event.StackID
	kernel event.KernelID
	stream int64
}

// capturing notes a call on the stream as a graph node, if a capture is open.
func (s *stream) capturing(call *event.Call) bool {
	if s.capture != nil {
		s.capture.nodes = append(s.capture.nodes, capturedCall{call.Stack, call.Kernel, s.id})
	}
	return s.capture != nil
}

func (c *capture) isOpen() bool { return c != nil && c.streams != nil }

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

// align matches kernels to calls by their order, if their indexes do not: a library such as
// NCCL adds nodes of its own to a capture.
func (c *capture) align(records []event.Work) {
	isAmiss := func(record event.Work) bool {
		return record.Kernel != 0 && c.callOf(&record) == nil && c.aligned[record.Node] != addedNode
	}
	if c == nil || !slices.ContainsFunc(records, isAmiss) {
		return
	}
	c.aligned = map[uint32]int{}
	byNode := func(a, b event.Work) int { return cmp.Or(cmp.Compare(a.Node, b.Node), compareRecords(&a, &b)) }
	next := 0
	for _, record := range slices.SortedFunc(slices.Values(records), byNode) {
		ahead := c.nodes[next:min(len(c.nodes), next+maxCandidates)]
		c.aligned[record.Node] = addedNode
		if i := slices.IndexFunc(ahead, func(call capturedCall) bool { return call.kernel == record.Kernel }); record.Kernel != 0 && i >= 0 {
			c.aligned[record.Node], next = next+i, next+i+1
		}
	}
}

// callOf returns the call that captured a node, if the kernel's name confirms it.
func (c *capture) callOf(record *event.Work) *capturedCall {
	if c == nil || record.Kernel == 0 {
		return nil
	}
	i, found := int(record.Node)-1, record.Node != 0
	if c.aligned != nil {
		i, found = c.aligned[record.Node]
	}
	if !found || i == addedNode || i >= len(c.nodes) || c.nodes[i].kernel != record.Kernel {
		return nil
	}
	return &c.nodes[i]
}

func (c *capture) stackOf(record *event.Work) event.StackID {
	if call := c.callOf(record); call != nil {
		return call.stack
	}
	return 0
}

// inOneStream says whether two kernels were captured in this order from one stream.
func (c *capture) inOneStream(earlier, later *event.Work) bool {
	a, b := c.callOf(earlier), c.callOf(later)
	return a != nil && b != nil && a.stream == b.stream && earlier.Node < later.Node
}

func (p *process) changeGraphs(call *event.Call, s *stream) {
	switch call.Op {
	case event.OpCaptureBegin:
		new(capture).join(s)
	case event.OpCaptureEnd:
		if captured := s.capture; captured != nil {
			captured.end()
			p.nameGraph(call, captured)
		}
	case event.OpGraphCopy:
		p.nameGraph(call, p.graphs[call.Handle])
	case event.OpGraphDestroy:
		delete(p.graphs, call.Handle)
	}
}

func (p *process) nameGraph(call *event.Call, captured *capture) {
	handle := call.Other
	p.newHandles.Hold(call, func() { p.graphs[handle] = captured })
}
