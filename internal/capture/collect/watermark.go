package collect

import "slices"

const (
	// A thread can be preempted between reading the clock and publishing its call.
	watermarkMargin = 20_000_000
	// Attribution holds every event after the watermark. Past this many it is
	// moved on regardless, so that a kernel or a call that never ends costs
	// precision, not memory.
	maxHeldEvents = 1_500_000
)

// watermarkClock decides how far the watermark may lag.
type watermarkClock struct {
	issued int64
	passes []passSize // since issued
	held   int
}

type passSize struct {
	time   int64
	events int
}

// advance notes a pass, and returns the watermark: the natural one, or a later
// one that was forced.
func (c *watermarkClock) advance(now, natural int64, events int) (watermark int64, forced bool) {
	if events > 0 {
		c.passes, c.held = append(c.passes, passSize{now, events}), c.held+events
	}
	watermark = natural
	n := 0
	for ; n < len(c.passes) && (c.passes[n].time <= natural || c.held > maxHeldEvents); n++ {
		c.held -= c.passes[n].events
		watermark = max(watermark, c.passes[n].time-watermarkMargin)
	}
	c.passes = slices.Delete(c.passes, 0, n)
	return watermark, watermark > natural
}

func (c *watermarkClock) issue(watermark int64) { c.issued = max(c.issued, watermark) }
