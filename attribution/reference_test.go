package attribution_test

import (
	"cmp"
	"maps"
	"slices"

	. "gpublame/attribution"
	"gpublame/attribution/event"
)

// The reference follows docs/reference/blame.md in the most obvious way. It has the whole
// run in memory, gives every step the full set of what it depends on, and
// searches all of history for every question. It shares no code with the engine.

const never = 1 << 62

// step is a GPU record, or work that a call submitted and that has no times.
type step struct {
	start, end int64
	timed      bool
	record     event.Work
	process    event.ProcessID
	key        Key         // of its launch
	call       *event.Call // nil if that was not seen
	stream     *refStream
	position   int // of its call among its stream's

	after  set    // all that it depends on
	pred   ending // the dependence that held it up
	overBy int64  // for untimed work
}

// ending is a step and when it is taken to end.
type ending struct {
	*step
	at int64
}

type set map[*step]bool

func union(sets ...set) set {
	all := set{}
	for _, s := range sets {
		maps.Copy(all, s)
	}
	return all
}

type refProcess struct {
	atReturn  map[int64][]func() // new handles, by when their calls return
	contexts  map[uint64]*refContext
	streams   map[uint64]*refStream
	events    map[uint64]refEvent
	graphs    map[uint64]*refCapture
	outlasted map[event.ThreadID]bool
	resumes   int
	hadNote   bool
}

type refContext struct {
	device    event.DeviceID
	legacy    *refStream
	perThread map[event.ThreadID]*refStream
	streams   []*refStream // destroyed ones too
	barrier   set
	unseen    refStream
	resumes   int
}

type refStream struct {
	context  *refContext
	blocking bool
	label    StreamLabel
	holds    set // all that must end before it is idle
	untimed  []*step
	calls    int
	capture  *refCapture
}

type refEvent struct {
	context *refContext
	holds   set
	capture *refCapture
}

type refCapture struct {
	calls []*event.Call
	ended bool
}

// estimate is an exact value, and how many roundings may have gone into the engine's.
type estimate struct {
	value     float64
	roundings float64
}

type measure int

const (
	waitOf measure = iota
	waitCauseOf
	gpuIdleOf
	gpuTimeOf
	hostTimeOf
	syncsOf
	gapsOf
	launchesOf
	copiedOf
)

type cell struct {
	Key
	measure
}

type reference struct {
	run       *event.Batch
	policy    Policy
	processes map[event.ProcessID]*refProcess
	steps     []*step
	waits     []*refWait
	previous  map[event.ThreadID]*refWait // each thread's last call, but for those only slow, and records of events
	spans     []refSpan
	lost      []*refWait // launches that were counted with no record

	cells          map[cell]estimate
	summary        Blame // without rows
	waited, gapped int64
}

func (r *reference) add(key Key, m measure, value int64) { r.addShare(key, m, float64(value), 0) }

func (r *reference) addShare(key Key, m measure, value, roundings float64) {
	sum := r.cells[cell{key, m}]
	r.cells[cell{key, m}] = estimate{sum.value + value, sum.roundings + roundings}
}

func (r *reference) thread(id event.ThreadID) event.Thread { return r.run.Threads[id-1] }

func blameSlowly(run *event.Batch, policy Policy) *reference {
	r := &reference{run: run, policy: policy, processes: map[event.ProcessID]*refProcess{}, previous: map[event.ThreadID]*refWait{}, cells: map[cell]estimate{}}
	r.summary.Timed = len(run.Work) > 0 || slices.ContainsFunc(run.Coverage, func(change event.CoverageChange) bool {
		return change.Coverage == event.FullTiming || change.Coverage == event.PartialTiming
	})
	notes := map[*event.Call][]event.Note{}
	callAt := callFinder(run)
	for _, note := range run.Notes {
		call := callAt(note)
		notes[call] = append(notes[call], note)
	}
	unclaimed := map[launchID][]event.Work{}
	for _, record := range run.Work {
		id := launchID{record.Process, record.Correlation}
		unclaimed[id] = append(unclaimed[id], record)
	}

	var calls []*event.Call
	for i := range run.Calls {
		calls = append(calls, &run.Calls[i])
	}
	slices.SortStableFunc(calls, func(a, b *event.Call) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.Thread, b.Thread))
	})
	for _, call := range calls {
		w := &refWait{Call: call, process: r.thread(call.Thread).Process}
		for _, note := range notes[call] {
			w.queueFull = w.queueFull || note.Kind == event.NoteQueueFull
			w.moduleLoad = w.moduleLoad || note.Kind == event.NoteModuleLoad
			if id := (launchID{w.process, note.Correlation}); note.Kind == event.NoteCorrelation {
				w.records = append(w.records, unclaimed[id]...)
				delete(unclaimed, id)
			}
		}
		r.apply(w)
	}
	r.bookOrphans(slices.Concat(slices.Collect(maps.Values(unclaimed))...))
	for _, change := range run.Coverage {
		if p := r.processes[change.Process]; p != nil && change.Coverage == event.Ended {
			for _, c := range p.contexts {
				markOver(c.everything(), change.Time, nil)
			}
		}
	}
	r.blameWaits()
	r.countSamples()
	r.blameGaps()
	return r
}

