package whatif

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/diagnosis"
	"gpublame/internal/diagnosis/sites"
	"gpublame/internal/run"
)

// stack is a host stack that waited, was sampled, or left the GPU idle.
type stack struct {
	site   sites.Site
	called []string // its operators, and the CUDA call

	waits, waitsInLoop bool // in a way that could be removed
	syncs              map[event.Reason]int64
	waited, gain, ran  time.Duration
}

// String names the stack as the report does.
func (s *stack) String() string {
	return diagnosis.Describe(s.site, s.called...)
}

func isRemovable(row *attribution.Row) bool {
	return row.Wait+row.Syncs > 0 && !row.Reason.IsImposed()
}

// name finds the stacks and kernels that a question can be about, and their names.
func (r *recorded) name(mine []string) {
	r.stacks = map[event.StackID]*stack{}
	stackOf := func(id event.StackID) *stack {
		if r.stacks[id] == nil {
			r.stacks[id] = &stack{syncs: map[event.Reason]int64{}}
		}
		return r.stacks[id]
	}
	ran := map[event.KernelID]time.Duration{}
	for i := range r.rows {
		row := &r.rows[i]
		if row.GPUTime > 0 && row.Leaf.Kernel != 0 {
			ran[row.Leaf.Kernel] += time.Duration(row.GPUTime)
		}
		if isRemovable(row) {
			s := stackOf(row.Stack)
			s.waits, s.waitsInLoop = true, s.waitsInLoop || r.report.Covers(row.Key)
			s.syncs[row.Reason] += row.Syncs
			s.waited, s.gain = s.waited+time.Duration(row.Wait), s.gain+time.Duration(row.Gain)
		}
		if row.HostTime+row.GPUIdle > 0 {
			stackOf(cmp.Or(row.Meanwhile, row.Stack)).ran += time.Duration(row.HostTime)
		}
	}
	r.nameStacks(mine)
	r.nameKernels(ran)
}

func (r *recorded) nameStacks(mine []string) {
	finder, frameNames := sites.NewFinder(r.catalog, mine), map[sites.Frame][]string{}
	var frames sites.Stack
	for _, id := range slices.Sorted(maps.Keys(r.stacks)) {
		s, call := r.stacks[id], ""
		frames, call = finder.Append(frames[:0], id)
		s.site, s.called = frames.Site(), append(frames.Operators(), call)
		names := func(yield func(string) bool) {
			all := []string{s.site.Position(), s.site.String(), call}
			frames, _ := finder.Append(nil, id)
			for _, frame := range frames {
				if frameNames[frame] == nil {
					frameNames[frame] = namesOfFrame(frame)
				}
				all = append(all, frameNames[frame]...)
			}
			slices.Values(all)(yield)
		}
		if s.waits {
			r.waits = append(r.waits, named[event.StackID]{id, names, s.waited})
		}
		if s.ran > 0 {
			r.sampled = append(r.sampled, named[event.StackID]{id, names, s.ran})
		}
	}
	r.unmatched = finder.Unmatched()
}

func (r *recorded) nameKernels(ran map[event.KernelID]time.Duration) {
	r.kernelNames = run.KernelNames(r.catalog, r.rows)
	for _, id := range slices.Sorted(maps.Keys(ran)) {
		kernel := r.catalog.Kernels[id-1]
		names := slices.Values(append(namesOfFunction(kernel.Name), r.kernelNames[id], kernel.SystemName))
		r.kernels = append(r.kernels, named[event.KernelID]{id, names, ran[id]})
	}
}

type stackSet map[event.StackID]bool

func (set stackSet) with(more ...stackSet) stackSet {
	union := maps.Clone(set)
	for _, other := range more {
		maps.Copy(union, other)
	}
	return union
}

// line is the waits that the user would remove by changing one line.
type line struct {
	Wait
	stacks  stackSet
	syncs   diagnosis.SyncCount
	gain    time.Duration
	longest time.Duration
}

// lines groups the waiting stacks that a function accepts, the most promising first.
func (r *recorded) lines(accepts func(event.StackID, *stack) bool) []*line {
	var lines []*line
	bySite := map[sites.Site]*line{}
	for _, wait := range r.waits {
		s := r.stacks[wait.id]
		if !accepts(wait.id, s) {
			continue
		}
		l := bySite[s.site]
		if l == nil {
			l = &line{stacks: stackSet{}}
			bySite[s.site], lines = l, append(lines, l)
		}
		if s.waited >= l.longest {
			l.Name, l.longest = s.String(), s.waited
		}
		for reason, syncs := range s.syncs {
			l.syncs.Add(s.called[len(s.called)-1], reason, syncs)
		}
		l.stacks[wait.id], l.Syncs, l.Waited, l.gain = true, l.syncs.Total(), l.Waited+s.waited, l.gain+s.gain
	}
	slices.SortStableFunc(lines, func(a, b *line) int { return cmp.Compare(b.Waited+b.gain, a.Waited+a.gain) })
	return lines
}

// inLoop returns those of some stacks that wait in the part of the run that the verdict is about.
func (r *recorded) inLoop(stacks stackSet) stackSet {
	kept := maps.Clone(stacks)
	maps.DeleteFunc(kept, func(id event.StackID, _ bool) bool { return !r.stacks[id].waitsInLoop })
	return kept
}

// curedLines returns the lines that have no wait left in that part.
func (r *recorded) curedLines(removed stackSet) map[sites.Site]bool {
	cured := map[sites.Site]bool{}
	for id := range removed {
		cured[r.stacks[id].site] = true
	}
	for _, wait := range r.waits {
		if s := r.stacks[wait.id]; s.waitsInLoop && !removed[wait.id] {
			delete(cured, s.site)
		}
	}
	return cured
}

func (r *recorded) describe(stacks stackSet) []Wait {
	waits := []Wait{}
	for _, l := range r.lines(func(id event.StackID, _ *stack) bool { return stacks[id] }) {
		waits = append(waits, l.Wait)
	}
	slices.SortStableFunc(waits, func(a, b Wait) int { return cmp.Compare(b.Waited, a.Waited) })
	return waits
}
