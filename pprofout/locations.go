package pprofout

import (
	"math"
	"path"
	"slices"

	"github.com/google/pprof/profile"

	"gpublame/attribution/event"
)

// locationTable adds locations, functions and mappings to a profile as they
// are first used.
type locationTable struct {
	profile   *profile.Profile
	catalog   *event.Catalog
	byID      []*profile.Location
	leaves    map[event.Leaf]*profile.Location
	byName    map[event.Line]*profile.Location
	functions map[functionKey]*profile.Function
	mappings  map[event.Module]*profile.Mapping
	uses      []functionUse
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
		leaves:    map[event.Leaf]*profile.Location{},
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
	for i, line := range from.Lines {
		location.Line[i] = profile.Line{Function: t.function(line, location.Mapping), Line: line.Line}
	}
	t.profile.Location = append(t.profile.Location, location)
	location.ID = uint64(len(t.profile.Location))
	return location
}

func (t *locationTable) function(line event.Line, mapping *profile.Mapping) *profile.Function {
	key := functionKey{line.Function, line.SystemName, line.File, mapping}
	if function := t.functions[key]; function != nil {
		return function
	}
	// pprof strips <…> and (…) from a name that equals its system name, but in a run none does.
	function := &profile.Function{ID: uint64(len(t.profile.Function) + 1), Name: line.Function, SystemName: line.SystemName, Filename: line.File}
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
			File:         module.Path,
			BuildID:      module.BuildID,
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
	first := slices.IndexFunc(p.Mapping, func(m *profile.Mapping) bool { return path.Base(m.File) == program })
	if first < 0 {
		standIn := t.mapping(event.Module{Path: program})
		first = slices.Index(p.Mapping, standIn)
	}
	p.Mapping[0], p.Mapping[first] = p.Mapping[first], p.Mapping[0]
	for i, mapping := range p.Mapping {
		mapping.ID = uint64(i + 1)
	}
}
