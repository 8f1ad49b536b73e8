package estimate

import (
	"math"

	"gpublame/attribution/event"
)

// Measured on an H100.
const (
	// From the return of a launch on an idle stream to the start of its work.
	launchLatency = 2200
	submitTime    = 3000
	// Queued work starts this long after the work before it.
	backToBack = 1100
	// From an event to queued work behind it, and from the end of work to an event behind that.
	afterEvent, beforeEvent = 900, 1550
	copyLatency             = 3000
	shortestWork            = 800
	// A prediction that is off by less says nothing of lengths.
	tolerance = 8 * microsecond
)

const (
	// A delay shows an overrun of up to so many times its length, and a long one shows any.
	coincidence, slowestIdleCall = 20, millisecond
	// Work whose length varies by one part in this many takes a double share of a miss.
	spreadWeight = 50

	forever = math.MaxInt64 / 2
)

// node is a call's work, or with no length a moment at which other work is over.
type node struct {
	after              []*node // what it waits for; nil once it is settled
	launched, returned int64
	ready              int64 // the earliest start that its launch allows
	length             int64
	like               *class
	start, end         int64
	limit              int64 // for its end, while it is being settled
	pendingAt          int64 // when a poll last found it unfinished

	work   event.Work
	thread event.ThreadID
	stream *stream

	settled, visited bool
	isMeasured       bool
	isRoutine        bool // its call neither loads code nor waits for the work
	isPinnedAtStart  bool
	isUnknown        bool // nothing like it has been measured, so it takes what time is unexplained
	isOpaque         bool // it holds its stream up, but is no GPU work
}

// pin says that some work was over by a time, and perhaps that it was not over before another.
type pin struct {
	time, notBefore int64
	askedAt         int64 // when the call or the event began whose delay shows notBefore
}

// isLaterThan says whether work that was predicted to end at a time really went on. Work seldom overruns
// by much and then ends just after it is asked for, so a short delay there is that of a slow call.
func (at pin) isLaterThan(end int64) bool {
	overrun := at.notBefore - end
	return overrun > tolerance && at.notBefore-at.askedAt >= min(overrun/coincidence, slowestIdleCall)
}

func (n *node) lastBefore() (last *node) {
	for _, other := range n.after {
		if last == nil || other.end > last.end {
			last = other
		}
	}
	return last
}

func (n *node) waitsOnlyForSettled() bool {
	for _, other := range n.after {
		if !other.settled {
			return false
		}
	}
	return true
}

func (n *node) gap() int64 { return min(n.length, backToBack) }

func (n *node) predict() {
	n.start = n.ready
	if len(n.after) > 0 {
		n.start = max(n.ready, n.lastBefore().end+n.gap())
	}
	n.end = n.start + n.length
}

// settle fixes the times of a node and of all that it waits for.
func (p *process) settle(last *node, at pin) {
	if last.settled {
		return
	}
	open := p.openBefore(last)
	for _, n := range open {
		n.predict()
	}
	if miss := last.end - at.time; miss > tolerance || at.isLaterThan(last.end) {
		if miss < 0 {
			miss = last.end - at.notBefore
		}
		stretch(last, -miss)
		for _, n := range open {
			n.predict()
		}
	}
	last.limit = at.time
	for i := len(open) - 1; i >= 0; i-- {
		open[i].keepLimit()
	}
	for _, n := range open {
		if before := n.lastBefore(); before != nil && n.length > 0 {
			n.start = max(n.start, min(before.end, n.end-1))
		}
		isOverdue := p.isStuck || n.pendingAt > n.end+longestOpen/2
		n.settled, n.after, n.isUnknown = true, nil, (n.isUnknown || isOverdue) && at.time == forever
	}
	clear(open)
}

// openBefore lists the node and the unsettled ones that it waits for, each after those that it waits for.
func (p *process) openBefore(last *node) []*node {
	open, path := p.scratch[:0], []*node{last}
	for len(path) > 0 {
		n, deeper := path[len(path)-1], false
		n.visited, n.limit = true, forever
		for _, other := range n.after {
			if deeper = !other.settled && !other.visited; deeper {
				path = append(path, other)
				break
			}
		}
		if !deeper {
			open, path = append(open, n), path[:len(path)-1]
		}
	}
	p.scratch = open
	return open
}

// keepLimit moves the node back if it ends too late, and passes the limit on to what it waits for.
func (n *node) keepLimit() {
	if n.end > n.limit {
		n.end = max(n.limit, n.launched+min(n.length, 1))
		n.start = max(n.end-n.length, n.launched)
	}
	for _, other := range n.after {
		other.limit = min(other.limit, n.start)
	}
}

// stretch makes the unbroken run of work that ends in a node longer, or shorter. What came before a gap is
// left alone: it was over in time, and its length shows in no pin.
func stretch(last *node, by int64) {
	var run, doubtful []*node
	for n := last; n != nil && !n.settled; {
		if n.length > 0 {
			run = append(run, n)
		}
		if n.isUnknown || n.isOpaque {
			doubtful = append(doubtful, n)
		}
		before := n.lastBefore()
		if before != nil && before.end+n.gap()+tolerance < n.ready && (by < 0 || !before.isUnknown && !before.isOpaque) {
			break
		}
		n = before
	}
	if by > 0 && len(doubtful) > 0 {
		run = doubtful
	}
	var total float64
	for _, n := range run {
		total += n.weight()
	}
	for _, n := range run {
		n.length, n.isUnknown = max(n.length+int64(float64(by)*n.weight()/total), min(n.length, shortestWork)), false
	}
}

// weight is for sharing out a miss, most of which is due to work that is seen to vary.
func (n *node) weight() float64 { return float64(n.length) + spreadWeight*float64(n.like.spread) }
