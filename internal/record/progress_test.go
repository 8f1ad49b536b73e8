package record

import (
	"testing"
	"time"

	"gpublame/attribution/event"
)

func TestHowLongARunHadStoodStill(t *testing.T) {
	const s = int64(time.Second)
	poll := func(at int64, status event.Status) event.Call {
		return event.Call{Start: at, End: at, Op: event.OpStreamPoll, Status: status}
	}
	closing := event.WindowChange{Time: 2 * s, Delta: -1}
	// Each run launches at 1 s.
	for name, c := range map[string]struct {
		then                    event.Batch
		toldAt, awaitedAt, want int64
	}{
		"told to end":               {toldAt: 9 * s, want: 8 * s},
		"ends by itself":            {},
		"its kernel ran long":       {then: event.Batch{Work: []event.Work{{Start: s, End: 9 * s}}}, toldAt: 9 * s},
		"a watchdog polls":          {then: event.Batch{Calls: []event.Call{poll(9*s, event.Succeeded)}}, toldAt: 9 * s, want: 8 * s},
		"gives up polling":          {then: event.Batch{Calls: []event.Call{poll(5*s, event.NotReady)}}, want: 4 * s},
		"its poll is answered":      {then: event.Batch{Calls: []event.Call{poll(5*s, event.NotReady), poll(6*s, event.Succeeded)}}},
		"awaits a request":          {toldAt: 9 * s, awaitedAt: 9 * s},
		"and its GPU too":           {then: event.Batch{Calls: []event.Call{poll(9*s, event.NotReady)}}, toldAt: 9 * s, awaitedAt: 9 * s, want: 8 * s},
		"a timer closed its window": {then: event.Batch{Window: []event.WindowChange{{Time: 5 * s, Delta: -1 << 32}}}, toldAt: 9 * s, want: 4 * s},
		"it has left its range":     {then: event.Batch{Window: []event.WindowChange{closing}}, toldAt: 9 * s},
		"and entered it once more":  {then: event.Batch{Window: []event.WindowChange{closing, {Time: 6 * s, Delta: 1}}}, toldAt: 9 * s, want: 3 * s},
	} {
		var p progress
		p.add(&event.Batch{Calls: []event.Call{{Start: s, End: s, Op: event.OpKernel}}})
		p.add(&c.then)
		if got, _ := p.stall(c.toldAt, func() int64 { return c.awaitedAt }); int64(got.Length) != c.want {
			t.Errorf("%s: got %v, want %v", name, got.Length, time.Duration(c.want))
		}
	}
}
