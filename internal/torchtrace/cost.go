package torchtrace

import (
	"math"

	"gpublame/attribution/event"
)

// spanCosts is what torch.profiler adds to a thread for each span. docs/reference/performance.md has the
// measurement. Attribution allows for CUPTI's time in calls itself.
var spanCosts = [callCategory + 1]int64{pythonCategory: 1000, annotationCategory: 1500, operatorCategory: 1500}

// chargeCalls gives each call the profiler's time around it, so that attribution can take that out.
// It takes a launch's cost to follow the launch, and that of a sync to precede the sync.
func (t *trace) chargeCalls() {
	type progress struct {
		passed int   // of its spans
		last   *call // its latest launch, unless a sync has followed
	}
	threads := make([]progress, len(t.threads))
	for i := range t.calls {
		c := &t.calls[i]
		if c.count == 0 && !c.op.IsWaitOnly() || c.op == event.OpFree {
			continue
		}
		p, spans := &threads[c.thread], t.threads[c.thread].spans
		var cost int64
		for ; p.passed < len(spans) && spans[p.passed].start < c.start; p.passed++ {
			cost += spanCosts[t.frames.all[spans[p.passed].frame].kind]
		}
		// 0 would say that the cost is not known.
		if c.cost = 1; p.last == nil {
			p.last = c
		}
		p.last.cost = uint32(min(int64(p.last.cost)+cost, math.MaxInt32))
		if p.last = c; c.count == 0 {
			p.last = nil
		}
	}
}
