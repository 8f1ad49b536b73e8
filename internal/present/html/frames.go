package html

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"gpublame/internal/diagnosis/sites"
)

// kind is the class that colours a frame.
type kind string

const (
	userKind     kind = "user"
	libraryKind  kind = "library"
	operatorKind kind = "operator"
	callKind     kind = "call"
	gpuKind      kind = "gpu"
	remarkKind   kind = "remark" // stands for no code: [meanwhile], [driver]
)

type frame struct {
	Name   string `json:"name"`
	Where  string `json:"where,omitempty"`
	Kind   kind   `json:"kind"`
	python bool
}

// frameID is an index into a table of frames.
type frameID int32

const (
	rootFrame frameID = iota
	smallFrames
)

type frameTable struct {
	frames []frame
	ids    map[frame]frameID
	seen   map[sites.Frame]frameID
	latest []seenFrame // by depth, since the next stack is mostly the same
}

type seenFrame struct {
	sites.Frame
	id frameID
}

func newFrameTable() *frameTable {
	return &frameTable{
		frames: []frame{rootFrame: {Name: "all", Kind: remarkKind}, smallFrames: {Name: "[smaller frames]", Kind: remarkKind}},
		ids:    map[frame]frameID{},
		seen:   map[sites.Frame]frameID{},
	}
}

// describe keeps the line of the user's code only, so that other functions are one box each.
func describe(f sites.Frame) frame {
	shown := frame{Name: f.Name, Kind: libraryKind, python: f.IsPython()}
	origin := cmp.Or(f.File, f.Library)
	if origin != "" {
		shown.Where = path.Base(origin)
	}
	switch {
	case strings.HasPrefix(f.Name, "[gpu] "), strings.HasPrefix(f.Name, "[after "):
		shown.Kind = gpuKind
	case origin == "" && f.HasName():
		shown.Kind = callKind
	case origin == "":
		shown.Kind = remarkKind
	case f.IsUsers():
		shown.Kind = userKind
		if f.File != "" && f.Line != 0 {
			shown.Where = f.Where().Position()
		}
	case f.Operator != "":
		shown.Name, shown.Where, shown.Kind = f.Operator, "", operatorKind
	}
	return shown
}

func (t *frameTable) id(f sites.Frame) frameID {
	id, known := t.seen[f]
	if !known {
		shown := describe(f)
		if id, known = t.ids[shown]; !known {
			id = frameID(len(t.frames))
			t.frames, t.ids[shown] = append(t.frames, shown), id
		}
		t.seen[f] = id
	}
	return id
}

// appendPath appends a stack from its root. A run of one frame, as in a library
// with no symbols, becomes one.
func (t *frameTable) appendPath(path []frameID, stack sites.Stack) []frameID {
	t.latest = append(t.latest, make([]seenFrame, max(0, len(stack)-len(t.latest)))...)
	for i, f := range slices.Backward(stack) {
		seen := &t.latest[len(stack)-1-i]
		if seen.Frame != f {
			*seen = seenFrame{f, t.id(f)}
		}
		path = append(path, seen.id)
	}
	return slices.Compact(path)
}

// shorten drops library frames from a path, in place. Where the path ends in a
// library, or passes to another thread, the function that was called stays, for
// it says what the time went on.
func (t *frameTable) shorten(path []frameID) []frameID {
	short, called := path[:0], rootFrame
	for _, id := range path {
		f := &t.frames[id]
		if f.Kind == libraryKind {
			// An operator says more than the dispatcher under it.
			dispatches := !f.python && len(short) > 0 && t.frames[short[len(short)-1]].Kind == operatorKind
			if !dispatches && (called == rootFrame || t.frames[called].clarity() < f.clarity()) {
				called = id
			}
			continue
		}
		if called != rootFrame && f.Kind == remarkKind {
			short = append(short, called)
		}
		short, called = append(short, id), rootFrame
	}
	if called != rootFrame {
		short = append(short, called)
	}
	return slices.Compact(short)
}

// clarity ranks library frames by how much they tell a user.
func (f *frame) clarity() int {
	switch {
	case f.python:
		return 2
	case !strings.HasPrefix(f.Name, "["):
		return 1
	}
	return 0
}

// keepUsed returns the frames that trees use, and renumbers them there.
func (t *frameTable) keepUsed(trees ...*tree) []frame {
	var used []frame
	renumbered := map[frameID]frameID{}
	for _, tree := range trees {
		for i, id := range tree.Frames {
			if _, known := renumbered[id]; !known {
				renumbered[id] = frameID(len(used))
				used = append(used, t.frames[id])
			}
			tree.Frames[i] = renumbered[id]
		}
	}
	return used
}
