package torchtrace

import (
	"slices"

	"gpublame/attribution/event"
)

// Beyond so many stacks, a sample with a new one is put at its nearest caller that has one.
const mostSampledStacks = 1 << 16

// A stack keeps so many frames, from the outermost.
const deepestStack = 512

// nodeID is an index into stacks.nodes. 0 is the empty stack.
type nodeID uint32

// node is a frame under its callers.
type node struct {
	parent nodeID
	frame  frameID
}

// stacks is the tree of the stacks that have been asked for, and adds them to a catalog.
type stacks struct {
	frames *frames
	// Without Python's frames, annotations are the only sign of the user's code.
	annotationsAreFrames bool

	nodes interned[node]
	ids   []event.StackID // by nodeID

	added              *event.Catalog // the current chunk's
	modules            interned[string]
	locations, counted int
}

func newStacks(t *trace) *stacks {
	s := &stacks{frames: &t.frames, annotationsAreFrames: !t.hasPython}
	s.nodes.all, s.ids = []node{{}}, []event.StackID{0}
	return s
}

func (s *stacks) child(parent nodeID, frame frameID) nodeID {
	id := nodeID(s.nodes.index(node{parent, frame}))
	if int(id) == len(s.ids) {
		s.ids = append(s.ids, 0)
	}
	return id
}

func (s *stacks) ofSample(at nodeID) event.StackID {
	for known := at; s.counted >= mostSampledStacks && known != 0; known = s.nodes.all[known].parent {
		if s.ids[known] != 0 {
			return s.ids[known]
		}
	}
	return s.of(at)
}

func (s *stacks) of(innermost nodeID) event.StackID {
	if s.ids[innermost] != 0 {
		return s.ids[innermost]
	}
	var stack event.Stack
	for at := innermost; at != 0; at = s.nodes.all[at].parent {
		f := &s.frames.all[s.nodes.all[at].frame]
		if f.kind == annotationCategory && !f.isStep {
			stack.Ranges = append(stack.Ranges, f.line.Function)
		}
		if f.kind != annotationCategory || !f.isOnlyRange && (s.annotationsAreFrames || f.module == operatorModule) {
			stack.Locations = append(stack.Locations, s.locate(f))
		}
		if f.caller != nil && s.annotationsAreFrames {
			stack.Locations = append(stack.Locations, s.locate(f.caller))
		}
	}
	slices.Reverse(stack.Ranges)
	s.counted++
	s.added.Stacks, s.ids[innermost] = append(s.added.Stacks, stack), event.StackID(s.counted)
	return s.ids[innermost]
}

func (s *stacks) locate(f *frame) event.LocationID {
	if f.location != 0 {
		return f.location
	}
	location := event.Location{Lines: []event.Line{f.line}}
	if had := len(s.modules.all); f.module != "" {
		if location.Module = event.ModuleID(1 + s.modules.index(f.module)); len(s.modules.all) > had {
			s.added.Modules = append(s.added.Modules, event.Module{Path: f.module})
		}
	}
	s.locations++
	s.added.Locations, f.location = append(s.added.Locations, location), event.LocationID(s.locations)
	return f.location
}
