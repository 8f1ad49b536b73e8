package loops

import "slices"

// A thread goes back to an earlier line at the end of a with block, or of a call that spans lines. That looks like
// a loop, but the line calls another function this time, and the lines after it do not follow again.
// The second visit then becomes a line of its own.

// noteRevisit takes a loop that a call has just closed.
func (t *Tracker) noteRevisit(l *loop, call *Call) {
	callee := l.first.childTowards(l.head.node)
	if l.first == l.last || callee == nil || callee.firstSeen.time != call.Start {
		return
	}
	l.revisited = call.Start
	if earlier := slices.DeleteFunc(slices.Clone(l.first.children), l.isOfRevisit); len(earlier) == 0 || t.names.anyIsIn(earlier, callee.frame) {
		l.revisited = 0
	}
}

// isOfRevisit takes a child of the loop's first line.
func (l *loop) isOfRevisit(callee *node) bool {
	return callee != nil && callee.firstSeen.time >= l.revisited
}

func (n *names) anyIsIn(lines []*node, function frameID) bool {
	return slices.ContainsFunc(lines, func(line *node) bool { return n.frames[line.frame].Function == n.frames[function].Function })
}

// settleRevisit takes the place of a thread's next call.
func (t *Tracker) settleRevisit(thread *Thread, to *leaf, call *Call) {
	l := thread.revisits
	if l.revisited != 0 && l.isOfRevisit(l.first.childTowards(to.node)) {
		return
	}
	if thread.revisits = nil; l.revisited == 0 {
		return // another thread has settled it
	}
	defer func() { l.revisited = 0 }()
	owner := l.first.parent
	next := owner.childTowards(to.node)
	// Such a line has been put just after the first visit.
	isNewAndLater := next != nil && next.firstSeen.time == call.Start && t.names.lineOf(next) > t.names.lineOf(l.last)
	if next != nil && next != l.first && l.holds(next) && !isNewAndLater || !l.canBeParted() {
		return
	}
	if again := t.tree.part(l); isNewAndLater && next.index < again.index {
		owner.children = slices.Insert(slices.Delete(owner.children, next.index, next.index+1), again.index, next)
		owner.renumber(0)
	}
}

// canBeParted is false if another loop would lose some of its calls.
func (l *loop) canBeParted() bool {
	line := l.first
	endsInside := func(other *loop) bool { return other != l && other.holds(line) && other.last.index <= l.last.index }
	hasBoth := func(inner *loop) bool { return l.isOfRevisit(inner.first) != l.isOfRevisit(inner.last) }
	return slices.ContainsFunc(line.children, l.isOfRevisit) && len(line.children) <= fewChildren &&
		!slices.ContainsFunc(line.parent.loops, endsInside) && !slices.ContainsFunc(line.loops, hasBoth)
}

// part puts the second visit after the loop's last line, and returns it.
func (t *tree) part(l *loop) *node {
	line, owner := l.first, l.first.parent
	again := &node{parent: owner, depth: line.depth, frame: line.frame, roles: line.roles, again: line.again}
	for _, callee := range line.children {
		if l.isOfRevisit(callee) {
			callee.parent, again.children = again, append(again.children, callee)
		}
	}
	isMoved := func(inner *loop) bool { return l.isOfRevisit(inner.first) }
	for _, inner := range line.loops {
		if isMoved(inner) {
			again.loops = append(again.loops, inner)
		}
	}
	line.children, line.loops = slices.DeleteFunc(line.children, l.isOfRevisit), slices.DeleteFunc(line.loops, isMoved)
	line.again, again.firstSeen = again, again.children[0].firstSeen
	owner.children = slices.Insert(owner.children, l.last.index+1, again)
	owner.loops = slices.DeleteFunc(owner.loops, func(other *loop) bool { return other == l })
	for _, n := range []*node{line, again, owner} {
		n.renumber(0)
	}
	t.index(owner, again)
	l.isUndone, t.leaves, t.changes = true, nil, t.changes+1
	return again
}

// visitCalling returns the visit of a line that calls a function, or else the first.
func (line *node) visitCalling(callee frameID, names *names) *node {
	for again := line.again; again != nil; again = again.again {
		if names.anyIsIn(again.children, callee) {
			return again
		}
	}
	return line
}
