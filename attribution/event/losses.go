package event

import (
	"cmp"
	"slices"
)

// Loss counts one kind of thing that is missing from a run.
type Loss struct {
	Kind   LossKind `json:"kind"`
	Count  int64    `json:"count"`
	Detail string   `json:"detail,omitempty"` // follows the kind's own words
}

// LossKind is stored in files, so none is ever renamed.
type LossKind string

// The kinds of loss. Each has a row in lossKinds.
const (
	LostRecords          LossKind = "lost_records"
	DamagedRecords       LossKind = "damaged_records"
	UnrecordedThreads    LossKind = "unrecorded_threads"
	UnrecordedProcesses  LossKind = "unrecorded_processes"
	OverwrittenProcesses LossKind = "overwritten_processes"
	StrayPrograms        LossKind = "stray_programs"
	FailedProcesses      LossKind = "failed_processes"
	UntracedCalls        LossKind = "untraced_calls"
	DroppedGPURecords    LossKind = "dropped_gpu_records"
	UnmatchedWork        LossKind = "unmatched_work"
	UntimedLaunches      LossKind = "untimed_launches"
	UnsampledThreads     LossKind = "unsampled_threads"
	CutStacks            LossKind = "cut_stacks"
	TruncatedStacks      LossKind = "truncated_stacks"
	FoldedStacks         LossKind = "folded_stacks"
	FoldedKernels        LossKind = "folded_kernels"
	UnreadableEvents     LossKind = "unreadable_events"
	UnreadableFrames     LossKind = "unreadable_frames"
)

// Damage is what a loss takes from a run, from the least to the worst.
type Damage uint8

// The kinds of damage.
const (
	NothingLost  Damage = iota
	DetailLost          // every total is right, but stacks or samples are poorer
	GPUTimesLost        // calls are all there, but busy and idle time may be wrong
	CallsLost           // any figure may be too low
)

var lossKinds = map[LossKind]struct {
	damage    Damage
	many, one string // complete "12 ..." and "1 ..."
}{
	LostRecords: {CallsLost, "records lost because the rings were full", "record lost because the rings were full"},
	DamagedRecords: {CallsLost,
		"damaged records passed over; the program may have overwritten them", "damaged record passed over; the program may have overwritten it"},
	UnrecordedThreads:   {CallsLost, "threads not recorded because ", "thread not recorded because "},
	UnrecordedProcesses: {CallsLost, "processes were not recorded: ", "process was not recorded: "},
	OverwrittenProcesses: {CallsLost,
		"processes wrote over gpublame's memory in them, and were not recorded from then on",
		"process wrote over gpublame's memory in it, and was not recorded from then on"},
	StrayPrograms: {CallsLost,
		"programs loaded the CUDA driver, but could not be recorded: ", "program loaded the CUDA driver, but could not be recorded: "},
	FailedProcesses:   {CallsLost, "child processes that launched GPU work ended early, ", "child process that launched GPU work ended early, "},
	UntracedCalls:     {CallsLost, "launches and all syncs are missing, since the trace has no CUDA calls", "launch and all syncs are missing, since the trace has no CUDA calls"},
	DroppedGPURecords: {GPUTimesLost, "GPU records dropped by CUPTI", "GPU record dropped by CUPTI"},
	UnmatchedWork: {CallsLost,
		"GPU records matched no launch, and are under [unknown launch]", "GPU record matched no launch, and is under [unknown launch]"},
	UntimedLaunches: {GPUTimesLost, "launches have no GPU times", "launch has no GPU times"},
	UnsampledThreads: {DetailLost,
		"threads not sampled while running because they block SIGURG, or got no timer",
		"thread not sampled while running because it blocks SIGURG, or got no timer"},
	CutStacks: {DetailLost, "stacks cut short because too many new ones came at once", "stack cut short because too many new ones came at once"},
	TruncatedStacks: {DetailLost,
		"stacks lack their outer frames, and are under [truncated]", "stack lacks its outer frames, and is under [truncated]"},
	FoldedStacks: {DetailLost,
		"calls and samples are under [rare callers], since the run has over 20,000 distinct stacks",
		"call or sample is under [rare callers], since the run has over 20,000 distinct stacks"},
	FoldedKernels: {DetailLost,
		"launches are under [rare kernels], since the run has over 20,000 distinct kernels",
		"launch is under [rare kernels], since the run has over 20,000 distinct kernels"},
	UnreadableEvents: {CallsLost, "events of the trace are not valid, and were passed over", "event of the trace is not valid, and was passed over"},
	UnreadableFrames: {DetailLost,
		"operators or Python calls of the trace are not valid, and were passed over",
		"operator or Python call of the trace is not valid, and was passed over"},
}

// Damage counts a kind that this version does not know as the worst.
func (l Loss) Damage() Damage { return cmp.Or(lossKinds[l.Kind].damage, CallsLost) }

// Plural completes "12 ...".
func (l Loss) Plural() string { return lossKinds[l.Kind].many + l.Detail }

// String is the words that follow the count, and agree with it.
func (l Loss) String() string {
	if l.Count == 1 {
		return lossKinds[l.Kind].one + l.Detail
	}
	return l.Plural()
}

// IsLike reports whether two losses count the same thing.
func (l Loss) IsLike(other Loss) bool { return l.Kind == other.Kind && l.Detail == other.Detail }

// AddLosses adds each count to that of its like.
func AddLosses(all, more []Loss) []Loss {
	for _, loss := range more {
		if i := slices.IndexFunc(all, loss.IsLike); i >= 0 {
			all[i].Count += loss.Count
		} else {
			all = append(all, loss)
		}
	}
	return all
}
