package loops

import (
	"slices"
	"strings"

	"gpublame/attribution/event"
)

// frameID is the same for all addresses of one line of machine code, so that a compiler which
// unrolls or peels a loop does not hide it.
type frameID int32

// unknownCallers stands for what a truncated stack lacks.
const unknownCallers frameID = 0

// names turns the catalog's stacks into paths of frames.
type names struct {
	catalog    *event.Catalog
	roles      Roles
	frames     []namedFrame // by frameID
	ids        map[frameKey]frameID
	byLocation [][]frameID // outermost first
	places     map[sourceLine]event.Place
	placesRead int // of the catalog's
}

type sourceLine struct {
	file string
	line int64
}

type frameKey struct {
	Frame
	address uint64 // where there is no line, and in Python
}

type namedFrame struct {
	Frame
	role    Role
	hasRole bool
}

func newNames(catalog *event.Catalog) names {
	return names{
		catalog: catalog, roles: Roles{}, ids: map[frameKey]frameID{}, places: map[sourceLine]event.Place{},
		frames: []namedFrame{unknownCallers: {Frame: Frame{Function: event.FrameTruncated}}},
	}
}

func (n *names) stack(id event.StackID) event.Stack { return event.Entry(n.catalog.Stacks, id) }

func (n *names) kernel(id event.KernelID) string { return event.Entry(n.catalog.Kernels, id).Name }

// path returns a stack's frames, outermost first.
func (n *names) path(id event.StackID) (path []frameID) {
	path = make([]frameID, 0, len(n.stack(id).Locations)+1)
	if n.stack(id).Truncated {
		path = append(path, unknownCallers)
	}
	for _, location := range slices.Backward(n.stack(id).Locations) {
		path = append(path, n.framesAt(location)...)
	}
	return path
}

func (n *names) framesAt(id event.LocationID) []frameID {
	if known := *event.Slot(&n.byLocation, id); known != nil {
		return known
	}
	location := &n.catalog.Locations[id-1]
	for _, line := range slices.Backward(location.Lines) {
		key := frameKey{Frame: Frame{Function: line.Function, File: line.File, Line: line.Line}}
		if location.Module != 0 {
			key.Module = n.catalog.Modules[location.Module-1].Path
		}
		if line.Line == 0 || key.isPython() {
			key.address = location.Address
		}
		frame, known := n.ids[key]
		if !known {
			frame = frameID(len(n.frames))
			n.ids[key], n.frames = frame, append(n.frames, namedFrame{Frame: key.Frame})
		}
		n.byLocation[id] = append(n.byLocation[id], frame)
	}
	return n.byLocation[id]
}

func (n *names) lineOf(at *node) int64 { return n.frames[at.frame].Line }

func (n *names) placeOf(at *node) (place event.Place, isKnown bool) {
	for _, added := range n.catalog.Places[n.placesRead:] {
		n.places[sourceLine{added.File, added.Line}] = added
	}
	n.placesRead = len(n.catalog.Places)
	frame := &n.frames[at.frame]
	place, isKnown = n.places[sourceLine{frame.File, frame.Line}]
	return place, isKnown
}

func (n *names) role(id frameID) Role {
	frame := &n.frames[id]
	if !frame.hasRole {
		frame.role, frame.hasRole = n.roles.Of(frame.Function, frame.File), true
	}
	return frame.role
}

func (f *Frame) isPython() bool { return f.Module == "" && f.File != "" }

// isOwnSource is a rough guess at the user's code. It decides no line that is shown.
func (f *Frame) isOwnSource() bool {
	isInstalled := func(path string) bool {
		return strings.Contains(path, "-packages/") || strings.Contains(path, "/lib/python3")
	}
	return f.File != "" && !isInstalled(f.File) && !isInstalled(f.Module) && !strings.Contains(f.File, "/include/")
}

// toOwnLine leaves out the libraries that a path ends in.
func (n *names) toOwnLine(path []frameID) []frameID {
	for len(path) > 0 && !n.frames[path[len(path)-1]].isOwnSource() {
		path = path[:len(path)-1]
	}
	return path
}

// shown returns, innermost first, the few frames of a path that can matter to a reader:
// the innermost of all, of Python's and of the user's own, and where a compiler or a loader was entered.
func (n *names) shown(path []frameID) (frames []Frame) {
	var python, own int
	for i, id := range slices.Backward(path) {
		f := n.frames[id].Frame
		if f.isPython() {
			python++
		}
		if f.isOwnSource() {
			own++
		}
		role := n.role(id)
		// Which of a loader's files are on the stack tells whether it waits or loads.
		isEntry := (role == Setup || role == Data) && !slices.ContainsFunc(path[:i], func(outer frameID) bool {
			return n.role(outer) == role && (role == Setup || n.frames[outer].File == f.File)
		})
		if isEntry || i >= len(path)-mostFrames || f.isPython() && python <= mostFrames || f.isOwnSource() && own <= mostFrames {
			frames = append(frames, Frame{event.Printable(f.Function), event.Printable(f.File), f.Line, event.Printable(f.Module)})
		}
	}
	return frames
}

// Awaited is what a stack shows that a blocked thread waits for.
type Awaited uint8

// What a thread may wait for.
const (
	Anything Awaited = iota
	OwnInput         // something that it has asked for, such as its next batch
	Answer           // the same, but it is made only once it is asked for
	Message          // whatever a broker brings next
)

// AwaitedAt goes by the outermost function that tells: a loader may read from a broker, and a consumer use HTTP.
func (t *Tracker) AwaitedAt(stack event.StackID) Awaited {
	for _, frame := range t.names.path(stack) {
		switch t.names.role(frame) {
		case NoRole, Evaluation:
		case Consumer:
			return Message
		case Client:
			return Answer
		default:
			return OwnInput
		}
	}
	return Anything
}
