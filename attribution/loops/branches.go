package loops

// A branch at either end of a body makes two loops of one: of the steps that take it, and inside that
// of all steps. This file tells those from loops that are really nested.

// runs is how many turns a loop took each time that a thread entered it.
type runs struct {
	count, singles, alike int64 // all; those of one turn; those as long as the one before
	first, latest         int64
}

func (r *runs) add(turns int64) {
	if r.count++; r.count == 1 {
		r.first = turns
	}
	if turns == 1 {
		r.singles++
	}
	if turns == r.latest {
		r.alike++
	}
	r.latest = turns
}

func (open *turn) endRun() {
	if open != nil && open.inRun > 0 {
		open.loop.runs.add(open.inRun)
		open.inRun = 0
	}
}

// sharesAnEnd takes a loop around it.
func (l *loop) sharesAnEnd(outer *loop) bool { return l.first == outer.first || l.last == outer.last }

// isBodyOf says whether the rest of an outer loop is only a branch, however much of the work that has.
func (c *chooser) isBodyOf(n, outer *nest) bool {
	r, lanes := &n.runs, int64(len(n.lanes))
	singles := r.singles
	if r.latest == 1 {
		singles -= lanes // the last run may be cut short
	}
	// As with step%50 == 0.
	isEveryNth := n.sharesAnEnd(outer.loop) && r.first == 1 && singles <= lanes && r.alike >= max(1, r.count/3)
	hasContinue := n.first == outer.first && n.syncsEachTurn() && n.turns < 2*outer.turns
	return isEveryNth || hasContinue || c.isBodyBySource(n.loop, outer.loop)
}

// mayBeBodyOf also fits a few retries at an end of a step, so it counts only for most of the work.
func (n *nest) mayBeBodyOf(outer *nest) bool {
	r := &n.runs
	// As with step < 50, and with a test on the data.
	isInPhases := r.count-r.singles <= 2*int64(len(n.lanes)) && r.singles >= fewestSteps && n.turns-r.count > mostMicroBatches
	return n.sharesAnEnd(outer.loop) && (isInPhases || n.syncsEachTurn() && 3*r.singles >= r.count)
}

// joinShortcut takes a loop that a call has just closed. If its lines have long been those of every turn of another, which
// it shares an end with, a branch has only now been skipped. Its turns are then the other's, which has the steps so far.
func (t *Tracker) joinShortcut(l *loop) {
	for _, wider := range l.first.parent.loops {
		if wider == l || l.shortcutOf != nil || wider.turns < earlyTurns || wider.shortcutOf != nil || !wider.encloses(l) || !l.sharesAnEnd(wider) || l.head.calls < wider.turns {
			continue
		}
		// A small part that only now repeats is an inner loop.
		own, all := l.usageSoFar(), wider.usageSoFar()
		if (2*own.syncs >= wider.turns || own.syncs == all.syncs) && 2*own.weight(all.gpuTime > 0) >= all.weight(all.gpuTime > 0) {
			l.shortcutOf, t.tree.changes = wider, t.tree.changes+1
			return
		}
	}
}

func (l *loop) usageSoFar() usage {
	return usageUnder(l.first.parent.children[l.first.index : l.last.index+1])
}

func usageUnder(lines []*node) (sum usage) {
	for _, line := range lines {
		if sum = sum.plus(1, usageUnder(line.children)); line.leaf != nil {
			sum = sum.plus(1, line.leaf.usage)
		}
	}
	return sum
}

// isBodyBySource says whether the source has one loop for both: all that the outer adds is in branches
// that the inner is not in, and no other loop lies on the way to the inner's lines.
func (t *Tracker) isBodyBySource(inner, outer *loop) bool {
	owner := outer.first.parent
	first, last := owner.childTowards(inner.first), owner.childTowards(inner.last)
	if first == nil || last == nil {
		return false
	}
	top, _ := t.names.placeOf(first)
	bottom, _ := t.names.placeOf(last)
	for _, line := range owner.children[outer.first.index : outer.last.index+1] {
		isInner := first.index <= line.index && line.index <= last.index
		if place, isKnown := t.names.placeOf(line); !isKnown || place.Loop != top.Loop || !isInner && place.Branch <= min(top.Branch, bottom.Branch) {
			return false
		}
	}
	// The branch may always be taken, after a line that calls the same thing several times.
	isRegular := 3*inner.runs.alike >= 2*(inner.runs.count-1)
	if first == last && isRegular && inner.turns <= mostCallsInLine*outer.turns {
		return false
	}
	// Code with no source may have a loop, unless all that it does is to pass one kernel on.
	isOneLaunch := inner.first == inner.last && inner.first.leaf != nil && !inner.first.leaf.kernelVaries
	for _, line := range []*node{inner.first, inner.last} {
		for ; line.parent != owner; line = line.parent {
			if place, isKnown := t.names.placeOf(line); place.Loop != 0 || !isKnown && !isOneLaunch {
				return false
			}
		}
	}
	return true
}
