package source

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"

	"gpublame/attribution/event"
	"gpublame/internal/recording"
	"gpublame/internal/run"
)

// Part is one of several sources of a job.
type Part struct {
	Source
	Name   string // for errors
	Offset int64  // what puts its times on the job's clock; not negative
}

// Join gives the chunks of several sources as those of one run, as if one gpublame had recorded
// them all. The window is open while it is in all of them, and periods are left out.
func Join(parts []Part) Source { return &joined{parts: parts, names: new(run.Builder)} }

// Series gives the sources of a job one after another. Each one's catalog continues that of the one
// before, but for the devices, which are its own.
type Series struct{ names run.Builder }

// Next must not be called until the source before has been read.
func (s *Series) Next(part Part) Source {
	s.names.Catalog.Devices = nil
	return &joined{parts: []Part{part}, names: &s.names}
}

type joined struct {
	parts []Part
	lanes []*lane

	names     *run.Builder
	given     event.Catalog // as far as it has been yielded
	threads   event.ThreadID
	processes event.ProcessID
}

// lane is a part that is being read. It has the job's identifiers by its own, with 0 for 0.
type lane struct {
	Part
	number    uint64
	next      func() (*recording.Chunk, bool)
	watermark int64
	facts     *event.Run

	modules   []event.ModuleID
	locations []event.LocationID
	stacks    []event.StackID
	kernels   []event.KernelID
	groups    []event.GroupID
	devices   []event.DeviceID
	threads   []event.ThreadID
	processes map[event.ProcessID]event.ProcessID
}

const over = math.MaxInt64

func (j *joined) Chunks(yield func(*recording.Chunk) bool) {
	for i, part := range j.parts {
		next, stop := iter.Pull(part.Chunks)
		defer stop()
		j.lanes = append(j.lanes, &lane{
			Part: part, number: uint64(i), next: next, processes: map[event.ProcessID]event.ProcessID{},
			modules: []event.ModuleID{0}, locations: []event.LocationID{0}, stacks: []event.StackID{0}, kernels: []event.KernelID{0},
			groups: []event.GroupID{0}, devices: []event.DeviceID{0}, threads: []event.ThreadID{0},
		})
	}
	// Reading the one that is furthest behind keeps the fewest events waiting for the watermark.
	hindmost := func() *lane {
		return slices.MinFunc(j.lanes, func(a, b *lane) int { return cmp.Compare(a.watermark, b.watermark) })
	}
	for l := hindmost(); l.watermark != over; {
		chunk, ok := l.next()
		if !ok {
			if _, err := l.Result(); err != nil {
				return
			}
			l.watermark = over
			l = hindmost()
			continue
		}
		moved := recording.Chunk{Catalog: j.rename(l, &chunk.Catalog), Events: j.move(l, chunk.Events)}
		if chunk.Run != nil {
			l.facts = chunk.Run
			moved.Run = j.facts()
		}
		l.watermark = max(l.watermark, min(chunk.Events.Watermark, 1<<62)+l.Offset)
		l = hindmost()
		if moved.Events.Watermark = l.watermark; !yield(&moved) {
			return
		}
	}
}

func (j *joined) Result() (truncated bool, err error) {
	for _, l := range j.lanes {
		isCut, err := l.Result()
		if err != nil {
			return false, fmt.Errorf("%s: %w", l.Name, err)
		}
		truncated = truncated || isCut
	}
	return truncated, nil
}

// rename returns the entries that no part has had before. Ranks that run the same code share their stacks.
func (j *joined) rename(l *lane, more *event.Catalog) event.Catalog {
	b := j.names
	for _, module := range more.Modules {
		l.modules = append(l.modules, b.Module(module))
	}
	for _, location := range more.Locations {
		location.Module = l.modules[location.Module]
		l.locations = append(l.locations, b.Location(location))
	}
	var frames []event.LocationID
	for _, stack := range more.Stacks {
		frames = frames[:0]
		for _, id := range stack.Locations {
			frames = append(frames, l.locations[id])
		}
		stack.Locations = frames
		l.stacks = append(l.stacks, b.Stack(stack))
	}
	for _, kernel := range more.Kernels {
		l.kernels = append(l.kernels, b.Kernel(kernel))
	}
	for _, group := range more.Groups {
		l.groups = append(l.groups, b.Threads(group))
	}
	for _, device := range more.Devices {
		b.Catalog.Devices = append(b.Catalog.Devices, device)
		l.devices = append(l.devices, event.DeviceID(len(b.Catalog.Devices)))
	}
	all, old := b.Catalog, j.given
	j.given = all
	return event.Catalog{
		Modules: all.Modules[len(old.Modules):], Locations: all.Locations[len(old.Locations):], Stacks: all.Stacks[len(old.Stacks):],
		Kernels: all.Kernels[len(old.Kernels):], Groups: all.Groups[len(old.Groups):], Devices: all.Devices[len(old.Devices):],
		Places: more.Places,
	}
}