// bookOrphans counts each as a launch, unless an earlier launch with no record can stand for it.
func (r *reference) bookOrphans(records []event.Work) {
	slices.SortFunc(records, func(a, b event.Work) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), inOrder(&step{end: a.End, record: a}, &step{end: b.End, record: b}))
	})
	for _, record := range records {
		inside := record.End == 0 || r.isOpen(record.Start)
		orphan := r.book(record, Key{}, inside)
		if !inside {
			continue
		}
		r.summary.UnmatchedWork++
		if i := slices.IndexFunc(r.lost, func(w *refWait) bool { return w.process == record.Process && w.Start <= record.Start }); i >= 0 {
			r.lost = slices.Delete(r.lost, i, i+1)
			r.add(orphan.key, launchesOf, -1)
		}
	}
}

func (r *reference) coverage(process event.ProcessID, time int64) (coverage event.Coverage, resumes int) {
	for _, change := range r.run.Coverage {
		switch {
		case change.Process != process || change.Time > time || change.Coverage == event.Ended:
		case change.Coverage == event.Resumed:
			resumes++
		default:
			coverage = change.Coverage
		}
	}
	return coverage, resumes
}

func (r *reference) isOpen(time int64) bool {
	level := int64(1)
	for _, edge := range r.run.Window {
		if edge.Time <= time {
			level += edge.Delta
		}
	}
	return level > 0
}

// openParts returns the parts of an interval in which the window is open.
func (r *reference) openParts(start, end int64) (parts [][2]int64) {
	for start < end {
		next := end
		for _, edge := range r.run.Window {
			if edge.Time > start && r.isOpen(edge.Time) != r.isOpen(start) {
				next = min(next, edge.Time)
			}
		}
		if r.isOpen(start) {
			parts = append(parts, [2]int64{start, next})
		}
		start = next
	}
	return parts
}

// inOrder is the order of steps by their ends, with ties broken.
func inOrder(a, b *step) int {
	return cmp.Or(cmp.Compare(a.end, b.end), cmp.Compare(a.start, b.start), cmp.Compare(a.process, b.process),
		cmp.Compare(a.record.Correlation, b.record.Correlation), cmp.Compare(a.record.Node, b.record.Node), cmp.Compare(a.record.Kernel, b.record.Kernel))
}

// lastOf returns the timed step that matches and ends last.
func lastOf(steps []*step, matches func(*step) bool) (last ending) {
	for _, s := range steps {
		if s.timed && (last.step == nil || inOrder(s, last.step) > 0) && matches(s) {
			last = ending{s, s.end}
		}
	}
	return last
}

func (s set) lastTimed() ending {
	return lastOf(slices.Collect(maps.Keys(s)), func(*step) bool { return true })
}

// lastUntimed returns the untimed step, pending at a time, that can end last.
func (s set) lastUntimed(now, until int64) (last ending) {
	rank := func(e ending) []int64 {
		thread := int64(0)
		if e.call != nil {
			thread = int64(e.call.Thread)
		}
		return []int64{e.at, e.start, thread}
	}
	for member := range s {
		candidate := ending{member, min(member.overBy, until)}
		if !member.timed && member.overBy > now && (last.step == nil || slices.Compare(rank(candidate), rank(last)) > 0) {
			last = candidate
		}
	}
	return last
}

// markOver notes that a call, if any, showed all of a set to be over by a time.
func markOver(s set, time int64, by *event.Call) {
	for member := range s {
		if member.timed || member.overBy <= time {
			continue
		}
		raced := by != nil && slices.ContainsFunc(member.stream.untimed, func(other *step) bool {
			return other.position <= member.position && other.call.End > by.Start && other.call.Thread != by.Thread
		})
		if !raced {
			member.overBy = time
		}
	}
}
