package collect

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"gpublame/attribution"
	"gpublame/internal/python"
	"gpublame/internal/stacks"
	"gpublame/internal/symbols"
	"gpublame/pprofout"
	"gpublame/skiplist"
	"gpublame/wrappers"
)

// namer gives stacks and kernels their names, and calls their meaning. It looks
// each address up once.
type namer struct {
	functions *functions
	library   string // its file's name

	tables  map[*stacks.File]*symbols.Table
	modules map[*stacks.File]pprofout.ModuleID
	places  map[stacks.Frame]*place
	// Keyed by *place, or by the line of what is not machine code.
	locations map[any]pprofout.LocationID
	meanings  []meaning // by site

	surroundings surroundings
	stacks       map[string]attribution.StackID

	catalog *pprofout.Catalog
}

const generatedCode = "[generated code]"

type place struct {
	frame   stacks.Frame
	lines   []pprofout.Line
	runtime string // the runtime function that it lies in, if any
	unnamed bool
}

// meaning is how one site is shown, and what its calls do.
type meaning struct {
	op      attribution.Op
	skipped bool
	stack   pprofout.Stack
	// On an autograd thread: how many of the stack's frames go under backward().
	inBackward int
	// The stack's identifier in the surroundings that it was last seen in.
	around surrounding
	id     attribution.StackID
}

func newNamer(functions *functions, library string) *namer {
	return &namer{
		functions: functions, library: filepath.Base(library),
		tables: map[*stacks.File]*symbols.Table{}, modules: map[*stacks.File]pprofout.ModuleID{},
		stacks: map[string]attribution.StackID{}, surroundings: newSurroundings(),
		places: map[stacks.Frame]*place{}, locations: map[any]pprofout.LocationID{},
	}
}

// complete makes a parcel's chunk fit to be recorded.
func (n *namer) complete(p *parcel) {
	n.catalog = &p.chunk.Catalog
	for _, name := range p.kernels {
		n.catalog.Kernels = append(n.catalog.Kernels, pprofout.Kernel{Name: symbols.KernelName(name), SystemName: name})
	}
	for _, s := range p.sites {
		n.nameSite(s)
	}
	batch := &p.chunk.Events
	// A backward pass that an autograd thread starts is part of the one that it is in.
	n.surroundings.update(batch, slices.DeleteFunc(p.moments, func(m moment) bool {
		return m.backward != 0 && n.meanings[m.backward-1].inBackward != 0
	}))
	kept := 0
	for _, call := range batch.Calls {
		if m := &n.meanings[call.Stack-1]; !m.skipped {
			call.Op, call.Stack = m.op, n.stackID(call.Stack, call.Thread, call.Start)
			batch.Calls[kept] = call
			kept++
		}
	}
	batch.Calls = batch.Calls[:kept]
	for i := range batch.Samples {
		sample := &batch.Samples[i]
		sample.Stack = n.stackID(sample.Stack, sample.Thread, sample.Time)
	}
	n.surroundings.forgetEnded(batch)
}

func (n *namer) nameSite(s site) {
	places, truncated := n.programFrames(s)
	driver, runtime := n.functions.all[s.callee.Function], n.functions.all[s.callee.Runtime].Name
	if runtime == "" || s.throughWrapper {
		if name, rest := outsideRuntime(places); name != "" {
			runtime, places = name, rest
		}
	}

	var m meaning
	if n.functions.isDriver(s.callee.Function) {
		treatment := n.functions.list.Effective(driver.Name, runtime)
		if runtime == "" && (len(places) == 0 || places[0].unnamed) {
			treatment = n.functions.list.EffectiveUnnamed(driver.Name)
		}
		m = meaning{op: opOf(driver, treatment), skipped: treatment == skiplist.Skipped}
	}

	stack := pprofout.Stack{Truncated: truncated, Ranges: s.ranges.names()}
	if call := cmp.Or(runtime, driver.Name); call != "" {
		call = strings.TrimLeft(wrappers.BaseName(call), "_")
		stack.Locations = append(stack.Locations, n.sourceLocation(pprofout.Line{Function: call}))
	}
	stack.Locations = n.appendLocations(stack.Locations, places, s.python)
	m.stack, m.inBackward = stack, n.framesOfBackward(stack, places, driver.Name != "")
	n.meanings = append(n.meanings, m)
}

