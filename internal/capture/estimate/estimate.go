// Package estimate rebuilds the GPU's timeline for processes that have no CUPTI. In go their calls, and
// what pairs of CUDA events have shown of a few of them. Out come the notes and GPU records that
// CUPTI would have given, so attribution cannot tell the difference. It does no I/O.
//
// Work that was not measured is given the length of work like it, and starts as soon as its launch and its
// stream allow. Each event, and each sync that blocked, then pins a moment, and the work before it is fitted to that.
package estimate

import (
	"cmp"
	"maps"
	"slices"

	"gpublame/attribution/event"
)

const (
	microsecond = 1000
	millisecond = 1000 * microsecond

	// A measurement is read by a later call of the program, which may never come.
	longestDelay  = 30_000 * millisecond
	mostHeldCalls = 1 << 18
	// Work that nothing has pinned for this long is left as it was predicted.
	longestOpen = 200 * millisecond

	// CUPTI's correlation ids stay far below this.
	firstCorrelation = 1 << 31
)

// Estimator serves one run.
type Estimator struct {
	threads   map[event.ThreadID]*process
	processes map[event.ProcessID]*process
	watermark int64
}

// New returns an estimator.
func New() *Estimator {
	return &Estimator{threads: map[event.ThreadID]*process{}, processes: map[event.ProcessID]*process{}}
}

type callKey struct {
	thread event.ThreadID
	start  int64
}

type process struct {
	id          event.ProcessID
	isEstimated bool
	ended       bool
	// A call is overdue, or never returned. Work that nothing has pinned may then never have ended.
	isStuck      bool
	held         []event.Call // still to be applied
	measurements map[callKey]event.Measurement

	streams     streams
	lengths     lengths
	clocks      map[uint32]*clock
	threads     map[event.ThreadID]*thread
	wake        median  // from the end of work to the return of a sync
	unsent      []*node // in the order of their calls
	correlation uint32
	exits       int
	scratch     []*node
}

type thread struct {
	lastShape uint64
	busyUntil int64 // when a poll last found work pending
}

// Add appends to a batch the notes and work that are now known, and holds its watermark back for the rest.
// The calls must have their Op.
func (e *Estimator) Add(batch *event.Batch) {
	e.receive(batch)
	watermark := batch.Watermark
	for id, p := range e.processes {
		if p.isEstimated {
			horizon := p.applyCalls(batch.Watermark, batch.Deadline)
			watermark = min(watermark, horizon, p.send(batch))
		}
		p.isStuck = false
		if p.ended {
			delete(e.processes, id)
		}
	}
	for _, exit := range batch.Exits {
		if p := e.threads[exit.Thread]; p != nil {
			delete(e.threads, exit.Thread)
			p.forgetEnded(e.threads)
		}
	}
	e.watermark = max(e.watermark, watermark)
	batch.Watermark = e.watermark
}

// forgetEnded is told of each thread that ends. Its calls may still be held, so it looks only now and then.
func (p *process) forgetEnded(alive map[event.ThreadID]*process) {
	const period = 1024
	p.exits++
	if p.exits%period != 0 {
		return
	}
	maps.DeleteFunc(p.threads, func(id event.ThreadID, _ *thread) bool { return alive[id] == nil })
	maps.DeleteFunc(p.streams.named, func(key streamKey, _ *stream) bool { return key.thread != 0 && alive[key.thread] == nil })
}

func (e *Estimator) receive(batch *event.Batch) {
	for _, t := range batch.Threads {
		if e.processes[t.Process] == nil {
			e.processes[t.Process] = &process{
				id: t.Process, measurements: map[callKey]event.Measurement{}, streams: newStreams(), lengths: lengths{},
				clocks: map[uint32]*clock{}, threads: map[event.ThreadID]*thread{}, correlation: firstCorrelation,
			}
		}
		e.threads[t.ID] = e.processes[t.Process]
	}
	var p *process
	for i := range batch.Calls {
		call := &batch.Calls[i]
		if i == 0 || call.Thread != batch.Calls[i-1].Thread {
			p = e.threads[call.Thread]
		}
		if p == nil {
			continue
		}
		if p.isEstimated = p.isEstimated || call.IsEstimated(); p.isEstimated {
			p.held = append(p.held, *call)
		} else if call.Op == event.OpStreamCreate || call.Op == event.OpStreamDestroy || call.Op == event.OpCaptureBegin || call.Op == event.OpCaptureEnd {
			p.apply(call, nil)
		}
	}
	for i := range batch.Overdue {
		if p := e.threads[batch.Overdue[i].Thread]; p != nil {
			p.isStuck = true
		}
	}
	for _, m := range batch.Measurements {
		if p := e.processes[m.Process]; p != nil {
			p.measurements[callKey{m.Thread, m.CallStart}] = m
		}
	}
	for _, change := range batch.Coverage {
		if p := e.processes[change.Process]; p != nil && change.Coverage == event.Ended {
			p.ended = true
		}
	}
}

// applyCalls returns the time before which all calls have been applied.
func (p *process) applyCalls(watermark, deadline int64) (horizon int64) {
	byStart := func(a, b event.Call) int { return cmp.Compare(a.Start, b.Start) }
	if !slices.IsSortedFunc(p.held, byStart) {
		slices.SortStableFunc(p.held, byStart)
	}
	horizon = watermark
	if p.ended {
		horizon = forever
	}
	n := 0
	for ; n < len(p.held) && p.held[n].Start < horizon; n++ {
		call := &p.held[n]
		var m event.Measurement
		if call.IsMeasured() {
			key, found := callKey{call.Thread, call.Start}, false
			m, found = p.measurements[key]
			delete(p.measurements, key)
			if !found && !p.ended && call.Start >= max(deadline, watermark-longestDelay) && len(p.held)-n < mostHeldCalls {
				horizon = call.Start
				break
			}
		}
		p.apply(call, &m)
	}
	p.held = slices.Delete(p.held, 0, n)
	// Those that came after they had been given up.
	for key := range p.measurements {
		if key.start < horizon {
			delete(p.measurements, key)
		}
	}
	for _, n := range p.unsent {
		if n.returned >= max(horizon-longestOpen, deadline) {
			break
		}
		p.settle(n, pin{time: forever})
	}
	return horizon
}

// send returns the time before which every call that has ended has its record.
func (p *process) send(batch *event.Batch) int64 {
	sent := 0
	for ; sent < len(p.unsent) && p.unsent[sent].settled; sent++ {
		n := p.unsent[sent]
		if n.stream.queue.wasFull(n) {
			batch.Notes = append(batch.Notes, event.Note{Time: n.launched + 1, Thread: n.thread, Kind: event.NoteQueueFull})
		}
		if n.isOpaque {
			continue
		}
		p.correlation = (p.correlation + 1) | firstCorrelation
		work := n.work
		work.Correlation = p.correlation
		if !n.isUnknown {
			work.Start, work.End = n.start, n.end
		}
		batch.Work = append(batch.Work, work)
		batch.Notes = append(batch.Notes, event.Note{Time: n.launched + 1, Thread: n.thread, Correlation: work.Correlation})
	}
	if p.unsent = slices.Delete(p.unsent, 0, sent); len(p.unsent) > 0 {
		return p.unsent[0].launched
	}
	return forever
}
