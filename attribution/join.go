package attribution

import (
	"cmp"
	"slices"
)

// This file joins each call to CUPTI's notes and records, and hands the calls of
// all threads on in the order that they started.

// facts is what CUPTI says of a call.
type facts struct {
	records               []Work
	queueFull, moduleLoad bool
}

type dueCall struct {
	thread *thread
	call   *Call
}

// applyCalls moves the horizon up to the first call that the watermark does not
// yet cover, and applies all calls before it.
func (e *Engine) applyCalls() {
	horizon := e.watermark
	for _, t := range e.threads {
		if n := t.covered(e.watermark); n < len(t.calls) {
			horizon = min(horizon, t.calls[n].Start)
		}
	}
	e.horizon = max(e.horizon, horizon)

	for _, t := range e.threads {
		for i := range t.dueCalls(e.watermark, e.horizon) {
			e.due.add(t.calls[i].Start, dueCall{t, &t.calls[i]})
		}
		if byTime := func(a, b Note) int { return cmp.Compare(a.Time, b.Time) }; !slices.IsSortedFunc(t.notes, byTime) {
			slices.SortFunc(t.notes, byTime)
		}
	}
	e.due.sort(func(a, b dueCall) int { return cmp.Compare(a.thread.ID, b.thread.ID) })
	for _, next := range e.due.entries {
		e.apply(next.item.thread, next.item.call, e.factsOf(next.item.thread, next.item.call))
	}
	e.due.drop(len(e.due.entries))

	for _, t := range e.threads {
		for t.nextNote < len(t.notes) && t.notes[t.nextNote].Time < e.horizon {
			t.nextNote++
		}
		t.calls, t.notes, t.nextNote = dropFirst(t.calls, t.dueCalls(e.watermark, e.horizon)), dropFirst(t.notes, t.nextNote), 0
	}
}

// covered counts the thread's calls that ended before the watermark.
func (t *thread) covered(watermark int64) int {
	n := 0
	for n < len(t.calls) && t.calls[n].End < watermark {
		n++
	}
	return n
}

// dueCalls counts those of the covered calls that started before the horizon.
func (t *thread) dueCalls(watermark, horizon int64) int {
	n := t.covered(watermark)
	for n > 0 && t.calls[n-1].Start >= horizon {
		n--
	}
	return n
}

// factsOf uses up the thread's notes until the call's end. The records that it
// returns last until it is called again.
func (e *Engine) factsOf(t *thread, call *Call) facts {
	found := facts{records: e.records[:0]}
	for ; t.nextNote < len(t.notes) && t.notes[t.nextNote].Time <= call.End; t.nextNote++ {
		switch note := &t.notes[t.nextNote]; {
		case note.Time < call.Start:
		case note.Kind == NoteQueueFull:
			found.queueFull, t.process.notesFullQueue = true, true
		case note.Kind == NoteModuleLoad:
			found.moduleLoad = true
		case call.Op.makesWork():
			found.records = t.process.take(note.Correlation, found.records)
		}
	}
	e.records = found.records
	return found
}
