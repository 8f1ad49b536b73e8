package run

import (
	"cmp"
	"slices"
	"time"

	"gpublame/attribution"
	"gpublame/attribution/event"
)

// Slowed is about how much longer the recorder made the run take, as far as that is known from its GPU work.
func (r *Run) Slowed() (most time.Duration) {
	for _, d := range r.Devices {
		most = max(most, d.Slowed)
	}
	return most / r.sharers()
}

// sharers is how many processes a GPU has. Each was slowed on its own, side by side.
func (r *Run) sharers() time.Duration {
	devices := 0
	for _, d := range r.Devices {
		if d.Slowed > 0 {
			devices++
		}
	}
	return time.Duration(max(r.Lanes()/max(devices, 1), 1))
}

// Alone returns the run with the recorder's cost taken out of its GPUs' time and its loops' host samples. Gains are without it
// already, and waits stay as they were measured. Of each device's Slowed, only what was taken out is left.
func (r *Run) Alone() *Run {
	if !slices.ContainsFunc(r.Devices, func(d DeviceTime) bool { return d.Slowed > 0 }) {
		return r
	}
	alone, sharers := *r, r.sharers()
	alone.Devices, alone.Rows = slices.Clone(r.Devices), slices.Clone(r.Rows)
	idleRows := make([][2][]*Row, len(r.Devices)+1) // by device: those that repeat, and one-off ones
	for i := range alone.Rows {
		if row := &alone.Rows[i]; row.GPUIdle > 0 && row.Phase != attribution.AwaitingRequest {
			rows := &idleRows[row.Device][min(row.Phase, attribution.OneOff)]
			*rows = append(*rows, row)
		}
	}
	var inLoops time.Duration
	for i := range alone.Devices {
		d, rows := &alone.Devices[i], idleRows[i+1]
		if rows[0] == nil && rows[1] == nil {
			rows = idleRows[0] // a pooled merge has no devices in its rows
		}
		repeating := max(0, min(d.RepeatingSlowed, d.Slowed)) / sharers
		rest := max(0, d.Slowed/sharers-repeating)
		// What a busy GPU lost is in its work.
		idle := min(repeating, d.RepeatingIdle)
		busy, restIdle := min(repeating-idle, d.RepeatingBusy/2), min(rest, d.Idle-d.RepeatingIdle)
		if d.RepeatingBusy == 0 {
			busy = min(rest-restIdle, d.Busy/2)
		}
		shortenGaps(rows[0], int64(idle))
		shortenGaps(rows[1], int64(restIdle))
		d.Idle, d.Busy, d.Slowed = d.Idle-idle-restIdle, d.Busy-busy, idle+busy+restIdle
		if d.RepeatingBusy > 0 {
			d.RepeatingIdle, d.RepeatingBusy, d.RepeatingSlowed = d.RepeatingIdle-idle, d.RepeatingBusy-busy, idle+busy
			inLoops += idle * sharers
		}
	}
	alone.shortenCalls(int64(inLoops))
	return &alone
}

// shortenCalls takes some time out of the loops' samples in CUDA calls, which is where the recorder runs.
func (r *Run) shortenCalls(time int64) {
	var rows []*Row
	var sampled int64
	for i := range r.Rows {
		row := &r.Rows[i]
		if row.HostTime == 0 || row.State != event.Running || row.Phase != attribution.Repeating {
			continue
		}
		if call, _ := r.Catalog.Split(row.Stack); call != "" {
			rows, sampled = append(rows, row), sampled+row.HostTime
		}
	}
	for _, row := range rows {
		row.HostTime -= int64(float64(row.HostTime) * min(1, float64(time)/float64(sampled)))
	}
}

// shortenGaps takes some time out of rows. The recorder costs about the same before each launch, so all gaps
// lose alike until they are closed. A row with less than a whole gap counts as a small part of one.
func shortenGaps(rows []*Row, time int64) {
	gaps := func(r *Row) float64 { return max(float64(r.Gaps), 0.1) }
	slices.SortStableFunc(rows, func(a, b *Row) int {
		return cmp.Compare(float64(a.GPUIdle)/gaps(a), float64(b.GPUIdle)/gaps(b))
	})
	var left float64
	for _, r := range rows {
		left += gaps(r)
	}
	for _, r := range rows {
		share := min(r.GPUIdle, time, int64(float64(time)*gaps(r)/left+0.5))
		r.GPUIdle, time, left = r.GPUIdle-share, time-share, left-gaps(r)
	}
}
