package timeline

import (
	"cmp"
	"slices"
	"strings"

	"github.com/google/pprof/profile"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/diagnosis/sites"
	"gpublame/pprofout"
)

// names encodes, once for each stack and kind of work, the fields that describe its slices.
type names struct {
	trace     *trace
	catalog   *event.Catalog
	finder    *sites.Finder
	locations []*profile.Location // by LocationID
	functions map[event.Line]*profile.Function
	mappings  map[event.ModuleID]*profile.Mapping
	stacks    map[event.StackID]*stackFields
	leaves    map[event.Leaf]*workFields
	waits     map[waitKey]message
	places    map[sites.Frame]string

	// Scratch space.
	sample  profile.Sample
	frames  sites.Stack
	callers []string
}

type stackFields struct {
	site                    string
	call, notes, launchedAt message
}

type workFields struct{ name, waitedFor, kernel message }

type waitKey struct {
	stack  event.StackID
	reason event.Reason
}

func newNames(t *trace, catalog *event.Catalog, mine []string) *names {
	return &names{
		trace: t, catalog: catalog, finder: sites.NewFinder(mine),
		functions: map[event.Line]*profile.Function{},
		mappings:  map[event.ModuleID]*profile.Mapping{}, stacks: map[event.StackID]*stackFields{},
		leaves: map[event.Leaf]*workFields{}, waits: map[waitKey]message{}, places: map[sites.Frame]string{},
	}
}

// location gives a location the form that package sites reads.
func (n *names) location(id event.LocationID) *profile.Location {
	n.locations = append(n.locations, make([]*profile.Location, max(0, int(id)+1-len(n.locations)))...)
	if n.locations[id] != nil {
		return n.locations[id]
	}
	from := entry(n.catalog.Locations, id)
	if from.Module != 0 && n.mappings[from.Module] == nil {
		n.mappings[from.Module] = &profile.Mapping{File: entry(n.catalog.Modules, from.Module).Path}
	}
	location := &profile.Location{ID: uint64(id), Mapping: n.mappings[from.Module]}
	for _, line := range from.Lines {
		function := event.Line{Function: line.Function, File: line.File}
		if n.functions[function] == nil {
			n.functions[function] = &profile.Function{Name: line.Function, Filename: line.File}
		}
		location.Line = append(location.Line, profile.Line{Function: n.functions[function], Line: line.Line})
	}
	n.locations[id] = location
	return location
}

func (n *names) stack(id event.StackID) *stackFields {
	if fields := n.stacks[id]; fields != nil {
		return fields
	}
	from := entry(n.catalog.Stacks, id)
	n.sample.Location = n.sample.Location[:0]
	for _, location := range from.Locations {
		n.sample.Location = append(n.sample.Location, n.location(location))
	}
	parts := pprofout.Split(&n.sample)
	stack, callers := n.finder.Append(n.frames[:0], parts.Host), n.callers[:0]
	for _, frame := range stack {
		if !frame.IsUsers() {
			continue
		}
		if n.places[frame] == "" {
			n.places[frame] = frame.Where().String()
		}
		callers = append(callers, n.places[frame])
	}
	n.frames, n.callers = stack, callers
	const calledBy = " < "
	site, t := stack.Site().String(), n.trace
	n.stacks[id] = &stackFields{
		site: site,
		call: t.name(cmp.Or(parts.Call, "CUDA call")),
		notes: slices.Concat(t.note("site", site), t.note("operator", strings.Join(stack.Operators(), calledBy)),
			t.note("stack", strings.Join(slices.Compact(callers), calledBy)), t.note("range", strings.Join(from.Ranges, " > "))),
		launchedAt: t.note("launched_at", site),
	}
	return n.stacks[id]
}

func (n *names) work(leaf event.Leaf) *workFields {
	if n.leaves[leaf] == nil {
		kernel := entry(n.catalog.Kernels, leaf.Kernel)
		name := pprofout.LeafName(leaf, cmp.Or(kernel.Name, kernel.SystemName))
		n.leaves[leaf] = &workFields{n.trace.name(name), n.trace.note("waited_for", name), n.trace.note("kernel", name)}
	}
	return n.leaves[leaf]
}

func (n *names) wait(site attribution.Key) message {
	key := waitKey{site.Stack, site.Reason}
	if n.waits[key] == nil {
		stack, reason := n.stack(site.Stack), site.Reason.String()
		n.waits[key] = slices.Concat(n.trace.name(reason+" wait at "+stack.site), n.trace.note("reason", reason), stack.notes)
	}
	return n.waits[key]
}
