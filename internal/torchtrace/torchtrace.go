// Package torchtrace reads a trace of torch.profiler, and gives the chunks that a recording
// of that time would hold. Operators and Python frames become stacks and samples. What a
// trace lacks is inferred from its times, and told in notices. docs/guide/torch-traces.md lists them.
package torchtrace

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"gpublame/attribution/event"
	"gpublame/internal/recording"
)

const (
	// CUPTI's id of the default stream.
	defaultStream = 7
	// A chunk ends after so many calls, or so many samples' time.
	chunkSize = 4096

	process event.ProcessID = 1
)

// ErrNoCUDA refuses a trace that has only the host's code.
var ErrNoCUDA = errors.New("this trace has no CUDA calls or GPU work; profile with activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]")

// Reader gives the chunks of a trace.
type Reader struct {
	*trace
	facts       event.Run
	dependences []dependence
	notes       map[int][]event.NoteKind
	stopped     int64 // the time after which the threads ran only the profiler
}

// NewReader reads a whole trace, which may be gzipped.
func NewReader(in io.Reader) (*Reader, error) {
	t, err := parse(in)
	switch {
	case err != nil:
		return nil, err
	case t.severalProcesses:
		return nil, errors.New("this trace has CUDA calls of several processes; give each rank's own trace, or their folder")
	case len(t.calls)+len(t.work) == 0 && (t.hasOperators || t.hasPython):
		return nil, ErrNoCUDA
	case len(t.calls)+len(t.work) == 0:
		return nil, errors.New("this JSON is no trace of torch.profiler, or an empty one: it has no operator, CUDA call or kernel")
	case t.last-t.first > longestLength || t.last > latestTime-t.base:
		return nil, errors.New("the times of this trace are out of range; was it edited, or merged with another?")
	}
	// Attribution takes the time 0 for "not known".
	if t.base+t.first < millisecond {
		t.base += millisecond
	}
	t.sortSpans()
	r := &Reader{trace: t}
	hasCalls := len(t.calls) > 0
	supplied := t.arrange()
	r.stopped = t.dropProfilersSync()
	var guessed int
	var cost int64
	r.dependences, guessed = t.inferDependences()
	r.notes, cost = t.noteOverheads()
	t.chargeCalls()
	r.facts = event.Run{
		Program: cmp.Or(t.labels["process "+t.process], "python"), StartUnixNs: t.base + t.first, Start: t.base + t.first, End: t.base + t.last,
		UsedCUDA: true, CostNs: min(cost, t.last-t.first), Notices: t.notices(supplied, guessed),
	}
	r.facts.JobSize, _ = countIn(t.job.Size)
	if !hasCalls {
		r.facts.Losses = append(r.facts.Losses, event.Loss{Kind: event.UntracedCalls, Count: int64(supplied)})
	}
	if t.damaged > 0 {
		r.facts.Losses = append(r.facts.Losses, event.Loss{Kind: event.UnreadableEvents, Count: t.damaged})
	}
	if t.damagedHostCode > 0 {
		r.facts.Losses = append(r.facts.Losses, event.Loss{Kind: event.UnreadableFrames, Count: t.damagedHostCode})
	}
	return r, nil
}

// notices have no counts, so that those of a job's ranks are the same, and are shown once.
func (t *trace) notices(supplied, guessed int) (notices event.Notices) {
	switch {
	case t.hasPython:
		notices.Note(event.FromTrace, "A torch.profiler trace gives a function's first line, not the line that ran, and no native code.")
	case t.hasOperators:
		notices.Note(event.FromTrace, "This torch.profiler trace shows nothing of the host's time between operators.")
		notices.Note(event.NoPythonFrames, "It has no Python frames, so sites are operators and annotations; profile with with_stack=True.")
	default:
		notices.Note(event.FromTrace, "This torch.profiler trace has only CUDA calls.")
		notices.Note(event.NoPythonFrames, "It has no operators or Python frames; profile with ProfilerActivity.CPU and with_stack=True.")
	}
	if guessed > 0 {
		notices.Note(event.InferredOrder, "The trace does not say which stream or event some calls wait for; that is inferred from its times.")
	}
	if supplied > 0 {
		notices.Note(event.InferredLaunches, "The trace lacks the launches of some GPU work; they are placed by their order among the calls.")
	}
	if len(t.work) == 0 {
		notices.Note(event.NoGPUTimes, "The trace has CUDA calls but no GPU work, so GPU times are not known; profile with ProfilerActivity.CUDA, and with no other profiler.")
	}
	return notices
}

// Chunks yields the chunks, and reuses their events.
func (r *Reader) Chunks(yield func(*recording.Chunk) bool) {
	w := newChunkWriter(r)
	w.introduce()
	for next, now := 0, r.first; ; {
		until := now + chunkSize*w.samplers[0].longest
		for last := next + chunkSize; next < len(r.calls) && r.calls[next].start < until; next++ {
			if next >= last && r.calls[next].start > r.calls[next-1].start {
				until = r.calls[next].start
				break
			}
			w.addCall(next)
		}
		now = until
		isLast := now > r.last && next == len(r.calls)
		if w.finish(now, isLast); !yield(&w.chunk) || isLast {
			return
		}
		w.clear()
	}
}

// Result is that of recording.Reader. NewReader has found any fault.
func (*Reader) Result() (truncated bool, err error) { return false, nil }

// Process is the same for the traces that one process wrote, as a schedule does in each cycle.
func (r *Reader) Process() string { return r.rank() + " " + r.process }

func (t *trace) rank() string {
	if rank, isKnown := countIn(t.job.Rank); isKnown {
		return fmt.Sprint(rank)
	}
	return ""
}

// countIn takes a number in quotes too, since users can set this metadata.
func countIn(value jsontext.Value) (count uint32, ok bool) {
	n, err := strconv.ParseUint(strings.Trim(string(value), `"`), 10, 31)
	if err != nil {
		return 0, false
	}
	return uint32(n), true
}
