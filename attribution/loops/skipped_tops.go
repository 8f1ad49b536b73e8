package loops

import (
	"cmp"
	"slices"
)

// If a loop's first turn skips the top of its body, as with `if i > 0`, those lines are reached
// after the others, and so stand last in the loop. This file keeps other lines on the right side of them.

func (l *loop) hasAtTop(line *node, names *names) bool {
	return l.holds(line) && 0 < names.lineOf(line) && names.lineOf(line) < names.lineOf(l.first)
}

// liesBetween says whether a thread that goes on from a sibling to a new line has passed this one: a later line of
// an expression that ends on its first, or the top of a loop that it is taken to have left.
func (n *node) liesBetween(from *node, to int64, names *names) bool {
	line := names.lineOf(n)
	isLeft := func(l *loop) bool { return l.holds(from) && l.hasAtTop(n, names) }
	return line < to && (names.lineOf(from) < line || names.lineOf(from) < to && slices.ContainsFunc(n.parent.loops, isLeft))
}

// takeIntoBody reports whether a thread has gone from lines that were taken to follow a loop to its top. It moves them into the loop.
func (t *tree) takeIntoBody(from, to *node, names *names) bool {
	owner := to.parent
	for _, l := range owner.loops {
		if !l.hasAtTop(to, names) || l.last.index >= from.index {
			continue
		}
		top, end := to.index, l.last.index+1
		for l.hasAtTop(owner.children[top-1], names) {
			top--
		}
		moved := owner.children[end : from.index+1]
		wouldTurnOver := func(other *loop) bool {
			return top <= other.first.index && other.first.index < end && end <= other.last.index
		}
		// A loop of layers may begin the body of another, which syncs after it.
		if l.usageSoFar().syncs == 0 && usageUnder(moved).syncs > 0 || slices.ContainsFunc(owner.loops, wouldTurnOver) {
			continue
		}
		copy(owner.children[top:], slices.Concat(moved, owner.children[top:end]))
		owner.renumber(top)
		t.leaves, t.changes = nil, t.changes+1
		return true
	}
	return false
}

// withInnerLoops takes a new loop. If its body syncs, and begins or ends in the midst of a loop of layers, it returns one that has all of that.
func (t *tree) withInnerLoops(found *loop, names *names) *loop {
	owner, first, last := found.first.parent, found.first, found.last
	for _, inner := range owner.loops {
		beginsInIt := inner.hasAtTop(first, names) && inner.last.index < last.index
		endsInIt := inner.holds(last) && inner.last != last && first.index < inner.first.index
		switch {
		case !beginsInIt && !endsInIt:
		case inner.usageSoFar().syncs > 0 || found.usageSoFar().syncs == 0: // it may as well be the same loop, through the other arm of an if
		case beginsInIt:
			first = inner.first
		default:
			last = inner.last
		}
	}
	i := slices.IndexFunc(owner.loops, func(l *loop) bool { return l.first == first && l.last == last })
	if i < 0 {
		i, owner.loops = len(owner.loops), append(owner.loops, t.add(&loop{first: first, last: last, head: found.head}))
	}
	if whole := owner.loops[i]; whole != found {
		found.shortcutOf = cmp.Or(whole.shortcutOf, whole)
	}
	return cmp.Or(found.shortcutOf, found)
}
