package attribution

import "gpublame/attribution/event"

// capture lists the calls that were captured into a graph, by node index.
type capture struct {
	nodes   []capturedCall
	streams []*stream // nil once it has ended
}

type capturedCall struct {
	stack  event.StackID
	kernel event.KernelID
}

// capturing notes a call on the stream as a graph node, if a capture is open.
func (s *stream) capturing(call *event.Call) bool {
	if s.capture != nil {
		s.capture.nodes = append(s.capture.nodes, capturedCall{call.Stack, call.Kernel})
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

// stackOf returns the call that captured a node, if the kernel's name confirms it.
func (c *capture) stackOf(record *event.Work) event.StackID {
	if c == nil || record.Node == 0 || int(record.Node) > len(c.nodes) || record.Kernel == 0 {
		return 0
	}
	if node := c.nodes[record.Node-1]; node.kernel == record.Kernel {
		return node.stack
	}
	return 0
}

func (p *process) changeGraphs(call *event.Call, s *stream) {
	switch call.Op {
	case event.OpCaptureBegin:
		new(capture).join(s)
	case event.OpCaptureEnd:
		if captured := s.capture; captured != nil {
			captured.end()
			p.graphs[call.Other] = captured
		}
	case event.OpGraphCopy:
		p.graphs[call.Other] = p.graphs[call.Handle]
	case event.OpGraphDestroy:
		delete(p.graphs, call.Handle)
	}
}
