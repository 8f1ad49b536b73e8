package run

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"slices"
	"unsafe"

	"gpublame/attribution"
	"gpublame/attribution/event"
)

// Builder makes a run in which each name, stack and key stands once. The zero value
// is ready to use.
type Builder struct {
	Run
	modules   map[event.Module]event.ModuleID
	kernels   map[event.Kernel]event.KernelID
	groups    map[event.Group]event.GroupID
	locations map[locationKey]event.LocationID
	stacks    map[uint64]event.StackID // by a hash, or if that is taken by the next that is free
	rows      map[Key]int32
}

type locationKey struct {
	module  event.ModuleID
	address uint64
	line    event.Line
	callers string // those that it is inlined into
}

func number[Key comparable, ID ~uint32, Entry any](ids *map[Key]ID, key Key, table *[]Entry, entry Entry) ID {
	id, known := (*ids)[key]
	if !known {
		if *ids == nil {
			*ids = map[Key]ID{}
		}
		*table = append(*table, entry)
		id = ID(len(*table))
		(*ids)[key] = id
	}
	return id
}

// Module returns the identifier of a module.
func (b *Builder) Module(module event.Module) event.ModuleID {
	return number(&b.modules, module, &b.Catalog.Modules, module)
}

// Kernel returns the identifier of a kernel.
func (b *Builder) Kernel(kernel event.Kernel) event.KernelID {
	return number(&b.kernels, kernel, &b.Catalog.Kernels, kernel)
}

// Threads returns the identifier of a group, which is 0 if it has no label.
func (b *Builder) Threads(group event.Group) event.GroupID {
	if group == (event.Group{}) {
		return 0
	}
	return number(&b.groups, group, &b.Catalog.Groups, group)
}

// Location returns the identifier of a location, and may keep its lines.
func (b *Builder) Location(location event.Location) event.LocationID {
	key := locationKey{module: location.Module, address: location.Address, line: location.Lines[0]}
	for _, line := range location.Lines[1:] {
		key.callers += fmt.Sprint(line.Function, "\x00", line.SystemName, "\x00", line.File, "\x00", line.Line, "\x00")
	}
	return number(&b.locations, key, &b.Catalog.Locations, location)
}

var seed = maphash.MakeSeed()

// Stack returns the identifier of a stack, and keeps a copy of its locations.
func (b *Builder) Stack(stack event.Stack) event.StackID {
	hash := maphash.Bytes(seed, unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(stack.Locations))), 4*len(stack.Locations)))
	for _, name := range stack.Ranges {
		hash = hash*31 + maphash.String(seed, name)
	}
	for ; b.stacks[hash] != 0; hash++ {
		known := &b.Catalog.Stacks[b.stacks[hash]-1]
		if known.Truncated == stack.Truncated && slices.Equal(known.Locations, stack.Locations) && slices.Equal(known.Ranges, stack.Ranges) {
			return b.stacks[hash]
		}
	}
	stack.Locations = slices.Clone(stack.Locations)
	return number(&b.stacks, hash, &b.Catalog.Stacks, stack)
}

// Expect makes room for so many rows and locations. It must come before the first of either.
func (b *Builder) Expect(rows, locations int) {
	b.Rows, b.rows = make([]Row, 0, rows), make(map[Key]int32, rows)
	b.Catalog.Locations, b.locations = make([]event.Location, 0, locations), make(map[locationKey]event.LocationID, locations)
}

// Add adds values to the row of a key.
func (b *Builder) Add(key Key, values *attribution.Values) {
	if at, known := b.rows[key]; known {
		b.Rows[at].Add(values)
		return
	}
	if b.rows == nil {
		b.rows = map[Key]int32{}
	}
	b.rows[key], b.Rows = int32(len(b.Rows)), append(b.Rows, Row{key, *values})
}

// Finish returns the run, and lets go of the rest.
func (b *Builder) Finish() *Run {
	built := b.Run
	*b = Builder{}
	return &built
}

// copier takes the entries of another catalog into a builder, as they are first used.
type copier struct {
	to        *Builder
	from      *event.Catalog
	locations []event.LocationID // by their identifiers there; 0 until copied
	scratch   []event.LocationID
}

func newCopier(to *Builder, from *event.Catalog) *copier {
	return &copier{to: to, from: from, locations: make([]event.LocationID, len(from.Locations)+1)}
}

// frames returns a slice that lasts until the next call.
func (c *copier) frames(ids []event.LocationID) []event.LocationID {
	c.scratch = c.scratch[:0]
	for _, id := range ids {
		if c.locations[id] == 0 {
			c.locations[id] = c.location(c.from.Locations[id-1])
		}
		c.scratch = append(c.scratch, c.locations[id])
	}
	return c.scratch
}

func (c *copier) location(location event.Location) event.LocationID {
	if location.Module != 0 {
		module := c.from.Modules[location.Module-1]
		location.Module = c.to.Module(event.Module{Path: event.Printable(module.Path), BuildID: event.Printable(module.BuildID)})
	}
	location.Lines = slices.Clone(location.Lines)
	for i := range location.Lines {
		line := &location.Lines[i]
		line.Function, line.File = event.Printable(cmp.Or(line.Function, line.SystemName, "?")), event.Printable(line.File)
		if line.SystemName = event.Printable(line.SystemName); line.SystemName == line.Function {
			line.SystemName = ""
		}
	}
	return c.to.Location(location)
}
