package timeline

import (
	"cmp"
	"slices"
	"strings"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/diagnosis/sites"
)

// names encodes, once for each stack and kind of work, the fields that describe its slices.
type names struct {
	trace   *trace
	catalog *event.Catalog
	finder  *sites.Finder
	stacks  map[event.StackID]*stackFields
	leaves  map[event.Leaf]*workFields
	waits   map[waitKey]message
	places  map[sites.Frame]string

	// Scratch space.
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
		trace: t, catalog: catalog, finder: sites.NewFinder(catalog, mine),
		stacks: map[event.StackID]*stackFields{},
		leaves: map[event.Leaf]*workFields{}, waits: map[waitKey]message{}, places: map[sites.Frame]string{},
	}
}

func (n *names) stack(id event.StackID) *stackFields {
	if fields := n.stacks[id]; fields != nil {
		return fields
	}
	stack, call := n.finder.Append(n.frames[:0], id)
	callers := n.callers[:0]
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
		call: t.name(cmp.Or(call, "CUDA call")),
		notes: slices.Concat(t.note("site", site), t.note("operator", strings.Join(stack.Operators(), calledBy)),
			t.note("stack", strings.Join(slices.Compact(callers), calledBy)), t.note("range", strings.Join(event.Entry(n.catalog.Stacks, id).Ranges, " > "))),
		launchedAt: t.note("launched_at", site),
	}
	return n.stacks[id]
}

func (n *names) work(leaf event.Leaf) *workFields {
	if n.leaves[leaf] == nil {
		kernel := event.Entry(n.catalog.Kernels, leaf.Kernel)
		name := leaf.Name(cmp.Or(kernel.Name, kernel.SystemName))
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
