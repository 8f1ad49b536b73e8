package run

import (
	"maps"
	"slices"
	"time"

	"gpublame/attribution"
	"gpublame/attribution/collective"
	"gpublame/attribution/event"
	"gpublame/attribution/loops"
)

// Totals is what is known of a run as a whole. A profile holds it as JSON, so fields
// are only added, and zero must mean "as before".
type Totals struct {
	Program     string        `json:"program"`
	StartUnixNs int64         `json:"-"` // a profile has its own field for it
	Wall        time.Duration `json:"wall_ns"`
	Mode
	Settings event.Settings `json:"settings,omitempty"`
	Period   Period         `json:"period,omitzero"`
	Devices  []DeviceTime   `json:"devices,omitempty"`
	Loops    []loops.Loop   `json:"loops,omitempty"` // longest first

	SamplePeriod time.Duration `json:"sample_period_ns,omitempty"` // how often a thread was sampled

	SideBySide  int `json:"side_by_side,omitempty"` // how many processes used GPUs at a time; see Run.Lanes
	United      int `json:"united,omitempty"`       // those of them that gain together with another
	JobSize     int `json:"job_size,omitempty"`     // how many ranks the launcher started
	PooledRanks int `json:"pooled_ranks,omitempty"` // of a merge that was too large to label them

	Kernels       int64 `json:"kernels,omitempty"`        // that have a GPU record
	UnmatchedWork int64 `json:"unmatched_work,omitempty"` // GPU records whose launch was not seen

	// The blocks of the kernels that have fewer than their device has multiprocessors, by name.
	SmallGrids map[string]int `json:"small_grids,omitempty"`

	// A merge has none, and a sum of periods those of the last.
	Collectives []collective.Log `json:"collectives,omitempty"`

	Cost    time.Duration `json:"cost_ns,omitempty"` // what recording added, beside the devices' Slowed
	Losses  []event.Loss  `json:"losses,omitempty"`  // all that happened, UnmatchedWork included
	Notices event.Notices `json:"notices,omitempty"`
}

// Mode is how a run was recorded. Only runs of one mode can be merged.
type Mode struct {
	UsedCUDA  bool `json:"used_cuda,omitempty"`
	Timed     bool `json:"timed,omitempty"` // there are GPU times
	Light     bool `json:"light,omitempty"` // CUPTI was not wanted, and few launches have a stack of their own
	Simulated bool `json:"simulated,omitempty"`
}

// Words is the mode as a profile's comments give it.
func (m Mode) Words() string {
	words := "no CUDA call seen"
	switch {
	case m.Light:
		words = "light"
	case m.Timed:
		words = "GPU times recorded"
	case m.UsedCUDA:
		words = "GPU times missing"
	}
	if m.Simulated {
		words += ", simulated driver"
	}
	return words
}

// Period says where in a longer run this one begins. The zero value is a whole run.
type Period struct {
	Run  string        `json:"run"` // the same in all its periods, and in no other run
	From time.Duration `json:"from_ns"`
}

// DeviceTime is how a device spent the run. Busy, Idle and Unknown divide the
// time from its first work to its last; Before and After are the rest.
type DeviceTime struct {
	event.Device
	Timed   bool          `json:"timed,omitempty"` // it ran timed work; otherwise the times are not known
	Busy    time.Duration `json:"busy_ns,omitempty"`
	Idle    time.Duration `json:"idle_ns,omitempty"`
	Unknown time.Duration `json:"unknown_ns,omitempty"`
	// The share of Unknown in which the GPU may have run work that cannot be recorded.
	Unexplained time.Duration `json:"unexplained_ns,omitempty"`
	Before      time.Duration `json:"before_ns,omitempty"`
	After       time.Duration `json:"after_ns,omitempty"`
	// The shares of Busy and Idle in the part of the run that repeats.
	RepeatingBusy time.Duration `json:"repeating_busy_ns,omitempty"`
	RepeatingIdle time.Duration `json:"repeating_idle_ns,omitempty"`
	// How much of Busy and Idle the recorder caused, summed over processes; and in the part that repeats.
	Slowed          time.Duration `json:"slowed_ns,omitempty"`
	RepeatingSlowed time.Duration `json:"repeating_slowed_ns,omitempty"`
	// The shares of Busy and RepeatingBusy in which only collectives ran.
	Collectives          time.Duration `json:"collectives_ns,omitempty"`
	RepeatingCollectives time.Duration `json:"repeating_collectives_ns,omitempty"`
}

