package loops

// A loop of micro-batches may run its optimizer in every nth turn, with no loop around those that make
// up a step. So each loop that runs one is also timed from update to update.

// followUpdates takes a turn that has ended, and the start of the next.
func (t *Tracker) followUpdates(open *turn, next *mark) {
	l, thread, end := open.loop, open.thread, next
	if open.hasLeft {
		end = &open.left
	}
	if end.optimized < open.began.host {
		if l.updates != nil {
			l.updates.turnOf(thread).resume()
		}
		return
	}
	if l.updates == nil {
		if l.id < 0 || l.isOfUpdates || l.first.roles.has(Optimizer) && l.last.roles.has(Optimizer) {
			return
		}
		l.updates = t.tree.add(&loop{first: l.first, last: l.last, isOfUpdates: true})
	}
	if l.updates.turnOf(thread) == nil {
		began := open.began
		if first := open.lane.early[0]; first.thread == thread.ID {
			began = first.began
		}
		t.begin(l.updates, thread, began)
	}
	t.begin(l.updates, thread, *next)
}

func (open *turn) resume() {
	if open != nil && open.hasLeft {
		open.hasLeft = false
		open.lane.inside++
	}
}

// stepsByUpdates returns the loop itself unless it takes several turns for an update.
func (l *loop) stepsByUpdates() *loop {
	u := l.updates
	if u == nil || u.window.shown == 0 || u.turns < fewestSteps*int64(len(u.lanes)) || 5*l.turns < 9*u.turns || l.turns > mostLayers*u.turns {
		return l
	}
	return u
}
