package attribution

import (
	"slices"

	"gpublame/attribution/event"
)

// This file finds the waits that happen in no CUDA call. A thread launches a kernel, and
// blocks until a callback or another thread tells it of the end, or spins on memory that the
// kernel writes. Only samples show that, so a place counts once the thread is seen to go on
// just after its work has ended, twice as often as not.

// outsideState is what a thread's samples and calls say of such waits.
type outsideState struct {
	open      *outsideWait
	kernels   release       // the end of the latest kernel or graph that it launched
	kernelsAt int64         // when it launched that
	releases  []release     // recent and future ones, of its own work
	activeAt  int64         // when it was last seen to do anything else
	lastCall  event.StackID // unless a wait has come since
	calledAt  int64         // the end of its last call
}

// release is a moment at which the host can learn that some work has ended.
type release struct {
	time   int64
	target link
	done   gainEvent
	by     *thread
}

// outsideWait is one that is in its thread's queue, but not yet known to be over, or to be one.
type outsideWait struct {
	*wait
	after               event.StackID // the call before it
	firstSeenAt, seenAt int64         // its first and last samples, or 0
	expires             int64
	spins               bool
}

// outsideWaits is what is known of all threads.
type outsideWaits struct {
	open    []*thread
	expires int64   // no open wait does before it
	signals []int64 // when a callback or a sync may have passed an end on, while a wait was open
	places  map[event.StackID]*place
	// Most waits are too short to be sampled, so these calls are taken to lead into one.
	leadsTo map[event.StackID]event.StackID
	// The longest that a thread was lately seen to work after a call, before it waited.
	worksFor map[event.StackID]int64
}

// place counts how a thread's stays in one stack ended.
type place struct {
	released, otherwise int
	early               int // of the released: seen there while the work still ran
	spins               bool
}

// isWait is false for a place that the thread reaches only once its work is over: where callbacks
// are frequent, one follows closely by chance, as when XLA waits for an upload to be queued.
func (p *place) isWait() bool { return p.released >= 2*p.otherwise && 8*p.early >= p.released }

func newOutsideWaits() outsideWaits {
	return outsideWaits{
		expires: forever, places: map[event.StackID]*place{},
		leadsTo: map[event.StackID]event.StackID{}, worksFor: map[event.StackID]int64{},
	}
}

// applySample takes samples in the order of time, among the calls.
func (m *streamModel) applySample(sample *event.Sample) {
	m.expireOutsideWaits(sample.Time)
	t := m.registry.knownThread(sample.Thread)
	if t != nil {
		m.addPastime(t, sample)
	}
	if t == nil || t.outside.kernelsAt == 0 || sample.Time <= t.outside.calledAt || sample.State == event.Runnable {
		return
	}
	state := &t.outside
	isHeld := sample.Spins || sample.State == event.Blocked && sample.OnPeer && !sample.OnGIL && !sample.OnRequest
	mayWait := isHeld && !sample.InCall
	switch w := state.open; {
	case w == nil:
	case mayWait && (w.seenAt == 0 || w.site.Stack == sample.Stack || w.spins && sample.Spins):
		if w.seenAt == 0 {
			w.site.Stack, w.spins, w.start, w.firstSeenAt = sample.Stack, sample.Spins, min(w.start, sample.Time), sample.Time
		}
		w.seenAt, w.expires = sample.Time, sample.Time+3*max(m.samples.period, min(sample.Weight, second))
		if sample.Time > m.outside.passedOn(state.kernels.time, sample.Time)+wakeUp {
			m.closeOutsideWait(t, 0)
		}
		return
	default:
		if w.seenAt == 0 && m.lastRelease(t, sample.Time) == nil {
			state.lastCall = w.after
		}
		m.closeOutsideWait(t, sample.Time)
	}

	// No later stage has passed what lies so little back.
	start := max(state.activeAt, sample.Time-m.samples.reach())
	if !sample.Spins {
		start = max(start, sample.Time-sample.Weight+sample.Ran)
	}
	start = min(max(start, state.calledAt+m.outside.worksFor[state.lastCall]), sample.Time)
	if mayWait && start < state.kernels.time && sample.Time <= state.kernels.time+wakeUp {
		if state.activeAt > state.calledAt {
			m.outside.noteWork(state.lastCall, state.activeAt-state.calledAt)
		}
		w := m.openOutsideWait(t, sample.Stack, start)
		w.firstSeenAt, w.seenAt, w.spins = sample.Time, sample.Time, sample.Spins
		return
	}
	state.activeAt = sample.Time
	isOver := func(r release) bool { return r.time > state.calledAt && r.time <= sample.Time }
	if _, leadsToWaits := m.outside.worksFor[state.lastCall]; leadsToWaits && sample.Time < state.kernels.time && !slices.ContainsFunc(state.releases, isOver) {
		m.outside.noteWork(state.lastCall, sample.Time-state.calledAt)
		m.assumeOutsideWait(t) // it has only not begun yet
	}
}

