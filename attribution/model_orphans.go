package attribution

import "gpublame/attribution/event"

// receive files GPU records under their correlation ids.
func (in *inbox) receive(records []event.Work) {
	var p *process
	for i := range records {
		record := &records[i]
		if p == nil || p.id != record.Process {
			p = in.registry.process(record.Process)
		}
		if isInBody(record) {
			p.bodies.add(record.Start, *record)
			continue
		}
		deadline := record.Start
		if !record.IsTimed() {
			// Only its arrival dates it, and its call may be a little behind.
			deadline = min(max(in.latest, in.watermark)+second, forever-1)
		}
		in.unclaimed.add(record, deadline)
		p.unclaimed++
	}
}

// findOrphans gives up on the calls of the work that started before a time.
func (in *inbox) findOrphans(until int64) {
	if in.horizon == endOfRun {
		until = forever
	}
	in.records = in.records[:0]
	for record := range in.unclaimed.overdue(until) {
		in.records = in.unclaimed.take(record.Process, record.Correlation, in.records)
	}
	for _, record := range in.records {
		p := in.registry.processes[record.Process]
		p.unclaimed--
		p.orphans.add(record.Start, record)
	}
}

// adoptOrphans books the work that started before a time and that no call claimed.
func (m *streamModel) adoptOrphans(p *process, until int64) {
	p.orphans.sort(compareWorkRecords)
	due := p.orphans.before(until)
	for i := range due {
		record := &due[i].item
		// Nothing places a record with no times outside the window.
		inside := !record.IsTimed() || m.books.window.holds(record.Start)
		origin := m.books.count(record, new(Key), record.Start, inside)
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
