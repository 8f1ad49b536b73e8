package attribution

// claim is the GPU records of one correlation id, until a call takes them.
type claim struct {
	records []Work
	// The call that made them started before this.
	deadline int64
}

func (w *Work) isTimed() bool { return w.End != 0 }

// receive files GPU records under their correlation ids.
func (e *Engine) receive(records []Work) {
	var p *process
	for len(records) > 0 {
		first := &records[0]
		if p == nil || p.id != first.Process {
			p = e.process(first.Process)
		}
		c, n := p.claim(first.Correlation), 0
		for ; n < len(records) && records[n].Correlation == first.Correlation && records[n].Process == p.id; n++ {
			if records[n].isTimed() {
				c.deadline = min(c.deadline, records[n].Start)
			} else {
				// Only its arrival dates it, and its call may be a little behind.
				c.deadline = min(c.deadline, max(e.latest, e.watermark)+second)
			}
		}
		c.records, records = append(c.records, records[:n]...), records[n:]
		e.counts.Timed = true
	}
}

func (p *process) claim(correlation uint32) *claim {
	c := p.unclaimed[correlation]
	if c != nil {
		return c
	}
	if last := len(p.spare) - 1; last >= 0 {
		c, p.spare = p.spare[last], p.spare[:last]
	} else {
		c = new(claim)
	}
	c.records, c.deadline = c.records[:0], forever
	p.unclaimed[correlation] = c
	return c
}

// take appends the records of a correlation id to a list, and forgets them.
func (p *process) take(correlation uint32, list []Work) []Work {
	c := p.unclaimed[correlation]
	if c == nil {
		return list
	}
	delete(p.unclaimed, correlation)
	// Reusing a graph's claim would in time make every claim as large.
	if cap(c.records) == 1 {
		p.spare = append(p.spare, c)
	}
	return append(list, c.records...)
}

// adoptOrphans books the work that started before a time and that no call claimed.
func (e *Engine) adoptOrphans(p *process, until int64) {
	for correlation, c := range p.unclaimed {
		if c.deadline >= until && e.watermark < endOfRun {
			continue
		}
		e.records = p.take(correlation, e.records[:0])
		for _, record := range e.records {
			p.orphans.add(record.Start, record)
		}
	}
	p.orphans.sort(func(a, b Work) int { return compareRecords(&a, &b) })
	due := p.orphans.before(until)
	for i := range due {
		record := &due[i].item
		// Nothing places a record with no times outside the window.
		inside := !record.isTimed() || e.window.holds(record.Start)
		origin := e.count(record, Key{}, inside)
		if inside {
			e.counts.UnmatchedWork++
		}
		if record.isTimed() {
			if p.lost.passTo(record.Start); inside && p.lost.count > 0 {
				p.lost.count--
				origin.Launches--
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
