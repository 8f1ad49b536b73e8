package report

import (
	"fmt"
	"slices"

	"gpublame/pprofout"
)

// mostDevices is how many devices are shown one by one; more are summed.
const mostDevices = 2

// overview says how the run, the devices and the host spent their time.
func overview(totals *pprofout.Totals, found findings, width int) []string {
	title := fmt.Sprintf("%s ran for %s", clip(totals.Program, width/3), duration(totals.Wall))
	if totals.Simulated {
		title += " on the simulated driver"
	}
	if totals.Cost > 0 {
		title += "; recording cost about " + duration(totals.Cost)
	}
	lines := sentence(title+".", width)
	if !totals.UsedCUDA {
		return append(lines, "No CUDA call was seen.")
	}
	lines = append(lines, deviceLines(totals, width)...)
	return append(lines, sentence(fmt.Sprintf("Host threads waited %s in all, at %s.",
		duration(found.waited), count(found.syncs, "sync")), width)...)
}

func deviceLines(totals *pprofout.Totals, width int) []string {
	devices := slices.DeleteFunc(slices.Clone(totals.Devices), func(d pprofout.DeviceTime) bool { return !d.Timed })
	switch {
	case !totals.Timed:
		return sentence("GPU times are missing, so busy and idle time are not known.", width)
	case len(devices) == 0:
		return []string{"No GPU work was seen."}
	case len(devices) > mostDevices:
		devices = []pprofout.DeviceTime{sumOf(devices)}
	}
	var lines []string
	for _, d := range devices {
		span := d.Busy + d.Idle + d.Unknown
		times := fmt.Sprintf(": busy %s (%s), idle %s (%s)", duration(d.Busy), percent(d.Busy, span), duration(d.Idle), percent(d.Idle, span))
		if d.Unknown > 0 {
			times += ", unknown " + duration(d.Unknown)
		}
		name := clip(d.Label+" "+d.Name, max(width-columns(times), len("cuda:0 ...")))
		outside := fmt.Sprintf("  plus %s before the first GPU work and %s after the last", duration(d.Before), duration(d.After))
		lines = slices.Concat(lines, sentence(name+times, width), sentence(outside, width))
	}
	return lines
}

// sumOf treats devices as one, whose first and last work is that of any.
func sumOf(devices []pprofout.DeviceTime) pprofout.DeviceTime {
	sum := devices[0]
	sum.Label, sum.Name = count(int64(len(devices)), "GPU"), "in all"
	for _, d := range devices[1:] {
		sum.Busy += d.Busy
		sum.Idle += d.Idle
		sum.Unknown += d.Unknown
		sum.Before = min(sum.Before, d.Before)
		sum.After = min(sum.After, d.After)
	}
	return sum
}

func sentence(text string, width int) []string { return wrap(text, width, "  ", 2) }
