package attribution

import (
	"cmp"
	"slices"

	"gpublame/attribution/event"
)

const (
	// Recorded times are at most 1<<62, so these lie after all of them, and leave
	// room to add a threshold.
	endOfRun = 5 << 60
	forever  = 6 << 60

	// An advance takes strides of this many calls, so that what they make is still in
	// the processor's cache when the later stages need it, and is soon let go of.
	callsInStride = 1024
)

// Engine computes blame from a stream of events. It holds events back until the
// watermark passes them, so by the time it looks at a call it knows when all
// earlier work ran. Its memory depends on distinct stacks, not on run length.
//
// The engine only decides how far each stage may go. The stages do the work.
// The files of each begin with its name.
type Engine struct {
	// What the stages share.
	registry registry
	books    books

	// The stages. Each trails the one before it in time.
	inbox   inbox
	model   streamModel
	waits   waitBlamer
	samples hostSamples
	steps   stepFinder
	logs    collectiveLogs
	gaps    gapBlamer
	gain    gainModel
	periods periods
	phases  phases

	timed       bool
	stride      int // the fewest calls in a stride of an advance
	held, fresh int // what the last advance kept and will visit again, and the events added since
}

// New returns an engine that divides waits by the given policy.
func New(policy Policy) *Engine {
	e := &Engine{registry: newRegistry(), books: newBooks(), phases: phases{byFrames: map[string]*stackUse{}}, stride: callsInStride}
	registry, books, stock := &e.registry, &e.books, new(waitStock)
	e.inbox = inbox{registry: registry}
	e.model = streamModel{registry: registry, books: books, gain: &e.gain, steps: &e.steps, waitStock: stock, policy: policy}
	e.model.samples, e.model.outside, e.model.sharedEvents = &e.samples, newOutsideWaits(), map[uint64]*cudaEvent{}
	e.model.sleeps = sleeps{isSleep: map[event.StackID]bool{}, afterQuery: map[event.StackID]pastime{}}
	e.waits = waitBlamer{registry: registry, books: books, samples: &e.samples, phases: &e.phases, gain: &e.gain, waitStock: stock, policy: policy, charged: &books.ledger}
	e.samples = hostSamples{registry: registry, books: books, steps: &e.steps, period: usualSamplePeriod}
	e.gaps = gapBlamer{registry: registry, books: books, samples: &e.samples}
	e.gain = gainModel{phases: &e.phases, registry: registry, books: books, samples: &e.samples}
	e.steps = stepFinder{books: books, phases: &e.phases}
	e.samples.logs, e.gaps.logs, e.gain.kinds = &e.logs, &e.logs, &e.logs.workKinds
	e.FindLoops(new(event.Catalog))
	return e
}

// SkipGain leaves gain out, to save time. It must be called before Add.
func (e *Engine) SkipGain() { e.gain.isSkipped = true }

// Add takes the next batch, and keeps no reference to it.
func (e *Engine) Add(batch *event.Batch) {
	if batch.SamplePeriod > 0 {
		e.samples.setPeriod(batch.SamplePeriod)
	}
	if batch.Step != "" {
		e.steps.tracker.NameSteps(batch.Step)
	}
	for _, introduced := range batch.Threads {
		e.registry.introduce(introduced)
	}
	for _, change := range batch.Coverage {
		e.registry.process(change.Process).addCoverage(change)
		e.timed = e.timed || change.Coverage == event.FullTiming || change.Coverage == event.PartialTiming
	}
	for i := range batch.Calls {
		call := &batch.Calls[i]
		t := e.registry.thread(call.Thread)
		*t.calls.push(&e.inbox.spareCalls) = *call
		t.lastEvent = max(t.lastEvent, call.End)
		e.inbox.latest = max(e.inbox.latest, call.End)
	}
	for i := range batch.Notes {
		if t := e.registry.knownThread(batch.Notes[i].Thread); t != nil {
			e.inbox.holdNote(t, &batch.Notes[i])
		}
	}
	for _, sample := range batch.Samples {
		t := e.registry.thread(sample.Thread)
		t.lastEvent = max(t.lastEvent, sample.Time)
		if sample.OnRequest || sample.Wakes > 0 {
			t.process.listensFrom = min(t.process.listensFrom, sample.Time)
		}
		e.samples.pending.add(sample.Time, sample)
	}
	for _, exit := range batch.Exits {
		if t := e.registry.knownThread(exit.Thread); t != nil {
			t.exit = exit.Time
		}
	}
	e.books.window.changes = append(e.books.window.changes, batch.Window...)
	for _, time := range batch.Boundaries {
		e.books.boundaries.add(time)
	}
	e.inbox.watermark = min(max(e.inbox.watermark, batch.Watermark), endOfRun)
	e.inbox.receive(batch.Work)
	e.timed = e.timed || len(batch.Work) > 0

	// An advance costs as much as is held, so waiting for enough new events keeps
	// the whole linear even when the watermark lags far behind.
	e.fresh += len(batch.Threads) + len(batch.Calls) + len(batch.Notes) + len(batch.Work) +
		len(batch.Samples) + len(batch.Coverage) + len(batch.Exits) + len(batch.Window)
	if e.books.boundaries.next <= batch.Deadline {
		e.meetDeadline(batch.Deadline, batch.Overdue)
	} else if e.inbox.watermark > e.inbox.horizon && (e.fresh > e.held/4 || e.inbox.watermark > e.books.boundaries.next) {
		e.advance()
	}
}

