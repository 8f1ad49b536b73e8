// Package diagnosis says, from a typed run alone, what bounds a run and what
// is worth fixing. Analyze makes a Report, which knows nothing of how it is
// shown; its JSON form is documented in docs/reference/json.md. Names in it come from
// the profiled program, and a renderer must not trust them.
package diagnosis

import (
	"encoding/json"
	"time"

	"gpublame/attribution/event"
	"gpublame/internal/diagnosis/sites"
)

// Version is that of the JSON form. It changes when a field goes or changes its
// meaning, not when a field or a value is added.
const Version = 1

// Report is all that can be said of one run.
type Report struct {
	Version    int           `json:"version"`
	Program    string        `json:"program"`
	Wall       time.Duration `json:"wall_ns"`
	UsedCUDA   bool          `json:"used_cuda"`
	Timed      bool          `json:"gpu_timed"` // without GPU times there is no idle time, gain or verdict
	Light      bool          `json:"light"`     // CUPTI was not wanted
	Estimated  bool          `json:"estimated"` // GPU times come from a few CUDA events
	Simulated  bool          `json:"simulated"`
	Waited     time.Duration `json:"waited_ns"` // by all threads, in the whole run
	Syncs      int64         `json:"syncs"`
	Launches   int64         `json:"launches"`
	HostCopies int64         `json:"-"` // the launches that copy to or from the host

	Mishap  *Mishap   `json:"mishap,omitempty"`
	Verdict Verdict   `json:"verdict"`
	Time    Breakdown `json:"time"`
	Loops   []Loop    `json:"loops"`            // the longest first
	Phases  []Part    `json:"phases"`           // where the steps go
	Rollup  *Rollup   `json:"rollup,omitempty"` // if Options.By asks for one
	Devices []Device  `json:"devices"`
	Ranks   *Ranks    `json:"ranks,omitempty"` // with two or more

	// These are about the part that repeats, the most important first.
	Findings       []Finding  `json:"findings"`
	NotWorthFixing []Finding  `json:"not_worth_fixing"` // long waits whose whole group gains nothing
	TopLaunches    []Launch   `json:"top_launches"`
	TopHostCode    []HostCode `json:"top_host_code"` // only where there are no GPU times

	OneOffCosts []Share `json:"one_off_costs"` // what the host did in Time.OneOff

	Trust Trust  `json:"trust"`
	Next  []Step `json:"next"`

	// These are complete, for comparing and checking runs.
	WaitSites  []WaitSite  `json:"wait_sites"`  // of the whole run
	IdleCauses []IdleCause `json:"idle_causes"` // of the part that repeats
	GPUWork    []Share     `json:"gpu_work"`    // of the part that repeats
	WorkKinds  []Share     `json:"work_kinds"`  // the same, by kind

	Lanes int `json:"-"` // how many processes feed GPUs side by side

	steps        int64
	loopLaunches int64
	hostWork     tally[sites.Key] // see HostAgainst
	samplePeriod time.Duration

	// For verdicts on a changed run.
	gpus                        gpus
	launchIdle, allIdle, stalls time.Duration
	mostGain                    time.Duration // see withinLoop
}

// Bound is what limits a run's speed.
type Bound string

// The verdicts.
const (
	BoundUnknown       Bound = "unknown" // no GPU work was timed, or the times leave a doubt
	BoundByGPU         Bound = "gpu"
	BoundByCollectives Bound = "collectives"
	BoundByHost        Bound = "host"
	BoundByLaunches    Bound = "launches"
	BoundBySyncs       Bound = "syncs"
)

// Verdict is about the part of the run that repeats, or if none does, all from the
// first GPU work to the last. Times are the mean over the GPUs in use, without the recorder's cost.
type Verdict struct {
	Bound   Bound         `json:"bound"`
	Doubt   Doubt         `json:"doubt,omitempty"` // why Bound is unknown, if there are GPU times
	Repeats bool          `json:"repeats"`
	GPUs    int           `json:"gpus"`
	Busy    time.Duration `json:"busy_ns"`
	Idle    time.Duration `json:"idle_ns"`
	Gain    time.Duration `json:"gain_ns"` // of all waits together
	// Neither busy nor idle. It is 0 unless it is what takes the verdict away.
	Unexplained time.Duration `json:"unexplained_ns,omitempty"`
}

