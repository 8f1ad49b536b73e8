package attribution

import (
	"slices"

	"gpublame/attribution/internal/depgraph"
)

// frontier stands for a set of work by the members that can end last.
type frontier struct {
	last    link           // of the timed members
	untimed []member       // the latest of each stream; some may be over
	done    depgraph.Event // when all timed members have ended, whichever is last after a change
}

// member is untimed work, ordered by its stream's id.
type member = entry[*work]

func (f *frontier) add(l link) {
	if l.endsAfter(f.last) {
		f.last = l
	} else if l.work == f.last.work && !l.implicit {
		f.last.implicit = false
	}
}

func (f *frontier) addUntimed(w *work, now int64) {
	id := w.stream.id
	if i := before(f.untimed, id); i < len(f.untimed) && f.untimed[i].time == id {
		if w.ordinal > f.untimed[i].item.ordinal {
			f.untimed[i].item = w
		}
		return
	}
	f.untimed = makeRoom(f.untimed, func(m member) bool { return m.item.overBy() <= now })
	f.untimed = slices.Insert(f.untimed, before(f.untimed, id), member{id, w})
}

func (f *frontier) merge(other *frontier, now int64) {
	f.add(other.last)
	f.mergeRest(other, now)
}

// inherit is merge, for what the legacy stream's order brings.
func (f *frontier) inherit(other *frontier, now int64) {
	f.add(other.last.implicitly())
	f.mergeRest(other, now)
}

func (f *frontier) mergeRest(other *frontier, now int64) {
	f.done = f.done.And(other.done)
	for _, m := range other.pending(now) {
		f.addUntimed(m.item, now)
	}
}

func (f *frontier) reset() {
	*f = frontier{untimed: dropFirst(f.untimed, len(f.untimed))}
}

// pending returns the untimed members that may not be over. Calls are applied in
// order, so the others can never matter again.
func (f *frontier) pending(now int64) []member {
	if len(f.untimed) > 0 {
		f.untimed = slices.DeleteFunc(f.untimed, func(m member) bool { return m.item.overBy() <= now })
	}
	return f.untimed
}

// outlook is the two candidates for the last of a set of work to end.
type outlook struct {
	timed, untimed link
}

// include widens the set. Untimed work that is pending now is taken to end when
// it is known to be over, and by until at the latest.
func (o *outlook) include(f *frontier, now, until int64) {
	if f.last.endsAfter(o.timed) {
		o.timed = f.last
	}
	for _, m := range f.pending(now) {
		end := min(m.item.overBy(), until)
		if o.untimed.work == nil || end > o.untimed.end || end == o.untimed.end && m.item.launchedAfter(o.untimed.work) {
			o.untimed = link{work: m.item, end: end}
		}
	}
}
