package compare

import (
	"cmp"
	"slices"
	"time"

	"gpublame/attribution/event"
	"gpublame/internal/diagnosis"
)

// waitChange is a wait site that differs between the runs.
type waitChange struct {
	Change
	recounted        bool
	oldGain, newGain time.Duration
	byWork           map[string]time.Duration // how much longer it now waits for each
	moved            time.Duration            // to or from other sites
}

func (w *waitChange) onlyMoved() bool { return w.moved > 0 && w.moved >= w.size()-w.size()/10 }

func (c *Comparison) compareWaits(before, after *diagnosis.Report) {
	changes := c.changedWaits(before, after)
	c.findMoves(changes)
	for _, w := range changes {
		switch {
		case w.onlyMoved():
		case w.recounted:
			c.judge(w.Change, w.NewSyncs < w.OldSyncs)
		case !c.bothTimed():
			c.judge(w.Change, w.New < w.Old)
		// A gain is made of idle time, so a wait is not what got worse if there is less of that.
		case c.differs(w.oldGain, w.newGain) && (w.newGain < w.oldGain) == (c.New.Verdict.Idle < c.scaled.Idle):
			c.judge(w.Change, w.newGain < w.oldGain)
		case w.moved == 0:
			// A faster host waits longer, and a slower one less.
			c.Neutral = append(c.Neutral, w.Change)
		}
	}
}

func (c *Comparison) changedWaits(before, after *diagnosis.Report) []*waitChange {
	oldKeys, was := before.WaitsByKey()
	keys, is := after.WaitsByKey()
	keys = append(keys, slices.DeleteFunc(oldKeys, func(key diagnosis.WaitKey) bool { _, stays := is[key]; return stays })...)
	var changes []*waitChange
	for _, key := range keys {
		old := was[key]
		now, stays := is[key]
		// Some waits that are no sync points are found only by GPU times.
		if (before.Timed != after.Timed || before.Estimated != after.Estimated) && old.Syncs+now.Syncs == 0 && cmp.Or(old.Reason, now.Reason) != event.Poll.String() {
			continue
		}
		// A watchdog syncs by the clock, so its count is a matter of timing.
		recounted := c.isRecounted(old.Syncs, now.Syncs) && (!old.Passive || !now.Passive)
		if !recounted && !c.differs(old.Waited, now.Waited) {
			continue
		}
		shown := now
		if !stays {
			shown = old
		}
		w := &waitChange{
			Change: Change{
				Kind: kindWait, Name: shown.String(), Site: shown.Site, Call: key.Call,
				Old: old.Waited, New: now.Waited, OldSyncs: old.Syncs, NewSyncs: now.Syncs,
			},
			recounted: recounted, oldGain: old.Gain, newGain: now.Gain, byWork: map[string]time.Duration{},
		}
		w.addWork(now.WaitsFor, 1, c.bothTimed())
		w.addWork(old.WaitsFor, -1, c.bothTimed())
		changes = append(changes, w)
	}
	return changes
}

// addWork counts all work as one where GPU times are missing, since a wait then
// names only the last work that it covers.
func (w *waitChange) addWork(waitsFor []diagnosis.Share, sign time.Duration, timed bool) {
	for _, work := range waitsFor {
		if !timed {
			work.Name = ""
		}
		w.byWork[work.Name] += sign * work.Time
	}
}

// findMoves pairs the waits that shrank with those that grew, the largest first,
// by the GPU work that they wait for.
func (c *Comparison) findMoves(changes []*waitChange) {
	large := slices.DeleteFunc(slices.Clone(changes), func(w *waitChange) bool { return w.size() <= c.noise })
	slices.SortStableFunc(large, func(a, b *waitChange) int { return cmp.Compare(b.size(), a.size()) })
	for _, from := range large {
		first := len(c.Moved)
		for _, to := range large {
			if from.New < from.Old && to.New > to.Old {
				c.move(from, to)
			}
		}
		for i := first; i < len(c.Moved); i++ {
			c.Moved[i].Only = from.onlyMoved()
		}
	}
}

func (c *Comparison) move(from, to *waitChange) {
	parts := map[string]time.Duration{}
	var moved time.Duration
	for work, longer := range to.byWork {
		parts[work] = max(min(longer, -from.byWork[work]), 0)
		moved += parts[work]
	}
	moved = min(moved, from.size()-from.moved, to.size()-to.moved)
	if moved <= c.noise {
		return
	}
	for work, part := range parts {
		from.byWork[work], to.byWork[work] = from.byWork[work]+part, to.byWork[work]-part
	}
	from.moved, to.moved = from.moved+moved, to.moved+moved
	c.Moved = append(c.Moved, Move{From: from.Change, To: to.Change, Time: moved})
}
