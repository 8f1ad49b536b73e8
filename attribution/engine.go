package attribution

import (
	"cmp"
	"slices"

	"gpublame/attribution/event"
	"gpublame/attribution/internal/lead"
)

const (
	// Recorded times are at most 1<<62, so these lie after all of them, and leave
	// room to add a threshold.
	endOfRun = 5 << 60
	forever  = 6 << 60

	// An advance takes steps of this many calls, so that what they make is still in
	// the processor's cache when the later stages need it, and is soon let go of.
	callsInStep = 1024
)

// Engine computes blame from a stream of events. It holds events back until the
// watermark passes them, so by the time it looks at a call it knows when all
// earlier work ran. Its memory depends on distinct stacks, not on run length.
type Engine struct {
	policy    Policy
	ledger    ledger
	window    window
	edges     edges
	charged   *ledger // where the wait that is being blamed is booked
	counts    counts
	timed     bool
	gains     lead.Gains
	whatIf    *WhatIf // takes the place of gains
	skipsGain bool
	kept      *Dependencies

	observer           Observer
	calls              CallID // the latest to be applied
	submitted, orphans WorkID
	sites              []siteHistory // by StackID
	firstLaunch        int64

	threads     []*thread // by ID
	threadsByID map[event.ThreadID]*thread
	processes   map[event.ProcessID]*process
	devices     map[event.DeviceID]*device
	lastThread  *thread
	lastDevice  *device

	// Each stage trails the one before it.
	watermark    int64
	horizon      int64 // calls that started before it have been applied
	sampledUntil int64 // waits and samples before it have been blamed
	pacedUntil   int64 // samples before it are in their pauses
	forgotten    int64 // nothing before it is needed any more

	latest      int64 // the end of the latest call that has come
	step        int   // the fewest calls in a step of an advance
	held, fresh int   // what the last advance kept and will visit again, and the events added since

	unclaimed unclaimed
	samples   timeline[event.Sample] // not yet counted
	running   []entry[runningSample] // recent, in order

	// Scratch space.
	spareWaits []*wait
	spareCalls stock[event.Call]
	spareNotes stock[heldNote]
	turns      turns
	notes      []heldNote
	records    []event.Work
	pieces     timeline[*event.Work]
	nodes      []entry[*work]
	causes     []entry[runningSample]
	tally      tally
}

// New returns an engine that divides waits by the given policy.
func New(policy Policy) *Engine {
	e := &Engine{
		policy: policy, step: callsInStep, firstLaunch: forever, window: newWindow(), edges: edges{next: forever},
		threadsByID: map[event.ThreadID]*thread{}, processes: map[event.ProcessID]*process{}, devices: map[event.DeviceID]*device{},
	}
	e.charged = &e.ledger
	return e
}

// SkipGain leaves gain out, to save time. It must be called before Add.
func (e *Engine) SkipGain() { e.skipsGain = true }

// Add takes the next batch, and keeps no reference to it.
func (e *Engine) Add(batch *event.Batch) {
	for _, introduced := range batch.Threads {
		e.introduce(introduced)
	}
	for _, change := range batch.Coverage {
		e.process(change.Process).addCoverage(change)
		e.timed = e.timed || change.Coverage == event.FullTiming || change.Coverage == event.PartialTiming
	}
	for i := range batch.Calls {
		call := &batch.Calls[i]
		t := e.thread(call.Thread)
		*t.calls.push(&e.spareCalls) = *call
		t.lastEvent = max(t.lastEvent, call.End)
		e.latest = max(e.latest, call.End)
	}
	for i := range batch.Notes {
		if t := e.knownThread(batch.Notes[i].Thread); t != nil {
			e.holdNote(t, &batch.Notes[i])
		}
	}
	for _, sample := range batch.Samples {
		t := e.thread(sample.Thread)
		t.lastEvent = max(t.lastEvent, sample.Time)
		e.samples.add(sample.Time, sample)
	}
	for _, exit := range batch.Exits {
		if t := e.knownThread(exit.Thread); t != nil {
			t.exit = exit.Time
		}
	}
	e.window.edges = append(e.window.edges, batch.Window...)
	for _, time := range batch.Boundaries {
		e.edges.add(time)
	}
	e.watermark = min(max(e.watermark, batch.Watermark), endOfRun)
	e.receive(batch.Work)

	// An advance costs as much as is held, so waiting for enough new events keeps
	// the whole linear even when the watermark lags far behind.
	e.fresh += len(batch.Threads) + len(batch.Calls) + len(batch.Notes) + len(batch.Work) +
		len(batch.Samples) + len(batch.Coverage) + len(batch.Exits) + len(batch.Window)
	if e.edges.next <= batch.Deadline {
		e.meetDeadline(batch.Deadline, batch.Overdue)
	} else if e.watermark > e.horizon && (e.fresh > e.held/4 || e.watermark > e.edges.next) {
		e.advance()
	}
}

