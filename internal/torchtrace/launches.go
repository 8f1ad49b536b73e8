package torchtrace

import (
	"cmp"
	"slices"
	"sort"
	"strings"

	"gpublame/attribution/event"
)

// This file pairs calls with their work, and mends the edges of a trace.

const (
	// Attribution looks at no other call that is shorter.
	slowCall = 50 * microsecond
	// A launch that the trace lacks is put this long before its work, if its neighbours allow.
	launchLatency = 10 * microsecond
)

// arrange sorts the calls by time and gives each its work. It returns how many launches it had to supply.
func (t *trace) arrange() (supplied int) {
	slices.SortFunc(t.work, func(a, b work) int {
		return cmp.Or(cmp.Compare(a.correlation, b.correlation), cmp.Compare(a.start, b.start))
	})
	// Where a runtime call and the driver's call inside it share an id, the outer gets the work.
	slices.SortFunc(t.calls, func(a, b call) int {
		return cmp.Or(cmp.Compare(a.correlation, b.correlation), byTime(a, b))
	})
	had, next := len(t.calls), 0
	for i := 0; i < len(t.work); {
		correlation, first := t.work[i].correlation, i
		for i < len(t.work) && t.work[i].correlation == correlation {
			i++
		}
		for next < had && t.calls[next].correlation < correlation {
			next++
		}
		if next < had && t.calls[next].correlation == correlation {
			t.giveWork(&t.calls[next], first, i)
			continue
		}
		launch := t.supplyLaunch(&t.work[first], t.calls[:next], t.calls[next:had])
		t.giveWork(&launch, first, i)
		hold(&t.calls, launch)
	}
	supplied = len(t.calls) - had
	slices.SortFunc(t.calls, byTime)
	t.dropCallsWithoutEffect()
	t.separateCalls()
	return supplied
}

func byTime(a, b call) int {
	if a.start != b.start {
		return cmp.Compare(a.start, b.start)
	}
	return cmp.Or(cmp.Compare(a.correlation, b.correlation), cmp.Compare(b.end, a.end))
}

func (t *trace) giveWork(c *call, first, end int) {
	w := &t.work[first]
	c.work, c.count, c.stream = uint32(first), uint32(end-first), w.stream
	if name := t.frames.all[c.frame].line.Function; name != "INVALID" && c.op.MakesWork() {
		return
	}
	name := map[category]string{kernelCategory: "cudaLaunchKernel", copyCategory: "cudaMemcpyAsync", memsetCategory: "cudaMemsetAsync"}[w.kind]
	if c.count > 1 {
		name = "cudaGraphLaunch"
	}
	c.frame = t.frames.named(callCategory, []byte(name))
	c.op = t.frames.all[c.frame].op
}

// supplyLaunch makes up the call of work that was launched before the trace began, or through a
// function that Kineto did not trace. Correlation ids rise with time, which places it between two calls.
func (t *trace) supplyLaunch(w *work, before, after []call) call {
	launch := call{start: w.start - launchLatency, correlation: w.correlation}
	if len(after) > 0 {
		launch.start, launch.thread = min(launch.start, after[0].start), after[0].thread
	}
	if len(before) > 0 {
		previous := &before[len(before)-1]
		launch.start, launch.thread = max(launch.start, min(previous.end, w.start)), previous.thread
	} else if len(after) > 0 {
		launch.start, launch.isEarlier = t.first, true
	} else {
		launch.thread = t.anyThread().index
	}
	launch.start = max(launch.start, t.first)
	launch.end, launch.frame = launch.start, t.frames.named(callCategory, []byte("INVALID"))
	return launch
}

func (t *trace) anyThread() *thread {
	if len(t.threads) == 0 {
		return t.threadOf(nil)
	}
	return t.threads[0]
}

