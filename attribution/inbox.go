package attribution

import (
	"cmp"
	"slices"

	"gpublame/attribution/event"
)

// This file joins each call to CUPTI's notes and records, and hands the calls of
// all threads on in the order that they started.

// inbox holds calls and GPU records back until all that belongs to them has come.
type inbox struct {
	registry  *registry
	unclaimed unclaimed

	watermark int64
	horizon   int64 // calls that started before it have been applied
	latest    int64 // the end of the latest call that has come

	// Scratch space.
	spareCalls stock[event.Call]
	spareNotes stock[heldNote]
	order      tournament
	notes      []heldNote
	records    []event.Work
}

// facts is what CUPTI says of a call.
type facts struct {
	records               []event.Work
	queueFull, moduleLoad bool
	// With no GPU timing: it submits something, and not a kernel for the first time.
	isUntimedRoutine bool
}

// heldNote is a Note in its thread's queue.
type heldNote struct {
	time        int64
	correlation uint32
	kind        event.NoteKind
}

func (in *inbox) holdNote(t *thread, note *event.Note) {
	if t.notes.length > 0 && note.Time < t.lastNote {
		t.notesUnsorted = true
	}
	*t.notes.push(&in.spareNotes), t.lastNote = heldNote{note.Time, note.Correlation, note.Kind}, note.Time
}

// sortNotes returns how many notes it had to sort.
func (in *inbox) sortNotes(t *thread) int {
	if !t.notesUnsorted {
		return 0
	}
	notes := in.notes[:0]
	for ; t.notes.length > 0; t.notes.pop(&in.spareNotes) {
		notes = append(notes, *t.notes.front())
	}
	slices.SortFunc(notes, func(a, b heldNote) int { return cmp.Compare(a.time, b.time) })
	for _, note := range notes {
		*t.notes.push(&in.spareNotes), t.lastNote = note, note.time
	}
	in.notes, t.notesUnsorted = notes, false
	return len(notes)
}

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

// applyCalls moves the horizon towards the first call that the watermark does not
// yet cover, and applies the calls before it. It reports whether it stopped short,
// after about so many calls or graph nodes.
func (in *inbox) applyCalls(model *streamModel, most int) (more bool) {
	limit, order := max(in.horizon, in.watermark), &in.order
	samples := model.samples.pending.entries
	samples = samples[before(samples, in.horizon):]
	applySamples := func(until int64) {
		for ; len(samples) > 0 && samples[0].time < until; samples = samples[1:] {
			model.applySample(&samples[0].item)
		}
	}
	for order.begin(in.registry.threads, limit); order.start() < limit; {
		t := order.winner()
		call := t.calls.front()
		if most <= 0 && call.Start > in.horizon {
			limit, more = call.Start, true
		} else if call.End >= in.watermark {
			// Calls that came after their watermark need not wait for this one.
			limit = max(in.horizon, call.Start)
			order.replay(forever)
		} else {
			applySamples(call.Start)
			found := in.factsOf(t, call)
			most -= max(1, len(found.records))
			model.apply(t, call, found)
			t.calls.pop(&in.spareCalls)
			order.replay(t.nextStart())
		}
	}
	applySamples(limit)
	model.expireOutsideWaits(limit)
	in.horizon = limit

	for _, t := range in.registry.threads {
		for t.notes.length > 0 && t.notes.front().time < in.horizon {
			t.notes.pop(&in.spareNotes)
		}
	}
	return more
}

// factsOf uses up the thread's notes until the call's end. The records that it
// returns last until it is called again.
func (in *inbox) factsOf(t *thread, call *event.Call) facts {
	found := facts{records: in.records[:0]}
	for ; t.notes.length > 0 && t.notes.front().time <= call.End; t.notes.pop(&in.spareNotes) {
		switch note := t.notes.front(); {
		case note.time < call.Start:
		case note.kind == event.NoteQueueFull:
			found.queueFull, t.process.notesFullQueue = true, true
		case note.kind == event.NoteModuleLoad:
			found.moduleLoad = true
		case call.Op.MakesWork():
			found.records = in.unclaimed.take(t.Process, note.correlation, found.records)
		}
	}
	t.process.unclaimed -= len(found.records)
	if cap(found.records) != cap(in.records) {
		in.records = found.records
	}
	return found
}
