package attribution

import (
	"cmp"
	"math"
	"slices"
)

const forever = math.MaxInt64 / 2

// Engine computes blame from a stream of events. It holds events back until the
// watermark passes them, so by the time it looks at a call it knows when all
// earlier work ran. Its memory depends on distinct stacks, not on run length.
type Engine struct {
	policy Policy
	ledger ledger
	window window
	counts Blame

	roster    []Thread  // by ThreadID-1
	byID      []*thread // the same; nil when nothing is held for it
	threads   []*thread
	processes map[ProcessID]*process
	devices   []*device // by ID

	watermark int64
	// Calls that started before horizon have been applied, and samples before
	// sampledUntil have been counted.
	horizon, sampledUntil int64
	latestCall            int64
	held, fresh           int // events not yet applied; those added since the last advance
	sequence              uint64

	waits   []*wait
	samples []Sample // not yet counted
	running []Sample // recent ones outside waits, in time order
	due     []dueCall
	nodes   []keyed
}

// New returns an engine that divides waits by the given policy.
func New(policy Policy) *Engine {
	return &Engine{policy: policy, ledger: newLedger(), window: newWindow(), processes: map[ProcessID]*process{}}
}

// Add takes the next batch, and keeps no reference to it. Every thread must have
// been introduced.
func (e *Engine) Add(batch *Batch) {
	for _, introduced := range batch.Threads {
		for int(introduced.ID) > len(e.roster) {
			e.roster, e.byID = append(e.roster, Thread{}), append(e.byID, nil)
		}
		e.roster[introduced.ID-1] = introduced
	}
	for _, change := range batch.Coverage {
		if p := e.process(change.Process); change.Coverage == Resumed {
			p.resumes = append(p.resumes, change.Time)
		} else {
			p.changes = append(p.changes, change)
		}
	}
	for i := range batch.Calls {
		call := &batch.Calls[i]
		t := e.thread(call.Thread)
		t.calls = append(t.calls, *call)
		e.latestCall = max(e.latestCall, call.End)
	}
	for _, note := range batch.Notes {
		t := e.thread(note.Thread)
		t.notes = append(t.notes, note)
	}
	for i := range batch.Work {
		e.receive(&batch.Work[i])
	}
	e.samples = append(e.samples, batch.Samples...)
	e.window.edges = append(e.window.edges, batch.Window...)
	for _, exit := range batch.Exits {
		e.thread(exit.Thread).exit = exit.Time
	}

	e.fresh += len(batch.Calls) + len(batch.Notes) + len(batch.Work) + len(batch.Samples)
	e.watermark = max(e.watermark, batch.Watermark)
	// An advance costs as much as is held, so waiting for enough new events keeps
	// the whole linear even when the watermark lags far behind.
	if e.watermark > e.horizon && e.fresh > e.held/4 {
		e.advance()
	}
}

// Finish applies whatever is still held, and returns the result. The engine
// must not be used afterwards.
func (e *Engine) Finish() *Blame {
	e.watermark = math.MaxInt64 - forever/2
	e.advance()
	for _, t := range e.threads {
		e.settlePools(t)
	}
	blame := e.counts
	blame.Rows, blame.Window = e.ledger.rows(), e.window.totals
	for _, d := range e.devices {
		if d.started {
			blame.Devices = append(blame.Devices, d.totals)
		}
	}
	return &blame
}

// advance runs each stage as far as the one before it allows.
func (e *Engine) advance() {
	e.window.apply(e.watermark)
	e.applyCalls()
	e.adoptOrphans()
	for _, d := range e.devices {
		d.sort()
	}
	e.countSamples(e.resolveWaits())
	needed := e.sampledUntil - sampleReach
	for _, d := range e.devices {
		needed = min(needed, e.explainGaps(d, e.sampledUntil-sampleReach))
		d.forgetBefore(e.sampledUntil - sampleReach)
	}
	e.forgetHostBefore(needed)
	e.window.forgetBefore(needed)

	e.fresh, e.held = 0, len(e.samples)
	for _, t := range e.threads {
		e.held += len(t.calls) + len(t.notes)
	}
	for _, p := range e.processes {
		e.held += len(p.arrived)
	}
}

func (e *Engine) process(id ProcessID) *process {
	p := e.processes[id]
	if p == nil {
		p = newProcess(id)
		e.processes[id] = p
	}
	return p
}

func (e *Engine) thread(id ThreadID) *thread {
	t := e.byID[id-1]
	if t == nil {
		t = &thread{Thread: e.roster[id-1], exit: math.MaxInt64, firstCall: math.MaxInt64}
		t.process = e.process(t.Process)
		e.byID[id-1] = t
		e.threads = append(e.threads, t)
	}
	return t
}

func (e *Engine) device(id DeviceID) *device {
	for _, d := range e.devices {
		if d.totals.Device == id {
			return d
		}
	}
	d := &device{totals: DeviceTotals{Device: id}}
	e.devices = append(e.devices, d)
	slices.SortFunc(e.devices, func(a, b *device) int { return cmp.Compare(a.totals.Device, b.totals.Device) })
	return d
}

// dropFirst removes n items and keeps the slice's memory.
func dropFirst[T any](items []T, n int) []T {
	return slices.Delete(items, 0, n)
}
