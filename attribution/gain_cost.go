package attribution

import (
	"cmp"
	"slices"

	"gpublame/attribution/event"
	"gpublame/attribution/internal/depgraph"
)

// This file tells the dependency graph what the recorder cost. The library measures its own
// time. CUPTI's is inside the driver's calls, and is a steady share of them on fast hosts and slow
// ones, with warm caches and cold. docs/reference/performance.md has the measurements.

const (
	// CUPTI takes this many hundredths of a launch, and as much again of each sync.
	cuptiShare = 26
	// It takes more of a copy, which needs commands of its own to be timed.
	cuptiShareOfCopy = 40
	// Launching a graph costs it this many hundredths of a usual launch for each node.
	cuptiShareOfNode = 30
	// It follows each node as a graph is instantiated or destroyed, in this many hundredths of the call.
	cuptiShareOfUpkeep = 33
	// Until a launch has been seen.
	usualLaunch = 4 * microsecond
	// A longer one has waited for something.
	longestLaunch = 15 * microsecond

	// The GPU takes this much longer for work that CUPTI times, or that has events around it.
	timedKernelCost, timedCopyCost, eventsCost = 200, 1300, 2400
)

// recorderCost is what a process's graph needs to know of it.
type recorderCost struct {
	isEstimated bool  // it has no CUPTI
	launch      int64 // the usual length of one
	outside     int64 // how much it slowed work outside the window, which counts nowhere
}

// cuptiCost returns how much of a call was CUPTI's. Its work has so many GPU records.
func (c *recorderCost) cuptiCost(call *event.Call, records int) int64 {
	length := call.End - call.Start
	if c.launch == 0 {
		c.launch = usualLaunch
	}
	switch {
	case call.Op == event.OpGraphLaunch:
		return min(length-min(length, c.launch), int64(records)*c.launch*cuptiShareOfNode/100)
	case call.Op == event.OpGraphCopy || call.Op == event.OpGraphDestroy:
		return length * cuptiShareOfUpkeep / 100
	case call.Op == event.OpCopy || call.Op == event.OpCopyAsync:
		return min(length, 3*c.launch/2) * cuptiShareOfCopy / 100
	case call.Op.MakesWork():
		if call.Op == event.OpKernel && records > 0 && length < longestLaunch {
			c.launch += (length - c.launch) / 16
		}
		return min(length, 3*c.launch/2) * cuptiShare / 100
	case call.Op.IsWaitOnly():
		return min(length/2, c.launch*cuptiShare/100)
	}
	return 0
}

// chargeCall moves a thread's cursor over the recorder's time since its last call, and in this one.
// The thread was outside calls for idle.
func (t *thread) chargeCall(call *event.Call, isSyncPoint bool, idle int64, records []event.Work) {
	if call.Cost == 0 {
		return // the recording does not say
	}
	c, p := t.process.gain, &t.cursor
	c.cost.isEstimated = c.cost.isEstimated || call.IsEstimated()
	// A wait's stack is taken before it, and a launch's afterwards.
	before, after := p.uncharged, int64(call.Cost)
	if isSyncPoint {
		before, after = before+after, 0
	}
	before, p.uncharged = min(before, idle)+p.unchargedInCall, after
	var inside int64
	if call.IsMeasured() {
		inside = min(eventsCost, (call.End-call.Start)/2)
	} else if !c.cost.isEstimated {
		inside = c.cost.cuptiCost(call, len(records))
	}
	// Work starts while CUPTI is still busy with its launch.
	p.unchargedInCall = 0
	if len(records) > 0 && !isSyncPoint {
		p.unchargedInCall = inside / 4
	}
	if call.Op == event.OpGraphLaunch && len(records) > 0 {
		first := slices.MinFunc(records, func(a, b event.Work) int { return cmp.Compare(a.Start, b.Start) }).Start
		p.unchargedInCall = min(inside, max(0, inside-(first-call.Start)+c.cost.launch))
	}
	p.chargedInCall = inside - p.unchargedInCall
	p.at = c.graph.Add(depgraph.Cause{From: p.at}, depgraph.Cause{From: p.at})
	c.graph.Charge(before+p.chargedInCall, depgraph.Lateness{})
}

// chargeWork follows the moment at which a call's work ends.
func (t *thread) chargeWork(call *event.Call, pieces []entry[*work], first int64, isInside bool) {
	c, last := t.process.gain, pieces[len(pieces)-1].item
	if !c.graph.IsCharged() {
		return
	}
	var cost int64
	switch kind := last.origin.Leaf.Work; {
	case call.IsMeasured():
		cost = eventsCost
	case c.cost.isEstimated:
	case call.Op == event.OpGraphLaunch:
		// Nodes that run side by side share the cost.
		cost = min(int64(len(pieces))*timedKernelCost, (last.end-first)/6)
	case kind == event.KernelWork || kind == event.MemsetWork:
		cost = timedKernelCost
	default:
		cost = timedCopyCost
	}
	sum := &last.origin.slowed
	if !isInside {
		sum = &c.cost.outside
	}
	c.graph.Charge(cost, depgraph.Lateness{Series: uint32(last.origin.Device), Sum: sum})
}
