package attribution

import "gpublame/attribution/event"

// device is the recent work of one GPU, from all processes.
type device struct {
	totals   DeviceTotals
	started  bool
	byEnd    timeline[*work] // timed work that a wait may still need
	upcoming timeline[*work] // by start: work whose gap is still to be explained

	computedUntil, collectiveUntil int64 // the ends of its other work so far, and of its collectives
	reached                        int64 // where the open gap starts
	idleSince                      int64 // the same, but for boundaries
	// Work with no record may have run until doubtedUntil, or as long as the
	// latest such work of some stream is not over.
	doubtedUntil int64
	doubts       map[*stream]*work
	// The end of the latest sync that outlasted its work for no known reason.
	unexplainedUntil int64
	lastWriter       event.StackID // of a value that a stream waited for
	// The latest work that had a thread, for a gap that a boundary cuts before its end is known.
	feeder *thread
	fedBy  *row
	cutAt  int64 // where a boundary last cut a gap
	// What threads did in the open gap, between these times.
	tallies                   map[*thread]*tally
	talliedFrom, talliedUntil int64
}

// addToDevice puts work on its device's timeline.
func (m *streamModel) addToDevice(p *process, w *work) {
	m.number(w)
	d := m.registry.device(w.origin.Device)
	d.upcoming.add(w.start, w)
	if w.timed {
		d.byEnd.add(w.end, w)
		if (p.inJobFrom == 0 || w.start < p.inJobFrom) && m.gain.kinds.isCollective(w.origin) {
			p.inJobFrom = w.start
		}
		if m.policy == Overlap {
			p.overlaps.add(w)
		}
	}
}

func (d *device) sort() {
	d.byEnd.sort(compareWork)
	d.upcoming.sort(compareWork)
}

// lastEnded returns the device's matching work that ended last after from and by to.
func (r *registry) lastEnded(id event.DeviceID, from, to int64, matches func(*work) bool) *work {
	return lastEnded(r.device(id).byEnd.entries, from, to, matches)
}

func lastEnded(byEnd []entry[*work], from, to int64, matches func(*work) bool) *work {
	// A graph node's predecessor is among the last, so search back from those.
	n, stride := len(byEnd), 1
	for ; n > stride && byEnd[n-stride].time > to; stride *= 4 {
		n -= stride
	}
	low := max(0, n-stride)
	n = low + before(byEnd[low:n], to+1)
	for i := n - 1; i >= max(0, n-maxCandidates) && byEnd[i].time > from; i-- {
		if matches(byEnd[i].item) {
			return byEnd[i].item
		}
	}
	return nil
}

// forgetBefore cuts old work off from all else, so that what it led to can be freed.
func (d *device) forgetBefore(time int64) {
	old := d.byEnd.before(time)
	for _, ended := range old {
		w := ended.item
		w.pred, w.rival, w.thread, w.stream, w.rivalKnown, w.forgotten = link{}, nil, nil, nil, true, true
	}
	d.byEnd.drop(len(old))
}
