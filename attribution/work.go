package attribution

import (
	"cmp"

	"gpublame/attribution/event"
	"gpublame/attribution/internal/depgraph"
)

// work is one kernel, copy or other operation that a stream ran, or one that it is known to hold.
type work struct {
	// Pointers come first, so that the garbage collector can stop early.
	origin *row // its launch, device and leaf
	thread *thread
	stream *stream
	rival  *work // what else was in its way, once looked for
	pred   link  // the dependence that ended last, if that held it up

	start, end         int64 // for untimed work, both the time of its launch
	launched, returned int64 // the call that submitted it

	id                WorkID
	done              depgraph.ID // the end of its call's work
	ordinal           uint64      // of its call, in its stream
	process           event.ProcessID
	correlation, node uint32
	unfinished        event.KernelID // of a launch that has no times, if it is known
	blocks            uint16
	timed             bool
	orphan            bool // its launch was not seen, so it has no thread
	rivalKnown        bool
	forgotten         bool // too old to keep what led up to it
}

// link is work and when it ended. For untimed work that is the latest that it
// can have, as far as the holder of the link knows.
type link struct {
	work     *work
	end      int64
	implicit bool // only the legacy stream's order makes it a dependence
}

func (w *work) describe(record *event.Work, origin *row) {
	w.start, w.end, w.origin, w.timed = record.Start, record.End, origin, true
	w.process, w.correlation, w.node, w.blocks = record.Process, record.Correlation, record.Node, record.Blocks
}

func (w *work) link() link {
	if w == nil {
		return link{}
	}
	return link{work: w, end: w.end}
}

func (l link) isTimed() bool   { return l.work != nil && l.work.timed }
func (l link) isUntimed() bool { return l.work != nil && !l.work.timed }

// timedEnd is 0 for work with no times.
func (l link) timedEnd() int64 {
	if l.isTimed() {
		return l.end
	}
	return 0
}

// endsAfter orders timed work by its end. No work comes before any.
func (l link) endsAfter(other link) bool {
	return l.work != nil && (l.end > other.end || l.end == other.end && l.work != other.work && compareWork(l.work, other.work) > 0)
}

// handedOver is when the host was done submitting the work.
func (w *work) handedOver() int64 { return min(w.returned, w.start) }

// compareWork and compareRecords give one order, whatever order the records came in.
func compareWork(a, b *work) int {
	if a.end != b.end {
		return cmp.Compare(a.end, b.end)
	}
	return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.process, b.process), cmp.Compare(a.correlation, b.correlation),
		cmp.Compare(a.node, b.node), cmp.Compare(a.origin.Leaf.Kernel, b.origin.Leaf.Kernel), cmp.Compare(a.origin.Leaf.Work, b.origin.Leaf.Work))
}

func compareRecords(a, b *event.Work) int {
	return cmp.Or(cmp.Compare(a.End, b.End), cmp.Compare(a.Start, b.Start), cmp.Compare(a.Correlation, b.Correlation),
		cmp.Compare(a.Node, b.Node), cmp.Compare(a.Kernel, b.Kernel), cmp.Compare(a.Kind, b.Kind))
}
