package whatif

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/diagnosis"
	"gpublame/internal/diagnosis/sites"
	"gpublame/pprofout"
)

// stack is a host stack that waited, was sampled, or left the GPU idle.
type stack struct {
	site   sites.Site
	called []string // its operators, and the CUDA call

	waits, waitsInLoop bool // in a way that could be removed
	syncs              int64
	waited, gain, ran  time.Duration
}

// String names the stack as the report does.
func (s *stack) String() string {
	return diagnosis.Describe(s.site, s.called...)
}

func isRemovable(row *attribution.Row) bool {
	return row.Wait+row.Syncs > 0 && row.Reason != event.QueueFull && row.Reason != event.DriverLock
}

// name finds the stacks and kernels that a question can be about, and their names.
func (r *run) name(catalog *event.Catalog, mine []string) {
	r.stacks = map[event.StackID]*stack{}
	stackOf := func(id event.StackID) *stack {
		if r.stacks[id] == nil {
			r.stacks[id] = new(stack)
		}
		return r.stacks[id]
	}
	var launches []attribution.Row
	for i := range r.blame.Rows {
		row := &r.blame.Rows[i]
		if row.GPUTime > 0 && row.Leaf.Kernel != 0 {
			launches = append(launches, attribution.Row{Key: attribution.Key{Leaf: row.Leaf}, Values: row.Values})
		}
		if isRemovable(row) {
			s := stackOf(row.Stack)
			s.waits, s.waitsInLoop = true, s.waitsInLoop || r.inLoop(row)
			s.syncs, s.waited, s.gain = s.syncs+row.Syncs, s.waited+time.Duration(row.Wait), s.gain+time.Duration(row.Gain)
		}
		if row.HostTime+row.GPUIdle > 0 {
			stackOf(cmp.Or(row.Meanwhile, row.Stack)).ran += time.Duration(row.HostTime)
		}
	}
	r.nameStacks(catalog, mine)
	r.nameKernels(catalog, launches)
}

// nameStacks goes through a profile, so that frames are called what the report calls them.
func (r *run) nameStacks(catalog *event.Catalog, mine []string) {
	ids := slices.Sorted(maps.Keys(r.stacks))
	numbered, rows := *catalog, make([]attribution.Row, len(ids))
	numbered.Kernels = make([]event.Kernel, len(ids))
	for i, id := range ids {
		// A leaf of its own keeps each row a sample of its own.
		numbered.Kernels[i].Name = strconv.Itoa(i)
		rows[i].Stack, rows[i].Launches = id, 1
		rows[i].Leaf = event.Leaf{Kind: event.GPUWork, Kernel: event.KernelID(i + 1)}
	}
	finder, frameNames := sites.NewFinder(mine), map[sites.Frame][]string{}
	var frames sites.Stack
	for i, sample := range pprofout.Build(&attribution.Blame{Rows: rows}, &numbered, event.Run{}).Sample {
		s, parts := r.stacks[ids[i]], pprofout.Split(sample)
		frames = finder.Append(frames[:0], parts.Host)
		s.site, s.called = frames.Site(), append(frames.Operators(), parts.Call)
		names := func(yield func(string) bool) {
			all := []string{s.site.Position(), s.site.String(), parts.Call}
			for _, frame := range finder.Append(nil, parts.Host) {
				if frameNames[frame] == nil {
					frameNames[frame] = namesOfFrame(frame)
				}
				all = append(all, frameNames[frame]...)
			}
			slices.Values(all)(yield)
		}
		if s.waits {
			r.waits = append(r.waits, named[event.StackID]{ids[i], names, s.waited})
		}
		if s.ran > 0 {
			r.sampled = append(r.sampled, named[event.StackID]{ids[i], names, s.ran})
		}
	}
}

func (r *run) nameKernels(catalog *event.Catalog, launches []attribution.Row) {
	// A profile marks kernels that share a name.
	shown := map[string]string{}
	for _, sample := range pprofout.Build(&attribution.Blame{Rows: launches}, catalog, event.Run{}).Sample {
		shown[sample.Location[0].Line[0].Function.SystemName] = pprofout.Split(sample).Work
	}
	ran := map[event.KernelID]time.Duration{}
	for i := range launches {
		ran[launches[i].Leaf.Kernel] += time.Duration(launches[i].GPUTime)
	}
	delete(shown, "")
	r.kernelNames = map[event.KernelID]string{}
	for _, id := range slices.Sorted(maps.Keys(ran)) {
		kernel := catalog.Kernels[id-1]
		r.kernelNames[id] = cmp.Or(shown[kernel.SystemName], kernel.Name, kernel.SystemName)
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
	gain    time.Duration
	longest time.Duration
}

// lines groups the waiting stacks that a function accepts, the most promising first.
func (r *run) lines(accepts func(event.StackID, *stack) bool) []*line {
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
		l.stacks[wait.id], l.Syncs, l.Waited, l.gain = true, l.Syncs+s.syncs, l.Waited+s.waited, l.gain+s.gain
	}
	slices.SortStableFunc(lines, func(a, b *line) int { return cmp.Compare(b.Waited+b.gain, a.Waited+a.gain) })
	return lines
}

func (r *run) describe(stacks stackSet) []Wait {
	waits := []Wait{}
	for _, l := range r.lines(func(id event.StackID, _ *stack) bool { return stacks[id] }) {
		waits = append(waits, l.Wait)
	}
	slices.SortStableFunc(waits, func(a, b Wait) int { return cmp.Compare(b.Waited, a.Waited) })
	return waits
}
