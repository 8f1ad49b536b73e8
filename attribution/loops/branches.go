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

// isBodyOf says whether the rest of an outer loop is only a branch.
func (n *nest) isBodyOf(outer *nest) bool {
	if !n.sharesAnEnd(outer.loop) {
		return false
	}
	r, lanes := &n.runs, int64(len(n.lanes))
	singles := r.singles
	if r.latest == 1 {
		singles -= lanes // the last run may be cut short
	}
	// As with step%50 == 0.
	isEveryNth := r.first == 1 && singles <= lanes && r.alike >= max(1, r.count/3)
	// As with step < 50.
	isInPhases := r.count-r.singles <= 2*lanes && r.singles >= fewestSteps && n.turns-r.count > mostMicroBatches
	// As with a test on the data.
	isMostlyTaken := n.syncsEachTurn() && (n.turns < 2*outer.turns || 3*r.singles >= r.count)
	return isEveryNth || isInPhases || isMostlyTaken
}

// joinShortcut takes a loop that a call has just closed. If its lines have long been those of every turn of another, which
// it shares an end with, a branch has only now been skipped. Its turns are then the other's, which has the steps so far.
func (t *Tracker) joinShortcut(l *loop) {
	for _, wider := range l.first.parent.loops {
		if wider == l || l.shortcutOf != nil || wider.turns < earlyTurns || wider.shortcutOf != nil || !wider.encloses(l) || !l.sharesAnEnd(wider) || l.head.calls < wider.turns {
			continue
		}
		if syncs := l.syncsSoFar(); 2*syncs >= wider.turns || syncs == wider.syncsSoFar() {
			l.shortcutOf, t.tree.changes = wider, t.tree.changes+1
			return
		}
	}
}

func (l *loop) syncsSoFar() int64 {
	return syncsUnder(l.first.parent.children[l.first.index : l.last.index+1])
}

func syncsUnder(lines []*node) (sum int64) {
	for _, line := range lines {
		if sum += syncsUnder(line.children); line.leaf != nil {
			sum += line.leaf.syncs
		}
	}
	return sum
}
