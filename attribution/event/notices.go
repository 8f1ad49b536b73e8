package event

import (
	"slices"
	"time"
)

// Notice is something else that a reader should know. Decisions go by its kind, and
// never by its text.
type Notice struct {
	Kind   NoticeKind    `json:"kind,omitempty"`
	Text   string        `json:"text"`
	Length time.Duration `json:"length_ns,omitempty"` // of a Hang, or of a run that Stalled
}

// NoticeKind is stored in files, so none is ever renamed.
type NoticeKind string

// The kinds of notice.
const (
	Remark         NoticeKind = ""                 // nothing depends on it
	Truncated      NoticeKind = "truncated"        // the recording stops before its run did
	Lagging        NoticeKind = "lagging"          // a period was written before all of it was known
	GPUFault       NoticeKind = "gpu_fault"        // a context could do no more work
	Crashed        NoticeKind = "crashed"          // the program died of a signal that is no request to end
	ErrorExit      NoticeKind = "error_exit"       // it exited with a status that tells of an error
	Hang           NoticeKind = "hang"             // a call had not returned at the end
	Stalled        NoticeKind = "stalled"          // the GPU had got nothing done for some time when the run was stopped
	NoGPUTimes     NoticeKind = "no_gpu_times"     // says why, and what to do
	EstimatedTimes NoticeKind = "estimated_times"  // GPU times come from a few CUDA events, and a graph is one piece of work
	NoCUPTI        NoticeKind = "no_cupti"         // says why they had to, and what to do
	NoPythonFrames NoticeKind = "no_python_frames" // says why
	NamedInPeriods NoticeKind = "named_in_periods" // only the run's periods have the names past the limit
	OtherPrograms  NoticeKind = "other_programs"   // names those that share a GPU with the run

	GPUTimesInterrupted NoticeKind = "gpu_times_interrupted" // they are known again, after a stretch without
)

// The kinds of notice that say why stacks or samples are poorer than usual.
const (
	ForeignFrames NoticeKind = "foreign_frames" // stacks stop where another language calls C
	NotSampled    NoticeKind = "not_sampled"    // running threads were not, however long the run
)

// The kinds of notice of a run that was read from another tool's trace.
const (
	FromTrace        NoticeKind = "from_trace"        // says what its stacks lack
	InferredOrder    NoticeKind = "inferred_order"    // what some calls waited for was told by the times alone
	InferredLaunches NoticeKind = "inferred_launches" // the times and stacks of some launches are estimates
)

func (n Notice) String() string { return n.Text }

// Notices holds no notice twice.
type Notices []Notice

// Add appends those that are new, and have a text.
func (all *Notices) Add(more ...Notice) {
	for _, notice := range more {
		if notice.Text != "" && !slices.Contains(*all, notice) {
			*all = append(*all, notice)
		}
	}
}

// Note adds notices of one kind.
func (all *Notices) Note(kind NoticeKind, texts ...string) {
	for _, text := range texts {
		all.Add(Notice{Kind: kind, Text: text})
	}
}

// First returns the first notice of a kind, or one with no text.
func (all Notices) First(kind NoticeKind) Notice {
	if i := slices.IndexFunc(all, func(n Notice) bool { return n.Kind == kind }); i >= 0 {
		return all[i]
	}
	return Notice{}
}

// Has reports whether there is a notice of a kind.
func (all Notices) Has(kind NoticeKind) bool { return all.First(kind).Text != "" }

// Texts returns the sentences.
func (all Notices) Texts() []string {
	texts := make([]string, len(all))
	for i, notice := range all {
		texts[i] = notice.Text
	}
	return texts
}
