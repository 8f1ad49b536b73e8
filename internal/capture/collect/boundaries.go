package collect

import (
	"slices"
	"time"

	"gpublame/attribution/event"
	"gpublame/internal/capture/shared"
)

// A period is held back this long for the calls and the GPU work that cross its end.
// Parca gives up 3 s after it.
const periodGrace = int64(2 * time.Second)

// boundaryState is where the run has been cut into periods.
type boundaryState struct {
	due func(now int64) []int64
	run event.Run // as it began, and up to the latest boundary

	open     []int64 // the boundaries whose deadline is still to come
	deadline int64   // the latest boundary whose deadline falls in this pass, or 0
	overdue  []overdueCall
}

// overdueCall is a thread's slot, as it was before its ring was drained.
type overdueCall struct {
	*thread
	slot shared.ThreadSlot
}

// launch has the handles of a stream, and of a kernel that was launched into it.
type launch struct{ stream, kernel uint64 }

func (c *Collector) isUrgent() bool {
	return c.raw.chunk.Run != nil || c.raw.chunk.Events.Deadline != 0
}

func (c *Collector) findDeadline(now int64) {
	s := &c.boundaries
	for s.deadline = 0; len(s.open) > 0 && s.open[0]+periodGrace <= now; {
		s.deadline, s.open = s.open[0], s.open[1:]
	}
}

// noteIfOverdue reports whether the watermark may pass the call that began at a time.
func (t *thread) noteIfOverdue(start int64) bool {
	if start >= t.boundaries.deadline {
		return false
	}
	slot := *t.slot
	if slot.Call_start != start || !t.isSound(&slot) {
		return false
	}
	t.boundaries.overdue = append(t.boundaries.overdue, overdueCall{t, slot})
	return true
}

// addBoundaries follows a pass, whose watermark is before now.
func (c *Collector) addBoundaries(now int64) {
	s, batch := &c.boundaries, &c.raw.chunk.Events
	if s.due == nil {
		return
	}
	batch.Deadline = max(batch.Deadline, s.deadline)
	for _, call := range s.overdue {
		call.add(max(s.deadline, c.clock.issued))
	}
	s.overdue = nil
	if boundaries := s.due(now); len(boundaries) > 0 {
		s.open, batch.Boundaries = append(s.open, boundaries...), append(batch.Boundaries, boundaries...)
		s.run.End = boundaries[len(boundaries)-1]
		c.raw.chunk.Run = c.runSoFar()
	}
}

func (o *overdueCall) add(until int64) {
	t, slot := o.thread, &o.slot
	call, isFound := t.callSoFar(slot, until)
	if !isFound {
		return
	}
	// The event or context that a call names may have seen none of the thread's work, but seldom has.
	if slot.Stream == t.lastLaunch.stream || slot.Stream <= event.LegacyStream {
		call.Kernel = t.kernel(t.lastLaunch.kernel)
	}
	t.batch().Overdue = append(t.batch().Overdue, call)
}

// runSoFar is what would be known of the run if it ended now.
func (c *Collector) runSoFar() *event.Run {
	// The machine may have been suspended, or its clock set.
	if began := time.Now().UnixNano() - (shared.Now() - c.boundaries.run.Start); time.Duration(began-c.boundaries.run.StartUnixNs).Abs() > time.Second {
		c.boundaries.run.StartUnixNs = began
	}
	run, facts := c.boundaries.run, c.facts
	run.Notices, c.raw.faults = slices.Clone(run.Notices), slices.Clone(facts.faults)
	facts.notices = slices.Clone(facts.notices)
	for _, p := range c.processes {
		if status := p.memory.Status; !p.memory.Overwritten() {
			facts.add(&status)
			facts.notices.Note(event.NoPythonFrames, p.python.Notice())
			facts.startedDriver = true // it may be about to
		}
	}
	c.describe(&run, &facts)
	return &run
}
