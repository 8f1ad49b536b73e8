package collect

import (
	"sync/atomic"

	"gpublame/attribution/event"
	"gpublame/internal/capture/shared"
)

// followHandovers covers the times at which CUPTI began to serve us, and at which the
// program's own profiler took it. Only the latest of each is known, so launches in a
// turn that passed unseen count as lost.
func (p *process) followHandovers(timing uint32) {
	began, yielded := atomic.LoadInt64(&p.memory.Status.Timing_start), atomic.LoadInt64(&p.memory.Status.Yielded_at)
	change := func(coverage event.Coverage, time int64) {
		if time > p.lastHandover {
			p.lastHandover = time
			p.cover(coverage, time)
		}
	}
	if yielded < began {
		change(event.NoTiming, yielded)
	}
	if timing == shared.TimingOn || yielded > began {
		change(event.FullTiming, began)
	}
	change(event.NoTiming, yielded)
}