func (o *outsideWaits) noteWork(after event.StackID, length int64) {
	if after != 0 {
		o.worksFor[after] = max(o.worksFor[after], length)
	}
}

// beforeCall ends the waits that a call shows to be over.
func (m *streamModel) beforeCall(t *thread, call *event.Call) {
	m.expireOutsideWaits(call.Start)
	if t.outside.open != nil {
		m.closeOutsideWait(t, call.Start)
	}
}

func (m *streamModel) afterCall(t *thread, call *event.Call) {
	state := &t.outside
	state.lastCall, state.calledAt, state.activeAt = call.Stack, call.End, call.End
	if len(m.outside.leadsTo) > 0 && state.kernels.time > call.End {
		m.assumeOutsideWait(t)
	}
}

// assumeOutsideWait begins the wait that a thread's last call is known to lead into.
func (m *streamModel) assumeOutsideWait(t *thread) {
	state, o := &t.outside, &m.outside
	if stack, works := o.leadsTo[state.lastCall], o.worksFor[state.lastCall]; stack != 0 && works <= m.samples.period/2 {
		m.openOutsideWait(t, stack, state.calledAt+works).spins = o.places[stack].spins
	}
}

func (m *streamModel) openOutsideWait(t *thread, stack event.StackID, start int64) *outsideWait {
	state, o := &t.outside, &m.outside
	w := &outsideWait{after: state.lastCall, expires: start + 4*m.samples.period, wait: &wait{
		start: start, end: forever, call: m.calls, thread: t, usedStream: t.usedStream,
		site: Key{Stack: stack, Group: t.Group, Device: state.kernels.target.work.origin.Device, Reason: event.OutsideCUDA},
	}}
	// Whoever takes over from the thread must find it past the wait, so its moment comes now.
	if known := o.places[stack]; known == nil || known.isWait() {
		m.gain.addCall(t, &event.Call{Start: start, End: start}, true, nil)
		t.addWaitMoment(w.wait)
	}
	t.waits, state.open, state.lastCall = append(t.waits, w.wait), w, 0
	o.open, o.expires = append(o.open, t), min(o.expires, w.expires)
	return w
}

// expireOutsideWaits ends the waits whose threads have not been heard of for long.
func (m *streamModel) expireOutsideWaits(now int64) {
	for o := &m.outside; o.expires < now; {
		o.expires = forever
		var first *thread
		for _, t := range o.open {
			if t.outside.open.expires < o.expires {
				first, o.expires = t, t.outside.open.expires
			}
		}
		if o.expires < now {
			m.closeOutsideWait(first, o.expires)
		}
	}
}

// closeOutsideWait is told by when the thread had gone on, or 0 if it outlasted its work.
func (m *streamModel) closeOutsideWait(t *thread, resumedBy int64) {
	state, o := &t.outside, &m.outside
	w, found := state.open, m.lastRelease(t, resumedBy)
	// One that began after a call may have lain in the future.
	w.start = min(w.start, max(resumedBy, w.seenAt))
	w.end = w.start
	if w.seenAt != 0 {
		o.vote(w, found)
	}
	if found != nil && o.places[w.site.Stack].isWait() {
		m.confirmOutsideWait(w, found, resumedBy)
	}
	state.open, state.activeAt = nil, max(state.activeAt, w.seenAt, w.end)
	if o.open = slices.DeleteFunc(o.open, func(other *thread) bool { return other == t }); len(o.open) == 0 {
		o.signals = o.signals[:0]
	}
}

