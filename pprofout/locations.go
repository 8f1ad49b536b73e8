package pprofout

import (
	"cmp"
	"encoding/binary"
	"math"
	"path"
	"slices"

	"github.com/google/pprof/profile"

	"gpublame/attribution/event"
)

// locationTable adds locations, functions and mappings to a profile as they
// are first used. Entries with the same content become one.
type locationTable struct {
	profile   *profile.Profile
	catalog   *event.Catalog
	byID      []*profile.Location
	byContent map[string]*profile.Location
	byName    map[event.Line]*profile.Location
	functions map[functionKey]*profile.Function
	mappings  map[event.Module]*profile.Mapping
	uses      []functionUse
	content   []byte
}

type functionKey struct {
	name, symbol, file string
	mapping            *profile.Mapping
}

func newLocationTable(p *profile.Profile, catalog *event.Catalog) *locationTable {
	return &locationTable{
		profile:   p,
		catalog:   catalog,
		byID:      make([]*profile.Location, len(catalog.Locations)+1),
		byContent: make(map[string]*profile.Location, len(catalog.Locations)),
		byName:    map[event.Line]*profile.Location{},
		functions: map[functionKey]*profile.Function{},
		mappings:  map[event.Module]*profile.Mapping{},
	}
}

func (t *locationTable) of(id event.LocationID) *profile.Location {
	if t.byID[id] == nil {
		t.byID[id] = t.add(&t.catalog.Locations[id-1])
	}
	return t.byID[id]
}

// named returns the location of a frame that is not host code.
func (t *locationTable) named(name, symbol string) *profile.Location {
	line := event.Line{Function: name, SystemName: symbol}
	location := t.byName[line]
	if location == nil {
		location = t.add(&event.Location{Lines: []event.Line{line}})
		t.byName[line] = location
	}
	return location
}

func (t *locationTable) add(from *event.Location) *profile.Location {
	location := &profile.Location{Address: from.Address, Line: make([]profile.Line, len(from.Lines))}
	if from.Module != 0 {
		location.Mapping = t.mapping(t.catalog.Modules[from.Module-1])
	}
	// A function belongs to one mapping, so its id stands for that too.
	t.content = binary.AppendUvarint(t.content[:0], from.Address)
	for i, line := range from.Lines {
		function := t.function(line, location.Mapping)
		location.Line[i] = profile.Line{Function: function, Line: line.Line}
		t.content = binary.AppendVarint(binary.AppendUvarint(t.content, function.ID), line.Line)
	}
	if known := t.byContent[string(t.content)]; known != nil {
		return known
	}
	t.byContent[string(t.content)] = location
	t.profile.Location = append(t.profile.Location, location)
	location.ID = uint64(len(t.profile.Location))
	return location
}

func (t *locationTable) function(line event.Line, mapping *profile.Mapping) *profile.Function {
	key := functionKey{line.Function, line.SystemName, line.File, mapping}
	if function := t.functions[key]; function != nil {
		return function
	}
	function := &profile.Function{
		ID:       uint64(len(t.profile.Function) + 1),
		Name:     event.Printable(cmp.Or(line.Function, line.SystemName, "?")),
		Filename: event.Printable(line.File),
	}
	// pprof strips <…> and (…) from a name that equals its system name.
	if symbol := event.Printable(line.SystemName); symbol != function.Name {
		function.SystemName = symbol
	}
	t.functions[key] = function
	t.profile.Function = append(t.profile.Function, function)
	t.uses = append(t.uses, functionUse{function, mapping})
	return function
}

func (t *locationTable) mapping(module event.Module) *profile.Mapping {
	mapping := t.mappings[module]
	if mapping == nil {
		// To pprof, a mapping of the whole address space means that addresses
		// need no relocation, and the flags mean that they need no symbols.
		mapping = &profile.Mapping{
			Limit:        math.MaxUint64,
			File:         event.Printable(module.Path),
			BuildID:      event.Printable(module.BuildID),
			HasFunctions: true, HasFilenames: true, HasLineNumbers: true, HasInlineFrames: true,
		}
		t.mappings[module] = mapping
		t.profile.Mapping = append(t.profile.Mapping, mapping)
	}
	return mapping
}

// finish settles what depends on the whole profile: the functions' names, and
// the first mapping, which pprof takes for the program.
func (t *locationTable) finish(program string) {
	keepNamesakesApart(t.uses)

	p := t.profile
	first := slices.IndexFunc(p.Mapping, func(m *profile.Mapping) bool { return path.Base(m.File) == event.Printable(program) })
	if first < 0 {
		standIn := t.mapping(event.Module{Path: program})
		first = slices.Index(p.Mapping, standIn)
	}
	p.Mapping[0], p.Mapping[first] = p.Mapping[first], p.Mapping[0]
	for i, mapping := range p.Mapping {
		mapping.ID = uint64(i + 1)
	}
}