func (n *namer) appendLocations(locations []pprofout.LocationID, places []*place, pythonStack *python.Stack) []pprofout.LocationID {
	if pythonStack == nil {
		for _, at := range places {
			locations = append(locations, n.location(at))
		}
		return locations
	}
	native := make([]python.Native, len(places))
	for i, at := range places {
		native[i] = python.Native{Frame: at.frame, Symbol: at.lines[len(at.lines)-1].SystemName}
	}
	for _, item := range pythonStack.Splice(native) {
		if item.Native >= 0 {
			locations = append(locations, n.location(places[item.Native]))
			continue
		}
		line := pprofout.Line{Function: item.Python.Function, File: item.Python.File, Line: int64(item.Python.Line)}
		locations = append(locations, n.sourceLocation(line))
	}
	return locations
}

// sourceLocation returns a location that is not machine code.
func (n *namer) sourceLocation(line pprofout.Line) pprofout.LocationID {
	return number(n.locations, any(line), &n.catalog.Locations, pprofout.Location{Lines: []pprofout.Line{line}})
}

// programFrames returns a site's frames, less those of the library and of what
// it had called.
func (n *namer) programFrames(s site) (places []*place, truncated bool) {
	if s.stack == nil {
		return nil, false
	}
	frames := s.stack.Frames
	if s.throughWrapper {
		frames = frames[slices.IndexFunc(frames, n.isOurs)+1:]
	}
	for _, frame := range frames {
		if !n.isOurs(frame) {
			places = append(places, n.place(frame))
		}
	}
	return places, s.stack.Truncated
}

func (n *namer) isOurs(frame stacks.Frame) bool {
	return frame.File != nil && filepath.Base(frame.File.Path) == n.library
}

// outsideRuntime finds the runtime function that the innermost frames belong to,
// where no wrapper has named it, and returns the frames of its callers.
func outsideRuntime(places []*place) (name string, callers []*place) {
	i := slices.IndexFunc(places, func(at *place) bool { return at.runtime != "" })
	if i < 0 {
		return "", places
	}
	for i+1 < len(places) && places[i+1].runtime != "" {
		i++
	}
	return places[i].runtime, places[i+1:]
}

func (n *namer) place(frame stacks.Frame) *place {
	if at := n.places[frame]; at != nil {
		return at
	}
	at := &place{frame: frame}
	n.places[frame] = at
	if file := frame.File; file != nil && file.ELF != nil {
		if n.tables[file] == nil {
			n.tables[file] = symbols.New(file.ELF)
		}
		for _, found := range n.tables[file].Lookup(frame.Address) {
			at.lines = append(at.lines, pprofout.Line{Function: found.Function, SystemName: found.SystemName, File: found.File, Line: int64(found.Line)})
		}
	}
	if len(at.lines) > 0 {
		if symbol := at.lines[len(at.lines)-1].SystemName; n.functions.list.IsRuntimeFunction(symbol) {
			at.runtime = symbol
		}
		return at
	}
	name := generatedCode
	if frame.File != nil {
		name = "[" + strings.Trim(filepath.Base(frame.File.Path), "[]") + "]"
	}
	at.unnamed, at.lines = true, []pprofout.Line{{Function: name}}
	return at
}

func (n *namer) location(at *place) pprofout.LocationID {
	location := pprofout.Location{Address: at.frame.Address, Lines: at.lines}
	module := pprofout.Module{Path: generatedCode}
	if file := at.frame.File; file != nil {
		module = pprofout.Module{Path: file.Path, BuildID: file.BuildID}
	}
	location.Module = number(n.modules, at.frame.File, &n.catalog.Modules, module)
	return number(n.locations, any(at), &n.catalog.Locations, location)
}
