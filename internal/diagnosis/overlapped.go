package diagnosis

import (
	"time"

	"gpublame/attribution/event"
)

// Host code can save more than the idle time in which it was seen. Some of it runs beside the last work of the
// step before, and once it is gone, that work fills the gaps between the launches that follow. A sync in each
// step may prevent that.

// addOverlapped gives that time to the largest cause only, since those gaps can be filled only once.
func (a *analysis) addOverlapped() {
	var largest *idleGroup
	for _, group := range a.idle.groups.values {
		if group.stacks != nil && (largest == nil || group.idle > largest.idle) {
			largest = group
		}
	}
	if largest == nil || a.launchersSyncs()*rareSteps >= min(a.steps()*int64(a.lanes), largest.gaps) {
		return
	}
	between := a.idle.groups.find(idleKey{pattern: patternLaunches}).idle - graphNodeGap*time.Duration(a.launches.count)
	room := min(a.gpus.mean(between), a.gpus.busy)
	var onHost, idle time.Duration
	a.eachValue(func(s *sample) {
		if largest.stacks[s.Stack] && s.State != event.NoState && a.launches.threads[s.thread] {
			onHost, idle = onHost+s.hostTime, idle+s.idle
		}
	})
	largest.overlapped = max(0, min(a.runTime(onHost)-a.gpus.mean(idle), room))
}

// launchersSyncs is those of the loop, on the threads that launch work.
func (a *analysis) launchersSyncs() (syncs int64) {
	for _, call := range a.waits.calls.values {
		if call.feedsGPU {
			syncs += call.loopSyncs
		}
	}
	return syncs
}
