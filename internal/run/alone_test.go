package run

import (
	"slices"
	"testing"
	"time"

	"gpublame/attribution"
	"gpublame/attribution/event"
)

func TestTheRecordersCostComesOutOfShortGapsAndThenOutOfWork(t *testing.T) {
	for _, c := range []struct {
		slowed, busy time.Duration
		idle         []int64
	}{
		{0, 4000, []int64{2000, 1000, 100}},
		{1101, 4000, []int64{1000, 999, 0}},
		{3500, 3600, []int64{0, 0, 0}},
	} {
		recorded := &Run{Totals: Totals{Devices: []DeviceTime{
			{Timed: true, Busy: 4000, Idle: 3100, RepeatingBusy: 4000, RepeatingIdle: 3100, Slowed: c.slowed, RepeatingSlowed: c.slowed},
		}}}
		for _, values := range []attribution.Values{{GPUIdle: 2000, Gaps: 1000}, {GPUIdle: 1000, Gaps: 1}, {GPUIdle: 100, Gaps: 500}} {
			recorded.Rows = append(recorded.Rows, Row{Key{Key: attribution.Key{Device: 1}}, values})
		}
		alone := recorded.Alone()
		var idle []int64
		for _, row := range alone.Rows {
			idle = append(idle, row.GPUIdle)
		}
		if d := alone.Devices[0]; !slices.Equal(idle, c.idle) || d.RepeatingBusy != c.busy || d.RepeatingBusy+d.RepeatingIdle != 7100-c.slowed {
			t.Errorf("less %d, the rows idle for %v and the device is %+v; want %v, and %d busy", c.slowed, idle, d, c.idle, c.busy)
		}
		if recorded.Rows[0].GPUIdle != 2000 || recorded.Devices[0].Idle != 3100 {
			t.Error("the recorded run has changed")
		}
	}
}

func TestTheRecordersCostComesOutOfSamplesInCalls(t *testing.T) {
	recorded := &Run{Totals: Totals{Devices: []DeviceTime{
		{Timed: true, Busy: 4000, Idle: 3000, RepeatingBusy: 4000, RepeatingIdle: 3000, Slowed: 300, RepeatingSlowed: 300},
	}}}
	for i, line := range []event.Line{{Function: "cudaLaunchKernel"}, {Function: "parse", File: "app.cu", Line: 3}} {
		recorded.Catalog.Locations = append(recorded.Catalog.Locations, event.Location{Lines: []event.Line{line}})
		recorded.Catalog.Stacks = append(recorded.Catalog.Stacks, event.Stack{Locations: []event.LocationID{event.LocationID(i + 1)}})
		recorded.Rows = append(recorded.Rows, Row{Key{Key: attribution.Key{Stack: event.StackID(i + 1), State: event.Running}}, attribution.Values{HostTime: 1200}})
	}
	if rows := recorded.Alone().Rows; rows[0].HostTime != 900 || rows[1].HostTime != 1200 {
		t.Errorf("the launch takes %d and the other code %d, want 900 and 1200", rows[0].HostTime, rows[1].HostTime)
	}
}
