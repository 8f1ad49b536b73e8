// Package madeup builds profiles with known answers, for tests of what reads them.
package madeup

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/google/pprof/profile"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/run"
	"gpublame/pprofout"
)

// Ms is a millisecond.
const Ms = 1_000_000

// Run is a run whose first GPU work starts at 400 ms, and whose last ends 100 ms
// before it does. Its devices' totals follow from its rows.
type Run struct {
	event.Run
	Catalog event.Catalog
	Blame   attribution.Blame
	// The labels of the rows that are added next.
	Phase  attribution.Phase
	Group  event.GroupID
	Device event.DeviceID

	kernels map[string]event.KernelID
}

// New returns a run that used CUDA. With no devices it has no GPU times.
func New(devices int) *Run {
	r := &Run{Run: event.Run{Program: "train", UsedCUDA: true}, Device: event.DeviceID(min(devices, 1)), kernels: map[string]event.KernelID{}}
	r.Blame.Timed = devices > 0
	for i := range devices {
		r.Catalog.Devices = append(r.Catalog.Devices, event.Device{Label: fmt.Sprint("cuda:", i), Name: "Big GPU"})
	}
	r.Thread(event.Group{Process: "train", Thread: "main"})
	return r
}

// Thread makes the rows that follow belong to a new thread.
func (r *Run) Thread(group event.Group) {
	r.Catalog.Groups = append(r.Catalog.Groups, group)
	r.Group = event.GroupID(len(r.Catalog.Groups))
}

// Stack takes frames from the root, each "function|module|file|line" or a prefix of that.
func (r *Run) Stack(frames ...string) event.StackID {
	var ids []event.LocationID
	for _, frame := range slices.Backward(frames) {
		field := strings.Split(frame+"|||", "|")
		line, _ := strconv.ParseInt(field[3], 10, 64)
		location := event.Location{Lines: []event.Line{{Function: field[0], File: field[2], Line: line}}}
		if field[1] != "" {
			r.Catalog.Modules = append(r.Catalog.Modules, event.Module{Path: "/opt/" + field[1]})
			location.Module = event.ModuleID(len(r.Catalog.Modules))
		}
		r.Catalog.Locations = append(r.Catalog.Locations, location)
		ids = append(ids, event.LocationID(len(r.Catalog.Locations)))
	}
	r.Catalog.Stacks = append(r.Catalog.Stacks, event.Stack{Locations: ids})
	return event.StackID(len(r.Catalog.Stacks))
}

// Row adds a row with the current labels.
func (r *Run) Row(key attribution.Key, values attribution.Values) {
	key.Phase, key.Group, key.Device = r.Phase, r.Group, r.Device
	r.Blame.Rows = append(r.Blame.Rows, attribution.Row{Key: key, Values: values})
}

// Launch adds count launches of a kernel, "copy HtoD" or "copy DtoH" that run for ms
// in all, and returns their key. A copy is of 64 bytes.
func (r *Run) Launch(stack event.StackID, work string, count, ms int64) attribution.Key {
	key := attribution.Key{Stack: stack, Leaf: event.Leaf{Kind: event.After}}
	if r.Blame.Timed {
		key.Leaf.Kind = event.GPUWork
	}
	values := attribution.Values{Launches: count, GPUTime: ms * Ms}
	if kind, isCopy := map[string]event.WorkKind{"copy HtoD": event.CopyHtoD, "copy DtoH": event.CopyDtoH}[work]; isCopy {
		key.Leaf.Work, values.Copied = kind, 64*count
	} else if key.Leaf.Kernel = r.kernels[work]; key.Leaf.Kernel == 0 {
		r.Catalog.Kernels = append(r.Catalog.Kernels, event.Kernel{Name: work})
		key.Leaf.Kernel = event.KernelID(len(r.Catalog.Kernels))
		r.kernels[work] = key.Leaf.Kernel
	}
	r.Row(key, values)
	return key
}

// Sync adds a sync point that is reached count times, and returns its key.
func (r *Run) Sync(stack event.StackID, reason event.Reason, count, gainMs int64) attribution.Key {
	key := attribution.Key{Stack: stack, Reason: reason}
	r.Row(key, attribution.Values{Syncs: count, Gain: gainMs * Ms})
	return key
}

// Wait adds time that a site waits for launched work.
func (r *Run) Wait(site, launch attribution.Key, ms int64) {
	site.Leaf, launch.Waiter, launch.Reason, launch.Via = launch.Leaf, site.Stack, site.Reason, site.Via
	r.Row(site, attribution.Values{Wait: ms * Ms})
	r.Row(launch, attribution.Values{WaitCause: ms * Ms})
}

// Idle adds gaps in which a thread was running.
func (r *Run) Idle(stack event.StackID, gaps, ms int64) {
	r.Row(attribution.Key{Stack: stack, State: event.Running}, attribution.Values{GPUIdle: ms * Ms, Gaps: gaps})
}

// Profile is that of the result.
func (r *Run) Profile() *profile.Profile { return pprofout.Encode(r.Result()) }

// Result builds the typed run. One with no GPU times lasts two seconds.
func (r *Run) Result() *run.Run {
	blame, facts := r.Blame, r.Run
	facts.End = 2000 * Ms
	var last int64
	for i := range r.Catalog.Devices {
		d := attribution.DeviceTotals{Device: event.DeviceID(i + 1), FirstStart: 400 * Ms}
		for _, row := range blame.Rows {
			if row.Device == d.Device {
				d.Busy, d.Idle = d.Busy+row.GPUTime, d.Idle+row.GPUIdle
				if row.Phase == attribution.Repeating {
					d.RepeatingBusy, d.RepeatingIdle = d.RepeatingBusy+row.GPUTime, d.RepeatingIdle+row.GPUIdle
				}
			}
		}
		d.LastEnd = d.FirstStart + d.Busy + d.Idle
		blame.Devices, last = append(blame.Devices, d), max(last, d.LastEnd)
		facts.End = last + 100*Ms
	}
	return run.Of(&blame, &r.Catalog, facts)
}
