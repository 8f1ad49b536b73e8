package collect

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"gpublame/attribution/event"
	"gpublame/internal/symbols"
	"gpublame/internal/symbols/python"
	"gpublame/internal/symbols/spin"
	"gpublame/internal/symbols/stacks"
)

const generatedCode = "[generated code]"

// namedFrame is a native frame, and what its address is called.
type namedFrame struct {
	frame              stacks.Frame
	lines              []event.Line
	runtime            string // the runtime function that it lies in, if any
	unnamed, isDrivers bool
	// Whether it is in a loop that only waits for memory to change, once a sample has asked.
	spins, spinKnown bool
	// The first frame that was shown just as this one is.
	namesake *namedFrame
}

func (at *namedFrame) symbol() string { return at.lines[len(at.lines)-1].SystemName }

func (n *namer) nameFrame(frame stacks.Frame) *namedFrame {
	if at := n.named[frame]; at != nil {
		return at
	}
	at := &namedFrame{frame: frame, lines: n.lookUp(frame)}
	if at.unnamed = len(at.lines) == 0; at.unnamed {
		name := generatedCode
		if frame.File != nil {
			name = "[" + strings.Trim(filepath.Base(frame.File.Path), "[]") + "]"
		} else if frame == stacks.UnknownCaller {
			name = "[unknown caller]"
		}
		at.lines = []event.Line{{Function: name}}
	}
	at.isDrivers = frame.File != nil && strings.HasPrefix(filepath.Base(frame.File.Path), "libcuda.so")
	if n.functions.list.IsRuntimeFunction(at.symbol()) {
		at.runtime = at.symbol()
	}
	looks := fmt.Sprintf("%p %v", frame.File, at.lines)
	if n.namesakes[looks] == nil {
		n.namesakes[looks] = at
	}
	at.namesake, n.named[frame] = n.namesakes[looks], at
	at.lines = at.namesake.lines
	return at
}

// spins reports whether a sample found the program's own code waiting for memory to change.
func (n *namer) spins(s site) bool {
	if s.stack == nil || len(s.stack.Frames) == 0 || s.callee.Function != 0 {
		return false
	}
	at := n.nameFrame(s.stack.Frames[0])
	if file := at.frame.File; !at.spinKnown && file != nil && file.ELF != nil {
		at.spins, at.spinKnown = strings.HasSuffix(at.symbol(), "sched_yield") || spin.At(file.ELF, at.frame.Address), true
	}
	return at.spins
}

func (n *namer) lookUp(frame stacks.Frame) []event.Line {
	file := frame.File
	if file == nil || file.ELF == nil {
		return nil
	}
	if n.tables[file] == nil {
		n.tables[file] = symbols.New(file.ELF)
	}
	var lines []event.Line
	for _, found := range n.tables[file].Lookup(frame.Address) {
		lines = append(lines, event.Line{Function: found.Function, SystemName: found.SystemName, File: found.File, Line: int64(found.Line)})
	}
	return lines
}

// location tells the addresses of calls apart. Samples share those that look
// alike, or their stacks would be as many as the addresses that they land on.
func (n *namer) location(at *namedFrame, s site) event.LocationID {
	if s.stack.Sampled {
		at = at.namesake
	}
	module := event.Module{Path: generatedCode}
	if file := at.frame.File; file != nil {
		module = event.Module{Path: file.Path, BuildID: file.BuildID}
	}
	return number(n.locations, any(at), &n.catalog.Locations, event.Location{
		Module: number(n.modules, at.frame.File, &n.catalog.Modules, module), Address: at.frame.Address, Lines: at.lines,
	})
}

// sourceLocation returns a location that is not machine code.
func (n *namer) sourceLocation(frame python.Frame) event.LocationID {
	line := event.Line{Function: frame.Function, File: frame.File, Line: int64(frame.Line)}
	return number(n.locations, any(frame), &n.catalog.Locations, event.Location{Address: uint64(frame.Visit), Lines: []event.Line{line}})
}

// namedLocation returns one that stands for no code.
func (n *namer) namedLocation(name string) event.LocationID {
	return n.sourceLocation(python.Frame{Function: name})
}

// appendLocations appends a site's native frames, with its Python ones spliced in. It also
// returns the innermost Python line, or else the innermost frame.
func (n *namer) appendLocations(locations []event.LocationID, named []*namedFrame, s site) (_ []event.LocationID, line event.LocationID) {
	isCall := n.functions.isDriver(s.callee.Function)
	appendNative := func(at *namedFrame) {
		id := n.location(at, s)
		if isCall && at.frame.File != nil {
			n.places.note(n.catalog, id, at.frame.File.Path, at.lines...)
		}
		// A sample's run of frames in one stripped library says no more than one does.
		if !at.unnamed || len(locations) == 0 || locations[len(locations)-1] != id {
			locations = append(locations, id)
		}
	}
	if s.python == nil {
		for _, at := range named {
			appendNative(at)
			line = cmp.Or(line, locations[len(locations)-1])
		}
		return locations, line
	}
	native := make([]python.Native, len(named))
	for i, at := range named {
		native[i] = python.Native{Frame: at.frame, Symbol: at.symbol()}
	}
	for _, item := range s.python.Splice(native) {
		if item.Native >= 0 {
			appendNative(named[item.Native])
		} else {
			id := n.sourceLocation(item.Python)
			if isCall {
				n.places.note(n.catalog, id, "", event.Line{File: item.Python.File, Line: int64(item.Python.Line)})
			}
			locations, line = append(locations, id), cmp.Or(line, id)
		}
	}
	return locations, line
}
