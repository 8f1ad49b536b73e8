package attribution

import (
	"slices"
	"strings"

	"gpublame/attribution/event"
)

// This file tells a thread that sleeps between its queries, and so waits, from one that works between them.

// pastime is how long a thread was sampled asleep, and doing anything else.
type pastime struct{ asleep, busy int64 }

// sleeps is what is known of all threads.
type sleeps struct {
	catalog *event.Catalog
	isSleep map[event.StackID]bool
	// A short pause often has no sample, so it is judged by the recent ones at its query's site.
	afterQuery map[event.StackID]pastime
}

func (m *streamModel) addPastime(t *thread, sample *event.Sample) {
	switch weight := min(max(sample.Weight, 0), sleepingPollGap); {
	case sample.State == event.Runnable || sample.OnGIL:
	case sample.State == event.Blocked && !sample.OnPeer && m.isSleep(sample.Stack):
		t.pastime.asleep += weight - min(max(sample.Ran, 0), weight)
	default:
		t.pastime.busy += weight
	}
}

// isSleep goes by the name, since a sample does not tell a sleep from the reading of a file.
// Before 3.11, Python sleeps in select.
func (m *streamModel) isSleep(stack event.StackID) bool {
	is, isKnown := m.sleeps.isSleep[stack]
	if catalog := m.sleeps.catalog; !isKnown {
		frames := event.Entry(catalog.Stacks, stack).Locations
		is = slices.ContainsFunc(frames[:min(len(frames), sleepFrames)], func(frame event.LocationID) bool {
			return slices.ContainsFunc(catalog.Locations[frame-1].Lines, func(line event.Line) bool {
				return strings.HasSuffix(line.Function, "sleep") || strings.HasSuffix(line.Function, "select")
			})
		})
		m.sleeps.isSleep[stack] = is
	}
	return is
}

// onlySlept judges the pause since a poll's latest answer. The queries themselves get a sample now and then.
func (m *streamModel) onlySlept(p *poll) bool {
	if p.piece.thread.outside.kernelsAt == 0 {
		return false // a monitor
	}
	now, usual := p.piece.thread.pastime, m.sleeps.afterQuery[p.key.stack]
	asleep, busy := now.asleep-p.pastime.asleep, now.busy-p.pastime.busy
	usual = pastime{usual.asleep - usual.asleep/pausesRemembered + asleep, usual.busy - usual.busy/pausesRemembered + busy}
	m.sleeps.afterQuery[p.key.stack] = usual
	return usual.asleep > sleepsPerWork*usual.busy && busy <= m.samples.reach()
}
