package attribution

import (
	"cmp"
	"slices"
	"sort"
)

// keyed is work beside the time that it is sorted by.
type keyed struct {
	time int64
	work *work
}

func compareKeyed(a, b keyed) int {
	if a.time != b.time {
		return cmp.Compare(a.time, b.time)
	}
	return cmp.Or(cmp.Compare(a.work.start, b.work.start), cmp.Compare(a.work.process.id, b.work.process.id),
		cmp.Compare(a.work.correlation, b.work.correlation), cmp.Compare(a.work.sequence, b.work.sequence))
}

// compareSiblings orders the records of one call, whatever order they came in.
func compareSiblings(a, b keyed) int {
	if a.time != b.time {
		return cmp.Compare(a.time, b.time)
	}
	return cmp.Or(cmp.Compare(a.work.start, b.work.start), cmp.Compare(a.work.node, b.work.node))
}

// device is the recent work of one GPU, from all processes.
type device struct {
	byEnd    []keyed // timed work that a wait may still need
	upcoming []keyed // by start: work whose gap is still to be explained
	longest  int64   // no work in byEnd ran longer

	doubtOf map[*work]*doubt // for the untimed work in upcoming
	doubts  []*doubt         // those that have begun, and may not be over

	started bool
	totals  DeviceTotals
	reached int64 // where the open gap starts
	// What threads did in the open gap, between these times.
	tallies                   map[*thread]*tally
	talliedFrom, talliedUntil int64
}

func (d *device) add(w *work) {
	d.byEnd = append(d.byEnd, keyed{w.end, w})
	d.upcoming = append(d.upcoming, keyed{w.start, w})
	d.longest = max(d.longest, w.end-w.start)
}

func (d *device) addDoubt(w *work, about *doubt) {
	if d.doubtOf == nil {
		d.doubtOf = map[*work]*doubt{}
	}
	d.doubtOf[w] = about
	d.upcoming = append(d.upcoming, keyed{w.start, w})
}

func (d *device) sort() {
	sortUnlessSorted(d.byEnd, compareKeyed)
	sortUnlessSorted(d.upcoming, compareKeyed)
}

// endedBy counts the work in byEnd that ended at or before a time.
func (d *device) endedBy(time int64) int {
	return sort.Search(len(d.byEnd), func(i int) bool { return d.byEnd[i].time > time })
}

// lastEnded returns the matching work that ended last after from and by to.
func (d *device) lastEnded(from, to int64, matches func(*work) bool) *work {
	for _, candidate := range slices.Backward(d.byEnd[:d.endedBy(to)]) {
		if candidate.time <= from {
			break
		}
		if matches(candidate.work) {
			return candidate.work
		}
	}
	return nil
}

// forgetBefore cuts the chains of predecessors, so that old work can be freed.
func (d *device) forgetBefore(time int64) {
	n := d.endedBy(time)
	for _, old := range d.byEnd[:n] {
		old.work.pred, old.work.forgotten = nil, true
	}
	d.byEnd, d.longest = dropFirst(d.byEnd, n), 0
	for _, kept := range d.byEnd {
		d.longest = max(d.longest, kept.work.end-kept.work.start)
	}
}
