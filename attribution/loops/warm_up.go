package loops

import (
	"slices"

	"gpublame/attribution/event"
)

// WarmUp is the first steps of a loop that are left out of its times.
type WarmUp struct {
	Spans Spans
	Work  map[event.StackID]int64 // the GPU time that each stack launched in them
	Share float64                 // how many they are for each later step
}

// warmUp returns how many of a lane's first turns are warm-up.
func (l *lane) warmUp(isWhole bool) int64 {
	var times []int64
	for _, early := range l.early {
		times = append(times, early.all.of(isWhole))
	}
	median := slices.Sorted(slices.Values(times))[(len(times)-1)/2]
	longest := median + median/2 + shortestStall
	// Where long steps and short ones take turns, a long first one is nothing special.
	if len(times) == earlyTurns {
		later := slices.Sorted(slices.Values(times[mostWarmUp:]))
		longest = max(longest, later[len(later)*2/3]*5/4)
	}
	var count int64
	for i := int64(0); i < min(mostWarmUp, (l.begun-l.hidden+1)/3) && (i < warmUpSteps || i == count); i++ {
		// After a usual first step, a slow one that leads to nothing new is a stall.
		isNew := count > 0 || i == 0 || slices.ContainsFunc(l.early[i:min(i+2, int64(len(times)))], func(e earlyTurn) bool { return e.isNovel })
		if isNew && times[i] > longest {
			count = i + 1
		}
	}
	return count
}

// warmUpSpan is by the host's clock.
func (l *lane) warmUpSpan(steps int64) Span {
	return Span{l.early[0].began.host, l.early[steps].began.host}
}

// weighWarmUp notes its GPU work while the history still has that.
func (t *Tracker) weighWarmUp(n *nest) {
	for _, l := range n.lanes {
		steps := l.warmUp(n.isWhole)
		if steps == l.weighed {
			continue
		}
		l.weighed, l.warmUpWork = steps, map[event.StackID]int64{}
		for _, work := range within(t.history.work, l.warmUpSpan(steps)) {
			if work.by == uint32(l.process) {
				l.warmUpWork[work.on.stack] += work.length
			}
		}
	}
}

// warmUpSince is empty unless all of the warm-up, and some later steps, came since a time.
func (n *candidate) warmUpSince(since int64) WarmUp {
	if n.result.WarmUp == 0 || n.result.Timed() <= 0 {
		return WarmUp{}
	}
	w := WarmUp{Work: map[event.StackID]int64{}, Share: float64(n.result.WarmUp) / float64(n.result.Timed())}
	for _, l := range n.lanes {
		if span := l.warmUpSpan(l.weighed); l.weighed > 0 && span.Start >= since {
			w.Spans = append(w.Spans, span)
			for stack, time := range l.warmUpWork {
				w.Work[stack] += time
			}
		}
	}
	w.Spans = union(w.Spans)
	return w
}
