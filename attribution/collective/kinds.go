package collective

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"sync"
	"unicode"

	"gpublame/attribution/event"
	"gpublame/internal/knowledge"
)

// Kind is what an activity is known to be. Profiles store these values.
type Kind uint8

// The kinds.
const (
	OnHost     Kind = iota
	Compute         // GPU work that is known to wait for no other rank
	Suspect         // a kernel of which nothing is known
	Collective      // sends and receives too
)

// Variable names more collectives: parts of their kernels' names, with commas between.
const Variable = "GPUBLAME_COLLECTIVES"

type table struct {
	collective, caller, pairwise, compute knowledge.Pattern
	users                                 []string
}

var known = sync.OnceValue(func() (t table) {
	for _, e := range knowledge.Table("kernels") {
		switch e.Kind + " " + e.Head {
		case "kind collectives":
			t.collective, t.caller = e.Pattern("name"), e.Pattern("caller")
		case "ranks pairwise":
			t.pairwise = e.Pattern("name")
		case "ranks compute":
			t.compute = e.Pattern("name")
		}
	}
	t.users = splitNames(os.Getenv(Variable))
	return t
})

// splitNames allows for the quotes and line ends that an env file or a YAML block leaves in a variable.
func splitNames(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(` ,;"'`, r) || !unicode.IsPrint(r) })
}

// MayBePairwise reports whether a kernel of that name can be a send or a receive.
func MayBePairwise(kernel string) bool { return known().pairwise.Matches(kernel) }

// Kinds tells the kinds of a run's work, and remembers them.
type Kinds struct {
	catalog *event.Catalog
	also    []string
	kernels map[event.KernelID]Kind
	callers map[event.StackID]string
	frames  map[event.LocationID]string
}

// NewKinds takes a catalog that may grow, and the names of more kernels that are collectives.
func NewKinds(catalog *event.Catalog, also []string) *Kinds {
	return &Kinds{catalog, also, map[event.KernelID]Kind{}, map[event.StackID]string{}, map[event.LocationID]string{}}
}

// Name is that of some work, as a log has it.
func (k *Kinds) Name(leaf event.Leaf) string {
	kernel := event.Entry(k.catalog.Kernels, leaf.Kernel)
	return event.Printable(leaf.WorkName(cmp.Or(kernel.Name, kernel.SystemName)))
}

// Of returns the kind of some work, from its name and the stack that launched or captured it.
func (k *Kinds) Of(leaf event.Leaf, launch event.StackID) Kind {
	if leaf.Work != event.KernelWork {
		// A collective on the copy engines launches no kernel.
		if (leaf.Work == event.CopyDtoD || leaf.Work == event.CopyPeer) && k.CallIn(launch) != "" {
			return Collective
		}
		return Compute
	}
	kind, isKnown := k.kernels[leaf.Kernel]
	if !isKnown {
		kind = k.byName(leaf)
		k.kernels[leaf.Kernel] = kind
	}
	if kind == Suspect && k.CallIn(launch) != "" {
		return Collective
	}
	return kind
}

// tabled remembers what the table says of kernels, which all ranks of a job have in common.
var tabled sync.Map // event.Kernel to Kind

func (k *Kinds) byName(leaf event.Leaf) Kind {
	// A run tells kernels of one name apart by a suffix, which a log lacks.
	name, _, _ := strings.Cut(k.Name(leaf), " #")
	if slices.Contains(k.also, name) {
		return Collective
	}
	t, kernel := known(), event.Kernel{Name: name, SystemName: event.Entry(k.catalog.Kernels, leaf.Kernel).SystemName}
	if kind, isKnown := tabled.Load(kernel); isKnown {
		return kind.(Kind)
	}
	kind := Suspect
	if t.collective.Matches(name) || slices.ContainsFunc(t.users, func(part string) bool { return strings.Contains(name, part) }) {
		kind = Collective
	} else if t.compute.Matches(name) || t.compute.Matches(kernel.SystemName) {
		kind = Compute
	}
	tabled.Store(kernel, kind)
	return kind
}

// Between a library's entry and the launch there are only a few frames of its own.
const callerReach = 12

// CallIn returns the outermost function of a collective library that a launch was made in, or "".
func (k *Kinds) CallIn(launch event.StackID) string {
	name, isKnown := k.callers[launch]
	if !isKnown {
		frames := event.Entry(k.catalog.Stacks, launch).Locations
		for _, frame := range frames[:min(len(frames), callerReach)] {
			name = cmp.Or(k.callAt(frame), name)
		}
		k.callers[launch] = name
	}
	return name
}

func (k *Kinds) callAt(id event.LocationID) string {
	name, isKnown := k.frames[id]
	if !isKnown {
		for _, line := range k.catalog.Locations[id-1].Lines {
			if known().caller.Matches(line.Function) {
				name = event.Printable(line.Function)
			}
		}
		k.frames[id] = name
	}
	return name
}