// Touched is how many times less busy than the busiest a device or a process is that
// does not count as in use.
const Touched = 20

func newTotals(blame *attribution.Blame, catalog *event.Catalog, facts event.Run, truncatedStacks int64) Totals {
	t := Totals{
		Program:       event.Printable(facts.Program),
		StartUnixNs:   facts.StartUnixNs,
		Wall:          between(facts.Start, facts.End),
		Mode:          Mode{facts.UsedCUDA, facts.UsedCUDA && blame.Timed, facts.UsedCUDA && facts.Light, facts.Simulated},
		Devices:       deviceTimes(blame, catalog, facts),
		SamplePeriod:  time.Duration(blame.SamplePeriod),
		United:        blame.United,
		Collectives:   namedLogs(blame.Logs, facts),
		Settings:      facts.Settings,
		JobSize:       int(facts.JobSize),
		Loops:         blame.Loops,
		Kernels:       blame.Kernels,
		UnmatchedWork: blame.UnmatchedWork,
		Cost:          time.Duration(facts.CostNs),
	}
	for _, loss := range slices.Concat(facts.Losses, []event.Loss{
		{Kind: event.UnmatchedWork, Count: blame.UnmatchedWork},
		{Kind: event.UntimedLaunches, Count: blame.UntimedLaunches},
		{Kind: event.TruncatedStacks, Count: truncatedStacks},
	}) {
		if loss.Detail = event.Printable(loss.Detail); loss.Count != 0 {
			t.Losses = append(t.Losses, loss)
		}
	}
	for _, notice := range facts.Notices {
		notice.Text = event.Printable(notice.Text)
		t.Notices.Add(notice)
	}
	return t
}

func deviceTimes(blame *attribution.Blame, catalog *event.Catalog, facts event.Run) []DeviceTime {
	var devices []DeviceTime
	for _, device := range catalog.Devices {
		device.Label, device.Name, device.UUID = labelText('g', device.Label), event.Printable(device.Name), event.Printable(device.UUID)
		devices = append(devices, DeviceTime{Device: device})
	}
	for _, d := range blame.Devices {
		times := DeviceTime{
			Device: event.Device{Label: "unknown"},
			Timed:  true,
			Busy:   time.Duration(d.Busy), Idle: time.Duration(d.Idle), Unknown: time.Duration(d.Unknown), Unexplained: time.Duration(d.Unexplained),
			Before: between(facts.Start, d.FirstStart), After: between(d.LastEnd, facts.End),
			RepeatingBusy: time.Duration(d.RepeatingBusy), RepeatingIdle: time.Duration(d.RepeatingIdle),
			Slowed: time.Duration(d.Slowed), RepeatingSlowed: time.Duration(d.RepeatingSlowed),
			Collectives: time.Duration(d.Collectives), RepeatingCollectives: time.Duration(d.RepeatingCollectives),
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

// add sums what adds up alike for runs side by side and for periods in a row.
func (t *Totals) add(more *Totals) {
	t.Wall, t.Cost, t.StartUnixNs = t.Wall+more.Wall, t.Cost+more.Cost, min(t.StartUnixNs, more.StartUnixNs)
	t.Kernels, t.UnmatchedWork = t.Kernels+more.Kernels, t.UnmatchedWork+more.UnmatchedWork
	t.Losses = event.AddLosses(t.Losses, more.Losses)
	t.Settings, t.JobSize, t.SamplePeriod = t.Settings|more.Settings, max(t.JobSize, more.JobSize), max(t.SamplePeriod, more.SamplePeriod)
	if len(more.SmallGrids) > 0 {
		grids := maps.Clone(more.SmallGrids)
		maps.Copy(grids, t.SmallGrids)
		t.SmallGrids = grids
	}
	t.addLoops(more.Loops)
	t.Notices.Add(more.Notices...)
}
