package torchtrace

import (
	"cmp"
	"math"
	"slices"

	"gpublame/attribution/event"
)

// This file turns spans into the samples by which attribution explains idle time.

const (
	// A stack is sampled if a tick falls in its time. The ticks are prime, to beat with no loop.
	tick = 9973
	// One sample stands for the ticks of this much time, since it is either in a gap or not.
	longestSample = 100 * microsecond
	// In a long trace samples are longer, so that no more than about so many come from splitting.
	mostSplitSamples = 1 << 21
	// A backward pass begins with the last thing that its caller was seen to do, up to this long before its first task.
	longestWakeUp = millisecond
)

// interval is a stretch of time.
type interval struct{ start, end int64 }

// sampler follows one thread.
type sampler struct {
	cursor
	thread       event.ThreadID
	now, longest int64
	// It gives the GPU work, so its time outside all spans matters too.
	launches bool

	// The backward passes still to come that it runs, or else waits for.
	passes []interval
	// For a thread of the autograd engine: in the thread that calls backward().
	caller   *cursor
	rootedAt int64
}

func (t *trace) newSamplers(stacks *stacks) []*sampler {
	samplers, launches := make([]*sampler, len(t.threads)), make([]int, len(t.threads))
	for i := range t.calls {
		if t.calls[i].op.MakesWork() {
			launches[t.calls[i].thread]++
		}
	}
	longest := max(longestSample, (t.last-t.first)/mostSplitSamples*int64(len(t.threads)))
	main := -1
	for i, thread := range t.threads {
		samplers[i] = &sampler{
			cursor: cursor{stacks: stacks, ahead: thread.spans}, thread: event.ThreadID(i + 1), now: t.first, longest: longest, launches: launches[i] > 0,
		}
		if !t.isAutogradThread(thread) && (main < 0 || launches[i] > launches[main]) {
			main = i
		}
	}
	if main < 0 {
		return samplers
	}
	for i, thread := range t.threads {
		if s := samplers[i]; t.isAutogradThread(thread) {
			s.passes, s.caller = t.backwardPasses(thread, t.threads[main]), &cursor{stacks: stacks, ahead: t.threads[main].spans}
			samplers[main].passes = append(samplers[main].passes, s.passes...)
		}
	}
	slices.SortFunc(samplers[main].passes, func(a, b interval) int { return cmp.Compare(a.start, b.start) })
	return samplers
}

// isAutogradThread holds if most of the thread's operators are run by the autograd engine. DDP's copies
// of its buckets, which follow the engine's last task, can be a fifth of them.
func (t *trace) isAutogradThread(thread *thread) bool {
	var inside, outside int
	var until int64
	for _, s := range thread.spans {
		f := &t.frames.all[s.frame]
		if f.isBackward {
			until = max(until, s.end)
		}
		if f.kind == operatorCategory && s.start <= until {
			inside++
		} else if f.kind == operatorCategory {
			outside++
		}
	}
	return outside < inside/2
}

// backwardPasses joins the tasks of an autograd thread between which the caller did nothing.
func (t *trace) backwardPasses(autograd, caller *thread) (passes []interval) {
	ahead := caller.spans
	for _, s := range autograd.spans {
		f := &t.frames.all[s.frame]
		if !f.isBackward {
			// Callbacks run after the last task, while the caller still waits.
			if last := len(passes) - 1; last >= 0 && f.kind >= operatorCategory && (len(ahead) == 0 || s.end <= ahead[0].start) {
				passes[last].end = max(passes[last].end, s.end)
			}
			continue
		}
		hasMoved, called := len(passes) == 0, s.start-longestWakeUp
		for ; len(ahead) > 0 && ahead[0].start <= s.start; ahead = ahead[1:] {
			hasMoved = hasMoved || ahead[0].start >= passes[len(passes)-1].end
			if called = max(called, ahead[0].start); ahead[0].end <= s.start {
				called = max(called, ahead[0].end)
			}
		}
		if hasMoved {
			passes = append(passes, interval{called, s.end})
		}
		passes[len(passes)-1].end = max(passes[len(passes)-1].end, s.end)
	}
	return passes
}

// advance appends the samples up to a time. It takes none at or after stop.
func (s *sampler) advance(samples []event.Sample, to, stop int64) []event.Sample {
	for {
		inPass, passChange := s.settle()
		if s.now >= to {
			return samples
		}
		// Changes between two ticks are not seen.
		next := min(to, passChange, max(s.nextChange(), s.now))
		if end := min(next, stop); end/tick > s.now/tick {
			samples = s.sample(samples, end, inPass)
		}
		s.now = next
	}
}

// settle applies what changes now. It returns whether a backward pass is on, and until when that holds.
func (s *sampler) settle() (inPass bool, until int64) {
	s.moveTo(s.now)
	for len(s.passes) > 0 && s.passes[0].end <= s.now {
		s.passes = s.passes[1:]
	}
	until = math.MaxInt64
	if len(s.passes) > 0 {
		if until, inPass = s.passes[0].start, s.passes[0].start <= s.now; inPass {
			until = s.passes[0].end
		}
	}
	// As in a recording, the work of a backward pass is under the line that called backward().
	if s.caller != nil && inPass && s.rootedAt != until {
		s.caller.moveTo(s.passes[0].start)
		s.setRoot(s.caller.node(len(s.caller.open)))
		s.rootedAt = until
	} else if !inPass && s.root != 0 {
		s.setRoot(0)
	}
	return inPass, until
}

func (s *sampler) sample(samples []event.Sample, end int64, inPass bool) []event.Sample {
	sample, at, f := event.Sample{Thread: s.thread, State: event.Running}, s.node(len(s.open)), s.innermost()
	isAutograd := s.caller != nil
	switch {
	case f == nil && !s.launches:
		return samples
	case isAutograd && !inPass && f == nil:
		at, sample.State, sample.OnPeer = s.stacks.child(0, s.stacks.frames.remark("waiting for backward")), event.Blocked, true
	case !isAutograd && inPass && (f == nil || f.kind == pythonCategory), f != nil && f.awaitsPeer:
		sample.State, sample.OnPeer = event.Blocked, true
	case f != nil && f.isAsleep:
		sample.State = event.Blocked
	}
	if f == nil && (inPass || !isAutograd) {
		at = s.stacks.child(at, s.unseenCode(inPass))
	}
	sample.Stack = s.stacks.ofSample(at)
	for from := s.now; from < end; from += s.longest {
		to := min(from+s.longest, end)
		if sample.Time, sample.Weight = from+(to-from)/2, (to/tick-from/tick)*tick; sample.Weight > 0 {
			samples = append(samples, sample)
		}
	}
	return samples
}

// unseenCode names the time outside all operators by what follows it.
func (s *sampler) unseenCode(inPass bool) frameID {
	frames := s.stacks.frames
	if inPass {
		return frames.remark("backward")
	}
	for _, next := range s.ahead[:min(len(s.ahead), deepestStack)] {
		if f := &frames.all[next.frame]; f.kind != annotationCategory {
			return frames.remark("host code before " + f.line.Function)
		}
	}
	return frames.remark("host code")
}
