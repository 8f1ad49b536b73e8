package pprofout

import (
	"encoding/binary"
	"slices"

	"github.com/google/pprof/profile"

	"gpublame/attribution/event"
)

// numbering numbers distinct keys from 1. The zero value is ready to use.
type numbering[Key comparable] struct {
	ids  map[Key]int32
	keys []Key
}

func (n *numbering[Key]) id(key Key) int32 {
	id, known := n.ids[key]
	if !known {
		if n.ids == nil {
			n.ids = map[Key]int32{}
		}
		n.keys = append(n.keys, key)
		id = int32(len(n.keys))
		n.ids[key] = id
	}
	return id
}

// stackTree holds the stacks of many profiles, with the callers that they share once.
type stackTree struct {
	mappings  numbering[event.Module]
	functions numbering[event.Line] // with no line number
	locations numbering[mergedLocation]
	nodes     numbering[stackNode]
}

type mergedLocation struct {
	address uint64
	mapping int32
	lines   string // a function and a line for each, as varints
}

type stackNode struct{ caller, location int32 }

func (t *stackTree) mappingID(mapping *profile.Mapping) int32 {
	if mapping == nil {
		return 0
	}
	return t.mappings.id(event.Module{Path: mapping.File, BuildID: mapping.BuildID})
}

// stackWalk finds the stacks of one profile in the tree.
type stackWalk struct {
	*stackTree
	known map[*profile.Location]int32
	// The last stack, from its root, and the nodes of as much of it as is in the tree.
	last []*profile.Location
	path []int32
}

func (t *stackTree) newWalk(locations int) *stackWalk {
	return &stackWalk{stackTree: t, known: make(map[*profile.Location]int32, locations)}
}

func (w *stackWalk) locationID(location *profile.Location) int32 {
	id, known := w.known[location]
	if !known {
		var lines []byte
		for _, line := range location.Line {
			function := w.functions.id(event.Line{Function: line.Function.Name, SystemName: line.Function.SystemName, File: line.Function.Filename})
			lines = binary.AppendVarint(binary.AppendVarint(lines, int64(function)), line.Line)
		}
		id = w.locations.id(mergedLocation{location.Address, w.mappingID(location.Mapping), string(lines)})
		w.known[location] = id
	}
	return id
}

// find returns the node of a sample's stack. A rare one that is new is cut to the
// callers that the tree has, under which it keeps its CUDA call and its leaf.
func (w *stackWalk) find(sample *profile.Sample, isRare bool) (node int32, whole bool) {
	stack, shared := sample.Location, 0
	for shared < min(len(w.path), len(stack)) && w.last[shared] == stack[len(stack)-1-shared] {
		node, shared = w.path[shared], shared+1
	}
	w.last, w.path = w.last[:shared], w.path[:shared]
	for i, location := range slices.Backward(stack[:len(stack)-shared]) {
		next := stackNode{node, w.locationID(location)}
		if isRare && w.nodes.ids[next] == 0 {
			return w.shorten(node, stack[:i+1])
		}
		node = w.nodes.id(next)
		w.last, w.path = append(w.last, location), append(w.path, node)
	}
	return node, true
}

func (w *stackWalk) shorten(node int32, rest []*profile.Location) (_ int32, whole bool) {
	whole = true
	for _, location := range slices.Backward(rest) {
		if bareName(location) == "" {
			whole = false
		} else {
			node = w.nodes.id(stackNode{node, w.locationID(location)})
		}
	}
	return node, whole
}

// writeTo returns a function that gives a node's stack, and adds to a profile what that needs.
func (t *stackTree) writeTo(p *profile.Profile) func(node int32) []*profile.Location {
	table := newLocationTable(p, &event.Catalog{})
	for i, module := range t.mappings.keys {
		table.mapping(module).ID = uint64(i + 1)
	}
	made := make([]*profile.Location, len(t.locations.keys)+1)
	locationOf := func(id int32) *profile.Location {
		if made[id] != nil {
			return made[id]
		}
		from := t.locations.keys[id-1]
		location := &profile.Location{ID: uint64(len(p.Location) + 1), Address: from.address}
		if from.mapping != 0 {
			location.Mapping = table.mapping(t.mappings.keys[from.mapping-1])
		}
		for lines := []byte(from.lines); len(lines) > 0; {
			function, n := binary.Varint(lines)
			line, more := binary.Varint(lines[n:])
			location.Line = append(location.Line, profile.Line{Function: table.function(t.functions.keys[function-1], location.Mapping), Line: line})
			lines = lines[n+more:]
		}
		made[id], p.Location = location, append(p.Location, location)
		return location
	}
	var stack []*profile.Location
	return func(node int32) []*profile.Location {
		for stack = stack[:0]; node != 0; node = t.nodes.keys[node-1].caller {
			stack = append(stack, locationOf(t.nodes.keys[node-1].location))
		}
		return slices.Clip(slices.Clone(stack))
	}
}
