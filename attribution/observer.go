package attribution

import "gpublame/attribution/event"

// CallID and WorkID link what an Observer is told. 0 means none.
type (
	CallID uint64
	WorkID uint64
)

// Orphans are numbered apart, since batches decide when they are found.
const firstOrphanID WorkID = 1 << 62

// Observer is told of a run as the engine works it out. Calls come in the order
// that they started, each followed by its work. A wait comes later than its call
// and its work, and each thread's waits come in order.
type Observer interface {
	ObserveCall(ObservedCall)
	ObserveWork(ObservedWork)
	ObserveWait(ObservedWait)
	ObserveSample(ObservedSample)
}

// ObservedCall is a recorded call, inside the window or not.
type ObservedCall struct {
	ID CallID
	event.Call
	Process  event.ProcessID
	Group    event.GroupID
	IsInside bool
}

// ObservedWork is a piece of work that a stream ran, launched inside the window or not.
type ObservedWork struct {
	ID         WorkID
	Launch     CallID // 0 if that was not seen
	Key               // of its launch: the stack, device, stream and leaf
	Process    event.ProcessID
	Timed      bool
	Start, End int64 // if it is not timed, both the time of its launch
	IsInside   bool
}

// ObservedWait is a span of waiting inside the window. A poll, or a wait that
// the window cuts, can come as several.
type ObservedWait struct {
	Call       CallID // for a poll, its first answer
	Key               // of its site: the stack, device and reason
	Thread     event.ThreadID
	Start, End int64
	Last       WorkID // the last work that it waited for
}

// ObservedSample is a sample inside the window, and outside any wait. It comes later than the calls around it.
type ObservedSample = event.Sample

// Observe sets the engine's observer. It must be called before Add.
func (e *Engine) Observe(observer Observer) {
	e.model.observer, e.waits.observer, e.samples.observer = observer, observer, observer
}

// number gives work its id, and tells the observer of it.
func (m *streamModel) number(w *work) {
	launch := m.calls
	if w.orphan && w.timed {
		w.id, m.orphans = firstOrphanID+m.orphans, m.orphans+1
	} else {
		m.submitted++
		w.id = m.submitted
	}
	if w.orphan {
		launch = 0
	}
	if m.observer != nil {
		m.observer.ObserveWork(ObservedWork{w.id, launch, w.origin.Key, w.process, w.timed, w.start, w.end, m.books.window.holds(w.launched)})
	}
}

func (b *waitBlamer) observeWait(w *wait, span waitSpan) {
	observed := ObservedWait{Call: w.call, Key: w.site, Thread: w.thread.ID, Start: span.start, End: span.end}
	if w.target.work != nil {
		observed.Last = w.target.work.id
	}
	b.observer.ObserveWait(observed)
}
