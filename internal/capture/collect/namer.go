package collect

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"gpublame/attribution/event"
	"gpublame/internal/platform/sourcefile"
	"gpublame/internal/symbols"
	"gpublame/internal/symbols/stacks"
	"gpublame/skiplist"
	"gpublame/wrappers"
)

// namer gives stacks and kernels their names, and calls their meaning. It looks
// each address up once.
type namer struct {
	functions *functions
	library   string // its file's name

	tables    map[*stacks.File]*symbols.Table
	modules   map[*stacks.File]event.ModuleID
	named     map[stacks.Frame]*namedFrame
	namesakes map[string]*namedFrame
	// Keyed by *namedFrame, or by the line of what is not machine code.
	locations map[any]event.LocationID
	meanings  []*meaning        // by the site of a call
	recent    map[site]*meaning // of samples
	paths     pathCounts

	places       places
	surroundings surroundings
	stacks       map[string]event.StackID
	// From freeNames on. Keyed by name, by loan, or by rareKernel.
	lateKernels map[any]event.KernelID

	stackBudget, kernelBudget nameBudget
	foldedLines               int
	overflow                  *overflow
	term                      term
	capturing                 map[event.ThreadID]bool

	catalog *event.Catalog
}

// meaning is how one site is shown, and what its calls do.
type meaning struct {
	op      event.Op
	skipped bool
	call    string
	inCall  bool // it has a call, or lies in the driver under a function that is skipped
	stack   event.Stack
	line    event.LocationID // its innermost Python line, or else its innermost frame
	// Of a running sample, whose stacks have a bound of their own.
	isRunning bool
	// On an autograd thread: how many of the stack's frames go under backward().
	inBackward int
	// The stack's identifier in the surroundings that it was last seen in.
	around    surrounding
	id        event.StackID
	foldedKey string // of the stack, if that has no name of its own yet
}

func newNamer(functions *functions, library string, overflow *overflow) *namer {
	return &namer{
		functions: functions, library: filepath.Base(library), overflow: overflow,
		kernelBudget: nameBudget{named: freeNames}, lateKernels: map[any]event.KernelID{}, capturing: map[event.ThreadID]bool{},
		tables: map[*stacks.File]*symbols.Table{}, modules: map[*stacks.File]event.ModuleID{},
		stacks: map[string]event.StackID{}, surroundings: newSurroundings(), places: places{files: sourcefile.Files{}, started: time.Now()},
		namesakes: map[string]*namedFrame{}, recent: map[site]*meaning{},
		named: map[stacks.Frame]*namedFrame{}, locations: map[any]event.LocationID{},
	}
}

// complete makes a raw chunk fit to be recorded.
func (n *namer) complete(p *rawChunk) {
	n.catalog = &p.chunk.Catalog
	n.nameKernels(p)
	for _, s := range p.sites {
		n.meanings = append(n.meanings, n.nameSite(s))
	}
	batch := &p.chunk.Events
	// A backward pass that an autograd thread starts is part of the one that it is in.
	n.surroundings.update(batch, slices.DeleteFunc(p.moments, func(m moment) bool {
		return m.backward != 0 && n.meanings[m.backward-1].inBackward != 0
	}))
	passing := make([]*meaning, len(p.passingSites.all))
	for i, s := range p.passingSites.all {
		passing[i] = n.nameSite(s)
	}
	batch.Calls, batch.Overdue = n.nameCalls(batch.Calls, passing), n.nameCalls(batch.Overdue, nil)
	for i := range batch.Samples {
		sample := &batch.Samples[i]
		m := n.nameSample(p.sampled[i], sample.State)
		sample.Stack, sample.InCall = n.stackID(m, sample.Thread, sample.Time, sample.Weight), m.inCall
		sample.Spins = sample.Spins || sample.State == event.Running && n.spins(p.sampled[i])
	}
	n.surroundings.forgetEnded(batch)
	for _, exit := range batch.Exits {
		delete(n.capturing, exit.Thread)
	}
}

// nameCalls leaves out those that are to be skipped.
func (n *namer) nameCalls(calls []event.Call, passing []*meaning) []event.Call {
	kept := 0
	for _, call := range calls {
		meanings := n.meanings
		if call.Stack&passingSite != 0 {
			meanings = passing
		}
		if m := meanings[call.Stack&^passingSite-1]; !m.skipped {
			call.Op, call.Stack = m.op, n.stackID(m, call.Thread, call.Start, call.End-call.Start)
			n.followCaptures(&call)
			calls[kept] = call
			kept++
		}
	}
	return calls[:kept]
}

// nameSample remembers enough for a thread that stays blocked in one place.
func (n *namer) nameSample(s site, state event.State) *meaning {
	if state != event.Blocked && s.stack != nil && s.stack.Sampled {
		return n.foldRare(n.nameSite(s))
	}
	const remembered = 4096
	if n.recent[s] == nil {
		if len(n.recent) == remembered {
			clear(n.recent)
		}
		n.recent[s] = n.nameSite(s)
	}
	return n.recent[s]
}

func (n *namer) nameSite(s site) *meaning {
	library, s := n.outsideLibrary(s)
	named, truncated := n.programFrames(s)
	driver, runtime := n.functions.all[s.callee.Function], cmp.Or(library, n.functions.all[s.callee.Runtime].Name)
	if runtime == "" || s.throughWrapper {
		if name, rest := outsideRuntime(named); name != "" {
			runtime, named = name, rest
		}
	}

	var m meaning
	if s.isHostFunction {
		m.op = event.OpHostRun
	}
	if n.functions.isDriver(s.callee.Function) {
		role := n.functions.list.Effective(driver.Name, runtime)
		if runtime == "" && (len(named) == 0 || named[0].unnamed) {
			role = n.functions.list.EffectiveUnnamed(driver.Name)
		}
		m = meaning{op: opOf(driver, role), skipped: role == skiplist.Skipped}
	}

	stack := event.Stack{Truncated: truncated, Ranges: s.ranges.names()}
	if call := cmp.Or(runtime, driver.Name); call != "" {
		m.call = strings.TrimLeft(wrappers.BaseName(call), "_")
		stack.Locations = append(stack.Locations, n.namedLocation(m.call))
	}
	m.inCall = m.call != "" || slices.ContainsFunc(named, func(f *namedFrame) bool { return f.isDrivers })
	stack.Locations, m.line = n.appendLocations(stack.Locations, named, s)
	m.stack, m.inBackward = stack, n.framesOfBackward(stack, named, s)
	return &m
}

// programFrames returns a site's frames, less those of the library and of what
// it had called.
func (n *namer) programFrames(s site) (named []*namedFrame, truncated bool) {
	if s.stack == nil {
		return nil, false
	}
	frames := s.stack.Frames
	if s.throughWrapper {
		frames = frames[slices.IndexFunc(frames, n.isOurs)+1:]
	}
	for _, frame := range frames {
		if !n.isOurs(frame) {
			named = append(named, n.nameFrame(frame))
		}
	}
	return named, s.stack.Truncated
}

func (n *namer) isOurs(frame stacks.Frame) bool {
	return frame.File != nil && filepath.Base(frame.File.Path) == n.library
}

// outsideRuntime finds the runtime function that the innermost frames belong to,
// where no wrapper has named it, and returns the frames of its callers.
func outsideRuntime(named []*namedFrame) (name string, callers []*namedFrame) {
	i := slices.IndexFunc(named, func(at *namedFrame) bool { return at.runtime != "" })
	if i < 0 {
		return "", named
	}
	for i+1 < len(named) && named[i+1].runtime != "" {
		i++
	}
	return named[i].runtime, named[i+1:]
}