// Span is the time that the verdict is about.
func (v Verdict) Span() time.Duration { return v.Busy + v.Idle + v.Unexplained }

// MarshalJSON adds the span.
func (v Verdict) MarshalJSON() ([]byte, error) {
	type fields Verdict
	return json.Marshal(struct {
		fields
		Alone time.Duration `json:"alone_ns"`
	}{fields(v), v.Span()})
}

// Breakdown divides the wall time, as the mean GPU in use spent it. It is all zero
// without a verdict.
type Breakdown struct {
	// Verdict.Busy:
	Compute     time.Duration `json:"compute_ns"`
	Collectives time.Duration `json:"collectives_ns"` // with nothing beside them
	// Verdict.Idle:
	IdleSyncs     time.Duration `json:"idle_syncs_ns"` // what removing waits would close
	IdleLaunches  time.Duration `json:"idle_launches_ns"`
	IdleHost      time.Duration `json:"idle_host_ns"`
	IdleOtherGPUs time.Duration `json:"idle_other_gpus_ns"` // waiting for their work
	// Left out of the verdict:
	Before        time.Duration `json:"before_first_work_ns"`
	OneOff        time.Duration `json:"one_off_ns"`
	Pauses        time.Duration `json:"pauses_ns"`
	Unknown       time.Duration `json:"unknown_ns"`        // GPU records are missing
	Recorder      time.Duration `json:"recorder_ns"`       // what recording added
	Unexplained   time.Duration `json:"unexplained_ns"`    // the share of Unknown in which no record is known to be missing
	OutsideWindow time.Duration `json:"outside_window_ns"` // between the spans that were recorded
	After         time.Duration `json:"after_last_work_ns"`
}

// Device is how one GPU spent the time from its first work to its last.
type Device struct {
	Label string        `json:"label"`
	Name  string        `json:"name"`
	InUse bool          `json:"in_use"` // it did enough to count in the verdict
	Busy  time.Duration `json:"busy_ns"`
	Idle  time.Duration `json:"idle_ns"`
}

// Kind is the kind of a finding.
type Kind string

// The kinds.
const (
	Wait       Kind = "wait"  // the host waits for the GPU
	Idle       Kind = "idle"  // the GPU waits for the host
	Work       Kind = "work"  // the GPU runs something that has a faster form
	OtherRanks Kind = "ranks" // GPUs wait for each other in collectives
)

// Finding is one thing to fix.
type Finding struct {
	Kind  Kind   `json:"kind"`
	Cause string `json:"cause"` // a wait's reason label, or a pattern of idle time
	Title string `json:"title"`

	Saves  time.Duration `json:"saves_ns"`  // run time; 0 if it is not known
	UpTo   bool          `json:"up_to"`     // Saves is an upper bound
	Shared time.Duration `json:"shared_ns"` // at most this much of Saves is also in that of wait findings
	// Saves for one step, and as a share of the time that the verdict is about.
	SavesPerStep time.Duration `json:"saves_per_step_ns"`
	SavesShare   float64       `json:"saves_share"`
	// What it saves with no other fix. If that is more than Saves, the rest is in the findings of these ranks.
	AloneSaves time.Duration `json:"saves_alone_ns"`
	After      []int         `json:"after,omitempty"`
	edits      []edit
	removable  bool // its cause can go, and so outranks the waits that expose it
	isStall    bool // see findStalls; it is removable too
	isOfPart   bool // a graph of a part of the step; see partFindings
	borrows    bool // its saving includes what others have lent; see addOverlapped
	lent       time.Duration
	gain       time.Duration // what it would save if only its waits went
	ofWaits    time.Duration // of a late rank: how much less the wait findings save once it is on time

	Time    time.Duration `json:"time_ns"` // waited or idle, summed over threads and GPUs
	Count   int64         `json:"count"`   // 0 if it is not known
	Counted string        `json:"counted"` // what Count counts: sync, gap or launch
	Passive bool          `json:"passive"` // its threads launch nothing

	// The lines of a wait finding must all be fixed for it to save anything. Those
	// of an idle finding are the largest.
	Places []Place  `json:"places"`
	Fixes  []string `json:"fixes"`

	WaitsFor   []Share      `json:"waits_for,omitempty"`   // parts of Time, as are the other shares
	LaunchedAt []Share      `json:"launched_at,omitempty"` // where that work was launched
	Via        string       `json:"via,omitempty"`         // the via label, if most of Time has it
	Inside     []Share      `json:"inside,omitempty"`      // what idle host code had called
	Meanwhile  []Share      `json:"meanwhile,omitempty"`   // the thread that this one was held up by
	BlockedBy  []sites.Site `json:"blocked_by,omitempty"`  // the syncs that keep the step from being a graph

	// The processes that were seen in that code, and those of them that ran for most of the span.
	Workers     int `json:"workers,omitempty"`
	BusyWorkers int `json:"busy_workers,omitempty"`
}