// dropCallsWithoutEffect leaves out the launches that are known to have no work in the trace, and the
// calls whose stream cannot be told. All remain in the stacks.
func (t *trace) dropCallsWithoutEffect() {
	// Work was still to run when the trace ended, if no later call has work or waits for it.
	pendingFrom := len(t.calls)
	for len(t.work) > 0 && pendingFrom > 0 && t.calls[pendingFrom-1].count == 0 && !t.calls[pendingFrom-1].op.IsWaitOnly() {
		pendingFrom--
	}
	captures, kept := 0, t.calls[:0]
	for i, c := range t.calls {
		switch isEmpty := c.op.MakesWork() && c.count == 0; {
		case c.op == event.OpCaptureBegin:
			captures++
		case c.op == event.OpCaptureEnd:
			captures = max(0, captures-1)
		case c.op == event.OpHostFunction, c.op == event.OpEventWait && captures > 0:
		case isEmpty && (captures > 0 || i >= pendingFrom || c.op == event.OpCopyAsync || t.frames.all[c.frame].line.Function == "INVALID"):
		default:
			kept = append(kept, c)
		}
	}
	t.calls = kept
}

// separateCalls keeps a thread's calls from touching, which they do where times are whole
// microseconds, since attribution finds a call's work by a time inside it.
func (t *trace) separateCalls() {
	ends := make([]int64, len(t.threads))
	kept := t.calls[:0]
	for _, c := range t.calls {
		if isNested := c.start < ends[c.thread] && c.end < ends[c.thread]-microsecond; isNested && c.count == 0 {
			continue
		}
		c.start = max(c.start, ends[c.thread]+1)
		c.end = max(c.end, c.start+1)
		kept, ends[c.thread] = append(kept, c), c.end
	}
	t.calls = kept
	slices.SortFunc(t.calls, byTime)
}

// dropProfilersSync leaves out the sync that torch.profiler makes when it stops, which is not the
// program's. It returns when that began, or else when the trace ends.
func (t *trace) dropProfilersSync() int64 {
	for i, c := range slices.Backward(t.calls) {
		if c.op == event.OpContextSync && (!t.hasPython || t.isInProfiler(&c)) {
			t.calls = slices.Delete(t.calls, i, i+1)
			return c.start
		} else if c.op.MakesWork() || c.op.IsWaitOnly() {
			break
		}
	}
	return t.last
}

func (t *trace) isInProfiler(c *call) bool {
	return slices.ContainsFunc(t.threads[c.thread].spans, func(s span) bool {
		return s.start <= c.start && s.end > c.start && vocabulary().is("profiler", t.frames.all[s.frame].line.File)
	})
}

// noteOverheads returns CUPTI's notes by the index of the call that each lies in, and the profiler's own time.
func (t *trace) noteOverheads() (notes map[int][]event.NoteKind, cost int64) {
	const mostAtOnce = 16 // calls on other threads
	notes = map[int][]event.NoteKind{}
	for _, o := range t.overheads {
		after := sort.Search(len(t.calls), func(i int) bool { return t.calls[i].start > o.start+microsecond })
		for i := after - 1; i >= max(0, after-mostAtOnce) && o.note != event.NoteCorrelation; i-- {
			if t.calls[i].end+microsecond >= o.end {
				notes[i] = append(notes[i], o.note)
				break
			}
		}
		if o.note == event.NoteCorrelation {
			cost = min(cost+o.end-o.start, longestLength)
		}
	}
	return notes, cost
}

// copyEnds reads a name such as "Memcpy HtoD (Pageable -> Device)".
func copyEnds(name string) (kind event.WorkKind, from, to event.Memory) {
	direction, memories, _ := strings.Cut(strings.TrimPrefix(name, "Memcpy "), " ")
	source, target, _ := strings.Cut(memories, "->")
	// Arrays count as device memory.
	kind, known := map[string]event.WorkKind{
		"HtoD": event.CopyHtoD, "DtoH": event.CopyDtoH, "DtoD": event.CopyDtoD, "HtoH": event.CopyHtoH, "PtoP": event.CopyPeer,
	}[strings.ReplaceAll(direction, "A", "D")]
	if !known {
		kind = event.CopyOther
	}
	memory := func(text string) event.Memory {
		if strings.Contains(text, "Pageable") {
			return event.PageableMemory
		} else if strings.Contains(text, "Pinned") {
			return event.PinnedMemory
		}
		return event.DeviceMemory
	}
	return kind, memory(source), memory(target)
}
