package loops

import "gpublame/attribution/event"

// A window may hold few steps, or a part of each, and would then show only the loops inside a step.
// So loops are found and chosen by all calls. The window says which turns count, and how much of each.

// moment is a time, and how long the window had been closed by then.
type moment struct{ time, closed int64 }

type runWindow struct {
	latestShown int64
	backward    map[event.ProcessID]int64 // as in windowMark
	only        Chosen
}

type threadWindow struct {
	windowMark
	closed, firstClosed int64 // as in Call: by the end of its latest call, and by its first
}

type windowMark struct {
	hidden                    int64 // how much of a thread's time lay outside the window
	backward                  int64 // the GPU time that its process's autograd threads launched inside
	latestShown, latestHidden int64 // when a call started: any thread's inside the window, and its own outside
}

// loopWindow tells of the turns of a loop in which some call was inside the window.
type loopWindow struct {
	shown                 int64
	shownTime, othersTime int64 // all of their time, and that of the other turns
	hasWholeTurn          bool
}

// Chosen is some steps of one loop.
type Chosen struct {
	Loop        ID
	First, Last int64
}

// CountOnly counts those steps in full, and no others of their loop. A window cannot, where processes are out of step.
func (t *Tracker) CountOnly(steps Chosen) { t.window.only = steps }

// hideInterval returns how much of the host interval before a call lay outside the window, and had not been hidden yet.
func (thread *Thread) hideInterval(call *Call) int64 {
	w := &thread.window
	if call.Closed <= w.closed {
		return 0
	}
	hidden := min(call.Closed-w.closed, thread.intervalBefore(call))
	w.closed, w.hidden = call.Closed, w.hidden+hidden
	return hidden
}

// hideOrShow takes a call that has been counted, and how far its thread had come before.
func (r *runWindow) hideOrShow(thread *Thread, call *Call, began int64) {
	w := &thread.window
	if call.IsHidden {
		w.closed, w.latestHidden = call.Closed+call.End-call.Start, call.Start
		w.hidden += max(thread.callEnd, thread.workEnd) - began
	} else {
		r.latestShown = call.Start
		if thread.isBackward && call.Closed > 0 {
			r.backward[thread.Process] += call.GPUTime
		}
	}
	r.tell(thread)
}

// tell lets a thread know what the others have done in the window.
func (r *runWindow) tell(thread *Thread) {
	thread.window.latestShown = r.latestShown
	if len(r.backward) > 0 {
		thread.window.backward = r.backward[thread.Process]
	}
}

// shownOf returns how much of the time until a later mark lay in the window.
func (m *mark) shownOf(time int64, later *mark) int64 {
	return min(time, max(0, time-(later.hidden-m.hidden), later.backward-m.backward))
}

// shows takes a turn that has ended, and reports whether it counts.
func (r *runWindow) shows(open *turn, left *mark, time int64) bool {
	w, isChosen := &open.loop.window, open.loop.id == r.only.Loop
	if left.latestShown < open.began.host || isChosen && (open.number < r.only.First || open.number > r.only.Last) {
		w.othersTime += time
		return false
	}
	w.shown, w.shownTime, w.hasWholeTurn = w.shown+1, w.shownTime+time, w.hasWholeTurn || isChosen || left.latestHidden < open.began.host
	return true
}

// hasWindowBetweenSteps is true if the window has only what a few long turns do besides a step, such as an evaluation.
func (l *loop) hasWindowBetweenSteps() bool {
	w, others := &l.window, l.turns-l.window.shown
	return !w.hasWholeTurn && 0 < w.shown && w.shown <= others && w.shownTime/w.shown > w.othersTime/others*3/2
}
