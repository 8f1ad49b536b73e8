package pprofout

import (
	"slices"
	"time"

	"gpublame/attribution"
	"gpublame/attribution/event"
)

// Totals is what a profile's comments say of the run as a whole.
type Totals struct {
	Program   string
	Wall      time.Duration
	UsedCUDA  bool
	Timed     bool // there are GPU times
	Light     bool // there are none by choice, and launches have no stacks
	Simulated bool
	Part      Part
	Devices   []DeviceTime

	Kernels       int64 // kernels that have a GPU record
	UnmatchedWork int64 // GPU records whose launch was not seen

	Cost    time.Duration // an estimate of what recording added to the program's threads
	Losses  []event.Loss  // all that happened, UnmatchedWork included
	Notices event.Notices
}

// DeviceTime is how a device spent the run. Busy, Idle and Unknown divide the
// time from its first work to its last; Before and After are the rest.
type DeviceTime struct {
	event.Device
	Timed               bool // it ran timed work; otherwise the times are not known
	Busy, Idle, Unknown time.Duration
	Before, After       time.Duration
	// The shares of Busy and Idle in the part of the run that repeats.
	RepeatingBusy, RepeatingIdle time.Duration
}

func newTotals(blame *attribution.Blame, catalog *event.Catalog, run event.Run, truncatedStacks int64) Totals {
	t := Totals{
		Program:       run.Program,
		Wall:          between(run.Start, run.End),
		UsedCUDA:      run.UsedCUDA,
		Timed:         run.UsedCUDA && blame.Timed,
		Light:         run.UsedCUDA && run.Light,
		Simulated:     run.Simulated,
		Devices:       deviceTimes(blame, catalog, run),
		Kernels:       blame.Kernels,
		UnmatchedWork: blame.UnmatchedWork,
		Cost:          time.Duration(run.CostNs),
		Notices:       run.Notices,
	}
	t.Losses = slices.DeleteFunc(slices.Concat(run.Losses, []event.Loss{
		{Kind: event.UnmatchedWork, Count: blame.UnmatchedWork},
		{Kind: event.UntimedLaunches, Count: blame.UntimedLaunches},
		{Kind: event.TruncatedStacks, Count: truncatedStacks},
	}), func(loss event.Loss) bool { return loss.Count == 0 })
	return t
}

func deviceTimes(blame *attribution.Blame, catalog *event.Catalog, run event.Run) []DeviceTime {
	var devices []DeviceTime
	for _, device := range catalog.Devices {
		device.Label = filterable(LabelGPU, device.Label)
		devices = append(devices, DeviceTime{Device: device})
	}
	for _, d := range blame.Devices {
		times := DeviceTime{
			Device: event.Device{Label: "unknown"},
			Timed:  true,
			Busy:   time.Duration(d.Busy), Idle: time.Duration(d.Idle), Unknown: time.Duration(d.Unknown),
			Before: between(run.Start, d.FirstStart), After: between(d.LastEnd, run.End),
			RepeatingBusy: time.Duration(d.RepeatingBusy), RepeatingIdle: time.Duration(d.RepeatingIdle),
		}
		if d.Device == 0 {
			devices = append(devices, times)
			continue
		}
		times.Device = devices[d.Device-1].Device
		devices[d.Device-1] = times
	}
	return devices
}

// between is never negative: a child's work may outlast the program.
func between(start, end int64) time.Duration { return time.Duration(max(end-start, 0)) }

// add leaves the devices and the mode to its caller.
func (t *Totals) add(more Totals) {
	t.Wall, t.Cost = t.Wall+more.Wall, t.Cost+more.Cost
	t.Kernels, t.UnmatchedWork = t.Kernels+more.Kernels, t.UnmatchedWork+more.UnmatchedWork
	for _, loss := range more.Losses {
		if i := slices.IndexFunc(t.Losses, loss.IsLike); i >= 0 {
			t.Losses[i].Count += loss.Count
		} else {
			t.Losses = append(t.Losses, loss)
		}
	}
	t.Notices.Add(more.Notices...)
}
