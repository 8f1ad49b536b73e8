package attribution

import (
	"cmp"
	"slices"

	"gpublame/attribution/event"
)

// This file joins each call to CUPTI's notes and records, and hands the calls of
// all threads on in the order that they started.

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

func (e *Engine) holdNote(t *thread, note *event.Note) {
	if t.notes.length > 0 && note.Time < t.lastNote {
		t.notesUnsorted = true
	}
	*t.notes.push(&e.spareNotes), t.lastNote = heldNote{note.Time, note.Correlation, note.Kind}, note.Time
}

// sortNotes returns how many notes it had to sort.
func (e *Engine) sortNotes(t *thread) int {
	if !t.notesUnsorted {
		return 0
	}
	notes := e.notes[:0]
	for ; t.notes.length > 0; t.notes.pop(&e.spareNotes) {
		notes = append(notes, *t.notes.front())
	}
	slices.SortFunc(notes, func(a, b heldNote) int { return cmp.Compare(a.time, b.time) })
	for _, note := range notes {
		*t.notes.push(&e.spareNotes), t.lastNote = note, note.time
	}
	e.notes, t.notesUnsorted = notes, false
	return len(notes)
}

// applyCalls moves the horizon towards the first call that the watermark does not
// yet cover, and applies the calls before it. It reports whether it stopped short,
// after about so many calls or graph nodes.
func (e *Engine) applyCalls(most int) (more bool) {
	limit, turns := max(e.horizon, e.watermark), &e.turns
	for turns.begin(e.threads, limit); turns.start() < limit; {
		t := turns.winner()
		call := t.calls.front()
		if most <= 0 && call.Start > e.horizon {
			limit, more = call.Start, true
		} else if call.End >= e.watermark {
			// Calls that came after their watermark need not wait for this one.
			limit = max(e.horizon, call.Start)
			turns.replay(forever)
		} else {
			found := e.factsOf(t, call)
			most -= max(1, len(found.records))
			e.apply(t, call, found)
			t.calls.pop(&e.spareCalls)
			turns.replay(t.nextStart())
		}
	}
	e.horizon = limit

	for _, t := range e.threads {
		for t.notes.length > 0 && t.notes.front().time < e.horizon {
			t.notes.pop(&e.spareNotes)
		}
	}
	return more
}

// factsOf uses up the thread's notes until the call's end. The records that it
// returns last until it is called again.
func (e *Engine) factsOf(t *thread, call *event.Call) facts {
	found := facts{records: e.records[:0]}
	for ; t.notes.length > 0 && t.notes.front().time <= call.End; t.notes.pop(&e.spareNotes) {
		switch note := t.notes.front(); {
		case note.time < call.Start:
		case note.kind == event.NoteQueueFull:
			found.queueFull, t.process.notesFullQueue = true, true
		case note.kind == event.NoteModuleLoad:
			found.moduleLoad = true
		case call.Op.MakesWork():
			found.records = e.unclaimed.take(t.Process, note.correlation, found.records)
		}
	}
	t.process.unclaimed -= len(found.records)
	if cap(found.records) != cap(e.records) {
		e.records = found.records
	}
	return found
}
