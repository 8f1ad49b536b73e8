package html

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"gpublame/attribution/event"
	"gpublame/internal/diagnosis/sites"
	"gpublame/internal/run"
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
	catalog *event.Catalog
	finder  *sites.Finder
	stack   sites.Stack // scratch space

	frames []frame
	ids    map[frame]frameID
	seen   map[sites.Frame]frameID
	latest []seenFrame // by depth, since the next stack is mostly the same
}

type seenFrame struct {
	sites.Frame
	id frameID
}

func newFrameTable(catalog *event.Catalog, mine []string) *frameTable {
	return &frameTable{
		catalog: catalog, finder: sites.NewFinder(catalog, mine),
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
	case f.Kind == event.CallFrame:
		shown.Kind = callKind
	case f.Kind == event.RemarkFrame:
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

func (t *frameTable) id(shown frame) frameID {
	id, known := t.ids[shown]
	if !known {
		id = frameID(len(t.frames))
		t.frames, t.ids[shown] = append(t.frames, shown), id
	}
	return id
}

func (t *frameTable) remark(name string) frameID { return t.id(frame{Name: name, Kind: remarkKind}) }

// appendRow appends a row's stack from its root, as a profile has it. A run of one frame, as
// in a library with no symbols, becomes one.
func (t *frameTable) appendRow(path []frameID, key run.Key) []frameID {
	if key.Stack == 0 {
		path = append(path, t.remark(event.FrameUnknownLaunch))
	}
	path = t.appendStack(path, key.Stack)
	if key.Captured != 0 {
		path = t.appendStack(append(path, t.remark(event.FrameCaptured)), key.Captured)
	}
	if key.Meanwhile != 0 {
		path = t.appendStack(append(path, t.remark(event.FrameMeanwhile)), key.Meanwhile)
	}
	if leaf := key.Leaf.Frame(event.Entry(t.catalog.Kernels, key.Leaf.Kernel).Name); key.Leaf.WorkName("") != "" {
		path = append(path, t.id(frame{Name: leaf, Kind: gpuKind}))
	} else if leaf != "" {
		path = append(path, t.remark(leaf))
	}
	return slices.Compact(path)
}

func (t *frameTable) appendStack(path []frameID, id event.StackID) []frameID {
	stack := event.Entry(t.catalog.Stacks, id)
	if stack.Truncated {
		path = append(path, t.remark(event.FrameTruncated))
	}
	t.stack = t.finder.AppendFrames(t.stack[:0], stack.Locations)
	t.latest = append(t.latest, make([]seenFrame, max(0, len(path)+len(t.stack)-len(t.latest)))...)
	for _, f := range slices.Backward(t.stack) {
		seen := &t.latest[len(path)]
		if seen.Frame != f {
			if _, known := t.seen[f]; !known {
				t.seen[f] = t.id(describe(f))
			}
			*seen = seenFrame{f, t.seen[f]}
		}
		path = append(path, seen.id)
	}
	return path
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
