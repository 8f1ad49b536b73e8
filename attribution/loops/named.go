package loops

import (
	"cmp"
	"slices"
	"strings"

	"gpublame/attribution/event"
)

// This file takes the user's word for what a step is: a function or an NVTX range.

// namedSteps has a turn from each time that a thread enters what is named.
type namedSteps struct {
	name  string
	loop  loop
	known map[string]int32
	first []frameID // down to the named function, or all of the first call in the range

	isMarked bool // nothing is named, and calls say where steps begin
}

// namedID is the loop of namedSteps.
const namedID ID = -1

// NameSteps makes each run of a function or a range a step. It must be called first.
func (t *Tracker) NameSteps(name string) {
	if t.named == nil {
		t.named = &namedSteps{name: name, loop: loop{id: namedID}, known: map[string]int32{}}
	}
}

// stepName is the site's name or, where the user has named nothing and calls mark the steps, the step's number.
func (t *Tracker) stepName(thread *Thread, call *Call, s *site) int32 {
	if call.BeginsStep && t.named == nil {
		t.named = &namedSteps{loop: loop{id: namedID}, isMarked: true}
	}
	switch {
	case t.named == nil || !t.named.isMarked:
		return s.name
	case call.BeginsStep:
		// The first step may have begun before its source did.
		if thread.name < 2 {
			t.named.first = t.names.path(call.Stack)
		}
		return thread.name + 1
	case thread.name == 1 && len(t.named.first) <= 2:
		// A launch from before then has no callers to name a lone step by.
		t.named.first = t.names.path(call.Stack)
	}
	return thread.name
}

// isFunction lets a name leave out the function's scope and template arguments.
func (n *namedSteps) isFunction(function string) bool {
	bare, _, _ := strings.Cut(function, "<")
	return function == n.name || bare == n.name || strings.HasSuffix(bare, "."+n.name) || strings.HasSuffix(bare, "::"+n.name)
}

// isRange lets "step" and "step #" stand for "step 7".
func (n *namedSteps) isRange(name string) bool {
	family := event.RangeFamily(name)
	return name == n.name || family == n.name || strings.TrimRight(family, "#_-=:/[]() ") == n.name
}

// nameOf returns 0 for a stack outside what is named. Ranges of different names get different numbers.
func (n *namedSteps) nameOf(names *names, stack event.Stack, path []frameID) int32 {
	if n == nil || n.isMarked {
		return 0
	}
	var name string
	if i := slices.IndexFunc(stack.Ranges, n.isRange); i >= 0 {
		name = stack.Ranges[i]
	} else if i := slices.IndexFunc(path, func(id frameID) bool { return n.isFunction(names.frames[id].Function) }); i >= 0 {
		path = path[:i+1]
	} else {
		return 0
	}
	if n.first == nil {
		n.first = path
	}
	if n.known[name] == 0 {
		n.known[name] = int32(len(n.known) + 1)
	}
	return n.known[name]
}

// chooseNamed allows for runs of the named code that follow each other with no call
// between. Those look like one run with a loop in it, which spans all of it.
func (c *chooser) chooseNamed() []*nest {
	entered := &nest{loop: &c.named.loop, isWhole: true}
	entered.top = entered
	for i, l := range c.tree.leaves {
		if l.named > 0 {
			entered.usage = entered.plus(1, c.between(i, i+1))
		}
	}
	var best *nest
	var visit func(all []*nest, namedAround int64)
	visit = func(all []*nest, namedAround int64) {
		for _, n := range all {
			if n.named < n.calls {
				visit(n.inner, n.named)
			} else if (namedAround == 0 || namedAround == n.calls) && (best == nil || cmp.Compare(n.calls, best.calls) > 0) {
				best = n
			}
		}
	}
	visit(c.nests(), 0)
	switch {
	case best != nil && !c.named.isMarked && !c.named.tellsApart() && 2*best.calls > entered.calls && c.spansNamed(best) && best.turns > entered.turns &&
		(entered.turns < fewestSteps || best.syncsEachTurn() || best.optimizer > 0 || best.graphs > 0 || best.top == best || best.sites >= manySites):
		best.isWhole = true
		return []*nest{best}
	case entered.turns > 0:
		return []*nest{entered}
	}
	return nil
}

// tellsApart says whether each run of the range has a name of its own. Past a limit, they share their family's.
func (n *namedSteps) tellsApart() bool {
	for name := range n.known {
		if name == event.RangeFamily(name) {
			return false
		}
	}
	return true
}

// spansNamed says whether a loop has all the lines of the named function, or is in a range.
func (c *chooser) spansNamed(n *nest) bool {
	for at := n.first; at.parent != nil; at = at.parent {
		if c.named.isFunction(c.names.frames[at.frame].Function) {
			function := c.between(at.parent.fromLeaf, at.parent.toLeaf)
			return function.named == n.calls && (at == n.first || c.named.loop.turns < fewestSteps)
		}
	}
	return true
}
