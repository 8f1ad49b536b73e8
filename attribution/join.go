package attribution

import (
	"cmp"
	"slices"
)

// This file joins each call to CUPTI's notes and work, and hands the calls of
// all threads on in the order that they started.

// thread is what is held for one thread.
type thread struct {
	Thread
	process   *process
	exit      int64
	firstCall int64

	calls    []Call
	notes    []Note
	nextNote int

	ownStreams map[*context]*stream // the per-thread default streams
	lastCopy   hostCopy
	polls      []*poll

	waitedUntil int64
	waited      []waitSpan // recent, in order
	samples     []Sample   // recent ones outside waits, in order
	pools       []*pool
}

// facts is what CUPTI says of a call.
type facts struct {
	work                  *work // a list, through sibling
	queueFull, moduleLoad bool
}

type dueCall struct {
	start int64
	call  *Call
}

func (e *Engine) receive(record *Work) {
	p := e.process(record.Process)
	w := &work{
		start: record.Start, end: record.End, bytes: record.Bytes,
		correlation: record.Correlation, node: record.Node, device: record.Device,
		leaf:    Leaf{Kind: GPUWork, Work: record.Kind, Kernel: record.Kernel},
		timed:   record.End != 0,
		process: p,
	}
	if !w.timed {
		// Its call started before this, so it is an orphan if still unclaimed then.
		w.start = e.latestCall + second
	}
	e.counts.Timed = true
	p.arrived = append(p.arrived, w)
	p.unclaimed.add(w)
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

	due := e.due[:0]
	counts := make([]int, len(e.threads))
	for i, t := range e.threads {
		for n := t.covered(e.watermark); counts[i] < n && t.calls[counts[i]].Start < e.horizon; counts[i]++ {
			due = append(due, dueCall{t.calls[counts[i]].Start, &t.calls[counts[i]]})
		}
		sortUnlessSorted(t.notes, func(a, b Note) int { return cmp.Compare(a.Time, b.Time) })
	}
	sortUnlessSorted(due, func(a, b dueCall) int {
		if a.start != b.start {
			return cmp.Compare(a.start, b.start)
		}
		return cmp.Or(cmp.Compare(a.call.Thread, b.call.Thread), cmp.Compare(a.call.End, b.call.End))
	})
	for _, next := range due {
		t := e.byID[next.call.Thread-1]
		e.apply(t, next.call, t.factsOf(next.call))
	}
	clear(due)
	e.due = due

	for i, t := range e.threads {
		for t.nextNote < len(t.notes) && t.notes[t.nextNote].Time < e.horizon {
			t.nextNote++
		}
		t.calls, t.notes, t.nextNote = dropFirst(t.calls, counts[i]), dropFirst(t.notes, t.nextNote), 0
	}
}

// covered counts the thread's calls that ended before the watermark.
func (t *thread) covered(watermark int64) int {
	n, _ := slices.BinarySearchFunc(t.calls, watermark, func(c Call, time int64) int { return cmp.Compare(c.End, time) })
	return n
}

func (t *thread) factsOf(call *Call) facts {
	var found facts
	for ; t.nextNote < len(t.notes) && t.notes[t.nextNote].Time <= call.End; t.nextNote++ {
		switch note := &t.notes[t.nextNote]; {
		case note.Time < call.Start:
		case note.Kind == NoteQueueFull:
			found.queueFull = true
		case note.Kind == NoteModuleLoad:
			found.moduleLoad = true
		case call.Op.makesWork():
			found.work = t.process.unclaimed.take(note.Correlation, found.work)
		}
	}
	return found
}

func (o Op) makesWork() bool {
	return o == OpKernel || o == OpGraphLaunch || o == OpCopy || o == OpCopyAsync || o == OpMemset
}

// adoptOrphans counts the work that no call claimed, and drops ended processes.
func (e *Engine) adoptOrphans() {
	for id, p := range e.processes {
		p.arrived = slices.DeleteFunc(p.arrived, func(w *work) bool {
			if !w.claimed && w.start < e.horizon {
				for orphan := p.unclaimed.take(w.correlation, nil); orphan != nil; orphan = orphan.unlist() {
					orphan.outside = !e.window.holds(orphan.start)
					orphan.submitted, orphan.handedOver = orphan.start, orphan.start
					e.book(orphan, Key{})
				}
			}
			return w.claimed
		})
		if last := len(p.changes) - 1; last >= 0 && p.changes[last].Coverage == Ended && p.changes[last].Time < e.horizon {
			for _, c := range p.contexts {
				c.endDoubts(p.changes[last].Time)
			}
			if len(p.arrived) == 0 {
				delete(e.processes, id)
			}
		}
	}
}

// correlations finds work by correlation id. The ids are nearly consecutive, so
// their low bits make a perfect hash that also keeps neighbours together.
type correlations struct {
	buckets []*work // lists, through sibling
	count   int
}

func (c *correlations) bucket(correlation uint32) **work {
	return &c.buckets[int(correlation)&(len(c.buckets)-1)]
}

func (c *correlations) add(w *work) {
	if c.count >= len(c.buckets) {
		old := c.buckets
		c.buckets, c.count = make([]*work, max(64, 4*len(old))), 0
		for _, moved := range old {
			for moved != nil {
				next := moved.sibling
				c.add(moved)
				moved = next
			}
		}
	}
	bucket := c.bucket(w.correlation)
	w.sibling, *bucket = *bucket, w
	c.count++
}

// take moves all work with this id to the front of a list.
func (c *correlations) take(correlation uint32, list *work) *work {
	if c.count == 0 {
		return list
	}
	for link := c.bucket(correlation); *link != nil; {
		w := *link
		if w.correlation != correlation {
			link = &w.sibling
			continue
		}
		*link, w.sibling, list = w.sibling, list, w
		w.claimed = true
		c.count--
	}
	return list
}

func sortUnlessSorted[T any](items []T, compare func(a, b T) int) {
	if !slices.IsSortedFunc(items, compare) {
		slices.SortFunc(items, compare)
	}
}