// Place is one line of a finding.
type Place struct {
	sites.Site
	Source     string        `json:"source,omitempty"`         // the line's text, if the file is here
	CalledFrom sites.Site    `json:"called_from,omitzero"`     // the user's own line, if this one is an installed package's or a small helper's
	Call       string        `json:"call,omitempty"`           // the CUDA function
	Operator   string        `json:"operator,omitempty"`       // the one that made the call
	Outer      string        `json:"outer_operator,omitempty"` // the one that the user wrote, if that is another
	Reason     string        `json:"reason,omitempty"`
	Why        string        `json:"why,omitempty"`
	Fix        string        `json:"-"`               // a wait's own, which its finding may replace
	Bytes      int64         `json:"bytes,omitempty"` // in the mean copy
	Time       time.Duration `json:"time_ns"`
	Count      int64         `json:"count"`
}

// Share is a named part of some time.
type Share struct {
	Name string        `json:"name"`
	Site sites.Site    `json:"site,omitzero"`
	Time time.Duration `json:"time_ns"`
}

// Launch is a line that launches GPU work. Its Count is of launches, and its Time
// is the GPU's.
type Launch struct {
	Place
	Backward time.Duration `json:"backward_ns"` // of Time: the backward pass of this forward line
	Work     []Share       `json:"work"`
	Hint     string        `json:"hint,omitempty"` // why its work may be slower than it need be
}

// HostCode is a function in which the threads that launch work spend time outside
// waits, at its largest line.
type HostCode struct {
	Place
	Inside []Share `json:"inside"`
}

// Trust says how far the report can be relied on.
type Trust struct {
	Losses  []Loss   `json:"losses"`
	Notices []string `json:"notices"`
	// Lacks say why the run cannot be judged in full. It is complete if there are none.
	Lacks []Lack `json:"-"`
	// Launches and syncs, and those among them whose stack lacks its outer frames.
	Stacks          int64 `json:"stacks"`
	TruncatedStacks int64 `json:"truncated_stacks"`
	// The share of those that are whole or, if that is less, of the waited and idle
	// time with whole stacks. It is rounded down, and is 100 only if none is truncated.
	WholePercent float64 `json:"whole_percent"`

	Cost time.Duration `json:"cost_ns"` // an estimate of what recording added
	// The verdict if all of Cost became idle time, where that is another.
	CouldBe Bound `json:"verdict_could_be,omitempty"`
}

// Loss counts one kind of thing that the profile lacks.
type Loss struct {
	Count int64  `json:"count"`
	What  string `json:"what"`

	of event.Loss
}

// Step is a command to try next.
type Step struct {
	Purpose string `json:"purpose"`
	Command string `json:"command"`
}

// WaitSite is a line that makes one CUDA call which waits.
type WaitSite struct {
	sites.Site
	Call      string        `json:"call"`
	Operator  string        `json:"operator,omitempty"`
	Reason    string        `json:"reason"`
	Syncs     int64         `json:"syncs"`      // 0 for polls and other waits that are no sync points
	LoopSyncs int64         `json:"loop_syncs"` // of those, in the part that repeats
	Ranks     int64         `json:"-"`          // how many processes reach it side by side; its figures are their sums
	Waited    time.Duration `json:"waited_ns"`
	Gain      time.Duration `json:"gain_ns"`
	Passive   bool          `json:"passive"` // its threads launch nothing
	WaitsFor  []Share       `json:"waits_for"`
}

// IdleCause is host code of one pattern that leaves the GPU idle.
type IdleCause struct {
	sites.Site               // with no line; empty for a pattern that is the same anywhere
	Pattern    string        `json:"pattern"`
	Title      string        `json:"title"`
	Idle       time.Duration `json:"idle_ns"` // on the mean GPU
}
