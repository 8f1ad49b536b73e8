package attribution

import "gpublame/attribution/event"

// This file books the GPU records that no call has claimed.

// adoptOrphans books the work that started before a time and that no call claimed.
func (m *streamModel) adoptOrphans(p *process, until int64) {
	p.orphans.sort(compareWorkRecords)
	due := p.orphans.before(until)
	for i := range due {
		record := &due[i].item
		// Nothing places a record with no times outside the window.
		inside := !record.IsTimed() || m.books.window.holds(record.Start)
		origin := m.books.count(record, new(Key), new(trail), record.Start, inside)
		if inside {
			_, counts := m.books.at(record.Start)
			counts.unmatched++
		}
		if record.IsTimed() {
			if p.lost.passTo(record.Start); inside && p.lost.count > 0 {
				p.lost.count--
				m.books.rowAt(origin, record.Start).Launches--
			}
			m.addOrphan(p, record, origin)
		}
	}
	p.orphans.drop(len(due))
	p.lost.passTo(until)
}

// adoptBodies books those that came too late for their launch, or far from it, under the last launch of a graph.
func (m *streamModel) adoptBodies(p *process, until int64) {
	p.bodies.sort(compareWorkRecords)
	due := p.bodies.before(until)
	for i := range due {
		record := &due[i].item
		if p.lastGraph == (Key{}) {
			p.orphans.add(record.Start, *record)
			continue
		}
		m.addOrphan(p, record, m.books.count(record, new(p.lastGraph), new(trail), record.Start, m.books.window.holds(record.Start)))
	}
	p.bodies.drop(len(due))
}

func (m *streamModel) addOrphan(p *process, record *event.Work, origin *row) {
	w := &work{launched: record.Start, returned: record.Start, orphan: true}
	w.describe(record, origin)
	m.addToDevice(p, w)
}

// lostLaunches is the launches that were counted without a record. An orphan may be
// the work of an earlier one whose note was lost, and must not count again.
type lostLaunches struct {
	count  int64
	recent []int64 // the times of those not yet in count
}

func (l *lostLaunches) passTo(time int64) {
	for len(l.recent) > 0 && l.recent[0] <= time {
		l.count, l.recent = l.count+1, l.recent[1:]
	}
}
