package attribution

import "gpublame/attribution/event"

// receive files GPU records under their correlation ids.
func (e *Engine) receive(records []event.Work) {
	var p *process
	for i := range records {
		record := &records[i]
		if p == nil || p.id != record.Process {
			p, e.timed = e.process(record.Process), true
		}
		deadline := record.Start
		if !record.IsTimed() {
			// Only its arrival dates it, and its call may be a little behind.
			deadline = min(max(e.latest, e.watermark)+second, forever-1)
		}
		e.unclaimed.add(record, deadline)
		p.unclaimed++
	}
}

// findOrphans gives up on the calls of the work that started before a time.
func (e *Engine) findOrphans(until int64) {
	if e.horizon == endOfRun {
		until = forever
	}
	e.records = e.records[:0]
	for record := range e.unclaimed.overdue(until) {
		e.records = e.unclaimed.take(record.Process, record.Correlation, e.records)
	}
	for _, record := range e.records {
		p := e.processes[record.Process]
		p.unclaimed--
		p.orphans.add(record.Start, record)
	}
}

// adoptOrphans books the work that started before a time and that no call claimed.
func (e *Engine) adoptOrphans(p *process, until int64) {
	p.orphans.sort(func(a, b event.Work) int { return compareRecords(&a, &b) })
	due := p.orphans.before(until)
	for i := range due {
		record := &due[i].item
		// Nothing places a record with no times outside the window.
		inside := !record.IsTimed() || e.window.holds(record.Start)
		origin := e.count(record, Key{}, record.Start, inside)
		if inside {
			_, counts := e.booksAt(record.Start)
			counts.unmatched++
		}
		if record.IsTimed() {
			if p.lost.passTo(record.Start); inside && p.lost.count > 0 {
				p.lost.count--
				e.rowAt(origin, record.Start).Launches--
			}
			w := &work{launched: record.Start, returned: record.Start, orphan: true}
			w.describe(record, origin)
			e.place(p, w)
		}
	}
	p.orphans.drop(len(due))
	p.lost.passTo(until)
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