func (o *outsideWaits) vote(w *outsideWait, found *release) {
	const remembered = 64
	p := o.places[w.site.Stack]
	if p == nil {
		p = new(place)
		o.places[w.site.Stack] = p
	}
	switch p.spins = w.spins; {
	case found == nil:
		p.otherwise++
	case w.firstSeenAt < found.target.end:
		p.released, p.early = p.released+1, p.early+1
	default:
		p.released++
	}
	if p.released+p.otherwise > remembered {
		p.released, p.otherwise, p.early = p.released/2, p.otherwise/2, p.early/2
	}
	switch usual := o.places[o.leadsTo[w.after]]; {
	case w.after == 0:
	case usual != nil && usual.released > p.released: // a sample's stack is sometimes read as the thread moves on
	case !p.isWait():
		delete(o.leadsTo, w.after)
	default:
		// One slow turn, as in a warm-up, is soon forgotten.
		o.worksFor[w.after] = min(o.worksFor[w.after]*3/4, w.firstSeenAt-w.thread.outside.calledAt)
		o.leadsTo[w.after] = w.site.Stack
	}
}

// passedOn returns when the news of an end had gone through the callbacks and syncs that followed it closely.
func (o *outsideWaits) passedOn(end, until int64) int64 {
	slices.Sort(o.signals)
	for _, signal := range o.signals {
		if signal > end && signal <= min(end+wakeUp, until) {
			end = signal
		}
	}
	return end
}

// lastRelease returns the latest that can have ended a thread's open wait by a time.
func (m *streamModel) lastRelease(t *thread, by int64) (last *release) {
	w := t.outside.open
	candidates := t.outside.releases
	if w.spins {
		candidates = []release{t.outside.kernels}
	}
	for i := range candidates {
		r := &candidates[i]
		// A thread that goes on launching kernels is itself what the other waits for.
		isHelper := r.by == t || r.by.outside.kernelsAt < w.start
		if isHelper && r.target.end > w.start && r.time <= by && (last == nil || r.time > last.time) {
			last = r
		}
	}
	if last != nil && m.outside.passedOn(last.time, by) < w.seenAt-wakeUp {
		return nil
	}
	return last
}

func (m *streamModel) confirmOutsideWait(w *outsideWait, found *release, resumedBy int64) {
	t := w.thread
	w.end = max(m.outside.passedOn(found.time, resumedBy), w.seenAt+1)
	w.blocked, w.target, w.site.Device = true, found.target, found.target.work.origin.Device
	m.books.countSync(w.wait)
	if w.moment.ID != 0 {
		if w.awaited = found.done.in(t.process.gain); w.awaited.ID > w.moment.ID {
			w.awaited = t.outside.kernels.done.in(t.process.gain)
		}
		t.cursor.call.end, t.cursor.resumedBy = w.end, resumedBy
		t.process.gain.calling.end = max(t.process.gain.calling.end, w.end)
		t.endCall()
	}
}

// noteRelease is told that a thread, or its callback, learns at a time that some work has ended.
func (m *streamModel) noteRelease(r release, now int64) {
	if len(m.outside.open) > 0 {
		m.noteSignal(r.time)
	}
	if !r.target.isTimed() || r.target.end < now-m.samples.period || r.target.work.thread == nil {
		return
	}
	state := &r.target.work.thread.outside
	isStale := func(old release) bool { return old.time < now-4*m.samples.period-wakeUp }
	state.releases = append(makeRoom(state.releases, isStale), r)
}

func (m *streamModel) noteSignal(time int64) {
	o := &m.outside
	if len(o.signals) == maxCandidates {
		o.signals = dropFirst(o.signals, maxCandidates/2)
	}
	if len(o.open) > 0 {
		o.signals = append(o.signals, time)
	}
}

// noteWaitEnded offers the return of a thread's sync or poll to the thread whose work it waited for.
func (m *streamModel) noteWaitEnded(w *wait, now int64) {
	if target := w.target; target.isTimed() && target.end > w.start && target.work.thread != w.thread {
		m.noteRelease(release{w.end, target, gainEvent{w.awaited, w.thread.process.gain}, w.thread}, now)
	}
}