// Finish applies whatever is still held, and returns the result. Afterwards
// nothing may be done but to end periods.
func (e *Engine) Finish() *Blame {
	e.drain()
	blame := &Blame{
		Window: e.books.window.totals, Timed: e.timed, SamplePeriod: e.samples.period,
		Kernels: e.books.counts.kernels, UnmatchedWork: e.books.counts.unmatched, UntimedLaunches: e.books.counts.untimed,
	}
	booked := &Period{ledger: e.books.ledger, steps: e.steps.tracker.Cut(), longGaps: e.gaps.longest}
	if len(e.periods.open) == 0 {
		blame.Together = e.gain.together()
	} else {
		e.handOut(booked.steps)
		e.books.boundaries.last, e.periods.lags = forever, false
		booked, blame.Together = e.periods.whole, membersOf(e.periods.whole.together)
	}
	totals := map[event.DeviceID]*DeviceTotals{}
	for id, d := range e.registry.devices {
		if d.started {
			totals[id] = &d.totals
		}
	}
	e.settle(blame, booked, totals)
	return blame
}

// drain runs every stage to the end of the run.
func (e *Engine) drain() {
	e.inbox.watermark = endOfRun
	e.advance()
	for _, t := range e.registry.threads {
		e.gaps.settlePools(t)
		e.steps.tracker.End(&t.steps)
	}
	e.steps.tracker.Finish()
	for _, p := range e.registry.processes {
		e.gain.finish(p)
	}
}

// advance runs each stage as far as the one before it allows. No stage looks at
// what a later batch could change, so batch boundaries leave no trace.
func (e *Engine) advance() {
	e.books.window.apply(e.inbox.watermark)
	sorted := 0
	for _, t := range e.registry.threads {
		sorted += e.inbox.sortNotes(t)
	}
	e.samples.pending.sort(func(a, b event.Sample) int { return cmp.Compare(a.Stack, b.Stack) })
	// A stride moves all that is held, and visits every thread several times.
	for e.inbox.applyCalls(&e.model, max(e.stride, e.held/8, 2*len(e.registry.threads))) {
		// Where the GPU's clock is behind, work that seems overdue may yet be claimed.
		if !e.inbox.unclaimed.hasOverdue(e.inbox.horizon - clockSlack) {
			e.catchUp()
		}
	}
	e.catchUp()
	e.held += sorted
}

// catchUp runs the stages that trail the horizon.
func (e *Engine) catchUp() {
	// All work that started before this has been launched, or never will be.
	placed := e.inbox.horizon - clockSlack
	e.inbox.findOrphans(placed)
	for _, p := range e.registry.processes {
		e.model.adoptBodies(p, placed)
		e.model.adoptOrphans(p, placed)
		p.hostRuns.name(e.samples.pending.entries)
		e.model.applyEnd(p, e.inbox.horizon)
	}
	for _, d := range e.registry.devices {
		d.sort()
	}

	e.samples.countedUntil = max(e.samples.countedUntil, e.waits.resolveUntil(placed, e.inbox.horizon))
	e.samples.count()
	for _, d := range e.registry.devices {
		d.sort() // waits may have added doubts
	}

	explained := e.samples.countedUntil - e.samples.reach()
	e.reachBoundaries(explained)
	e.model.forgotten = explained
	for _, d := range e.registry.devices {
		e.model.forgotten = min(e.model.forgotten, e.gaps.explain(d, explained))
		d.forgetBefore(explained)
	}
	e.logs.forgetBefore(explained)
	e.gain.replayAll(explained)
	e.forget()
}

// forget drops what no later stage can need, and counts what is left.
func (e *Engine) forget() {
	e.books.window.forgetBefore(e.model.forgotten)
	e.samples.running = dropFirst(e.samples.running, before(e.samples.running, e.model.forgotten-starvedReach))
	e.fresh, e.held = 0, len(e.samples.pending.entries)+len(e.samples.running)+len(e.books.window.changes)+len(e.books.window.spans)
	e.held += len(e.inbox.unclaimed.pages) / 4
	e.registry.threads = slices.DeleteFunc(e.registry.threads, func(t *thread) bool {
		held := e.forgetThread(t)
		e.held += held
		return held == 0
	})
	for _, p := range e.registry.processes {
		e.held += e.forgetProcess(p)
	}
	for _, d := range e.registry.devices {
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