func (j *joined) process(l *lane, id event.ProcessID) event.ProcessID {
	if l.processes[id] == 0 {
		j.processes++
		l.processes[id] = j.processes
	}
	return l.processes[id]
}

// move changes the events in place.
func (j *joined) move(l *lane, b event.Batch) event.Batch {
	for i, t := range b.Threads {
		j.threads++
		l.threads, b.Threads[i] = append(l.threads, j.threads), event.Thread{ID: j.threads, Process: j.process(l, t.Process), Group: l.groups[t.Group]}
	}
	for i := range b.Calls {
		c := &b.Calls[i]
		c.Start, c.End, c.Thread, c.Stack, c.Kernel, c.Device = c.Start+l.Offset, c.End+l.Offset, l.threads[c.Thread], l.stacks[c.Stack], l.kernels[c.Kernel], l.devices[c.Device]
		if c.Op == event.OpEventShare {
			c.Other += l.number * 0x9e3779b97f4a7c15 // it is unique only on its host
		}
	}
	for i := range b.Notes {
		n := &b.Notes[i]
		n.Time, n.Thread = n.Time+l.Offset, l.threads[n.Thread]
	}
	var from, to event.ProcessID
	for i := range b.Work {
		w := &b.Work[i]
		if w.IsTimed() {
			w.Start, w.End = w.Start+l.Offset, w.End+l.Offset
		}
		if w.Process != from {
			from, to = w.Process, j.process(l, w.Process)
		}
		w.Process, w.Kernel, w.Device = to, l.kernels[w.Kernel], l.devices[w.Device]
	}
	for i := range b.Samples {
		s := &b.Samples[i]
		s.Time, s.Thread, s.Stack = s.Time+l.Offset, l.threads[s.Thread], l.stacks[s.Stack]
	}
	for i := range b.Coverage {
		c := &b.Coverage[i]
		c.Time, c.Process = c.Time+l.Offset, j.process(l, c.Process)
	}
	for i := range b.Exits {
		e := &b.Exits[i]
		e.Time, e.Thread = e.Time+l.Offset, l.threads[e.Thread]
	}
	for i := range b.Window {
		b.Window[i].Time += l.Offset
	}
	return event.Batch{
		Threads: b.Threads, Calls: b.Calls, Notes: b.Notes, Work: b.Work, Samples: b.Samples,
		Coverage: b.Coverage, Exits: b.Exits, Window: b.Window, SamplePeriod: b.SamplePeriod,
	}
}

// facts are those of the part that starts first, with what the others add.
func (j *joined) facts() *event.Run {
	lanes := slices.DeleteFunc(slices.Clone(j.lanes), func(l *lane) bool { return l.facts == nil })
	first := slices.MinFunc(lanes, func(a, b *lane) int { return cmp.Compare(a.facts.Start+a.Offset, b.facts.Start+b.Offset) })
	all := *first.facts
	all.Start, all.End, all.CostNs, all.Losses, all.Notices = all.Start+first.Offset, 0, 0, nil, nil
	for _, l := range lanes {
		if l.facts.End != 0 {
			all.End = max(all.End, l.facts.End+l.Offset)
		}
		all.UsedCUDA, all.Settings, all.CostNs = all.UsedCUDA || l.facts.UsedCUDA, all.Settings|l.facts.Settings, all.CostNs+l.facts.CostNs
		all.Losses = event.AddLosses(all.Losses, l.facts.Losses)
		all.Notices.Add(l.facts.Notices...)
	}
	return &all
}