// Finish applies whatever is still held, and returns the result. Afterwards
// nothing may be done but to end parts.
func (e *Engine) Finish() *Blame {
	e.watermark = endOfRun
	e.advance()
	for _, t := range e.threads {
		e.settlePools(t)
	}
	for _, p := range e.processes {
		e.finishCourse(p)
	}
	blame := &Blame{
		Window: e.window.totals, Timed: e.timed,
		Kernels: e.counts.kernels, UnmatchedWork: e.counts.unmatched, UntimedLaunches: e.counts.untimed,
	}
	booked := &e.ledger
	if len(e.edges.parts) == 0 {
		blame.Together = e.together()
	} else {
		e.handOut()
		e.edges.last, e.edges.lags = forever, false
		booked, blame.Together = &e.edges.whole.ledger, membersOf(e.edges.whole.together)
	}
	totals := map[event.DeviceID]*DeviceTotals{}
	for id, d := range e.devices {
		if d.started {
			totals[id] = &d.totals
		}
	}
	e.settle(blame, booked, totals, 0)
	return blame
}

// advance runs each stage as far as the one before it allows. No stage looks at
// what a later batch could change, so batch boundaries leave no trace.
func (e *Engine) advance() {
	e.window.apply(e.watermark)
	sorted := 0
	for _, t := range e.threads {
		sorted += e.sortNotes(t)
	}
	// A step moves all that is held, and visits every thread several times.
	for e.applyCalls(max(e.step, e.held/8, 2*len(e.threads))) {
		// Where the GPU's clock is behind, work that seems overdue may yet be claimed.
		if !e.unclaimed.hasOverdue(e.horizon - clockSlack) {
			e.catchUp()
		}
	}
	e.catchUp()
	e.held += sorted
}

// catchUp runs the stages that trail the horizon.
func (e *Engine) catchUp() {
	// All work that started before this has been launched, or never will be.
	placed := e.horizon - clockSlack
	e.findOrphans(placed)
	for _, p := range e.processes {
		e.adoptOrphans(p, placed)
		e.applyEnd(p)
	}
	for _, d := range e.devices {
		d.sort()
	}

	e.samples.sort(func(a, b event.Sample) int { return cmp.Compare(a.Stack, b.Stack) })
	e.sampledUntil = max(e.sampledUntil, e.resolveWaits(placed))
	e.countSamples()

	explained := e.sampledUntil - sampleReach
	e.reachEdges(explained)
	e.forgotten = explained
	for _, d := range e.devices {
		e.forgotten = min(e.forgotten, e.explainGaps(d, explained))
		d.forgetBefore(explained)
	}
	e.replayCourses(explained)
	e.forget()
}

// forget drops what no later stage can need, and counts what is left.
func (e *Engine) forget() {
	e.window.forgetBefore(e.forgotten)
	e.running = dropFirst(e.running, before(e.running, e.forgotten-starvedReach))
	e.fresh, e.held = 0, len(e.samples.entries)+len(e.running)+len(e.window.edges)+len(e.window.spans)
	e.held += len(e.unclaimed.pages) / 4
	e.threads = slices.DeleteFunc(e.threads, func(t *thread) bool {
		held := e.forgetThread(t)
		e.held += held
		return held == 0
	})
	for _, p := range e.processes {
		e.held += e.forgetProcess(p)
	}
	for _, d := range e.devices {
		e.held += 1 + len(d.byEnd.entries) + len(d.upcoming.entries) + len(d.doubts)
	}
}

// dropFirst removes n items and keeps the slice's memory.
func dropFirst[T any](items []T, n int) []T {
	return slices.Delete(items, 0, n)
}

// makeRoom prunes a slice that is full, in a way that costs a constant per append.
func makeRoom[T any](items []T, isStale func(T) bool) []T {
	if len(items) < cap(items) {
		return items
	}
	items = slices.DeleteFunc(items, isStale)
	return slices.Grow(items, len(items))
}
