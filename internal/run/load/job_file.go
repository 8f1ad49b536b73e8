package load

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"

	"gpublame/attribution/collective"
	"gpublame/attribution/event"
	"gpublame/internal/run"
	"gpublame/internal/run/source"
)

// A file is aligned by so many of its latest kernels of each kind, at least.
const latestKernels = 2048

// jobFile is what aligning needs of a file. It comes from the GPU's records alone, which
// takes a fraction of the time of an analysis.
type jobFile struct {
	path string
	event.Run
	ranks []int // of the processes that ran kernels, in order
	// When its first collective ended, and its last began.
	firstLeft, lastCame int64

	catalog event.Catalog
	lanes   map[laneKey]*kernelLane
}

type laneKey struct {
	process event.ProcessID
	device  event.DeviceID
}

// kernelLane is the latest kernels of one process on one device that may be collectives.
type kernelLane struct {
	known, all []collective.Entry
	activities []collective.Activity
	runs       []uint32 // by activity
	byKernel   map[event.KernelID]uint16
}

func readJobFile(path string) (*jobFile, error) {
	if err := checkRegular(path); err != nil {
		return nil, err
	}
	in, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = in.Close() }()
	f := &jobFile{path: path, lanes: map[laneKey]*kernelLane{}}
	chunks, err := source.Open(in)
	if err == nil {
		f.read(chunks)
		_, err = chunks.Result()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

func (f *jobFile) read(chunks source.Source) {
	kinds, groups := collective.NewKinds(&f.catalog, nil), map[event.ProcessID]event.GroupID{}
	var latest int64
	for chunk := range chunks.Chunks {
		f.catalog.Append(&event.Catalog{Kernels: chunk.Catalog.Kernels, Groups: chunk.Catalog.Groups, Devices: chunk.Catalog.Devices})
		if chunk.Run != nil {
			f.Run = *chunk.Run
		}
		for _, t := range chunk.Events.Threads {
			if event.Entry(f.catalog.Groups, t.Group).Rank != "" {
				groups[t.Process] = t.Group
			}
		}
		for i := range chunk.Events.Work {
			if w := &chunk.Events.Work[i]; w.IsTimed() && w.Kind == event.KernelWork {
				latest = max(latest, w.End)
				if f.laneOf(w).add(w, kinds) == collective.Collective {
					f.firstLeft, f.lastCame = min(cmp.Or(f.firstLeft, w.End), w.End), max(f.lastCame, w.Start)
				}
			}
		}
	}
	// A truncated file does not say when its run ended.
	f.End = max(f.End, f.Start, latest)
	for key := range f.lanes {
		if number, ok := run.RankNumber(event.Entry(f.catalog.Groups, groups[key.process]).Rank); ok {
			f.ranks = append(f.ranks, number)
		}
	}
	slices.Sort(f.ranks)
}

func (f *jobFile) laneOf(w *event.Work) *kernelLane {
	key := laneKey{w.Process, w.Device}
	if f.lanes[key] == nil {
		f.lanes[key] = &kernelLane{byKernel: map[event.KernelID]uint16{}}
	}
	return f.lanes[key]
}

func (l *kernelLane) add(w *event.Work, kinds *collective.Kinds) collective.Kind {
	id, isKnown := l.byKernel[w.Kernel]
	if !isKnown && len(l.activities) == 1<<16 {
		return collective.Compute
	} else if !isKnown {
		leaf := event.Leaf{Kind: event.GPUWork, Kernel: w.Kernel}
		id, l.byKernel[w.Kernel] = uint16(len(l.activities)), uint16(len(l.activities))
		l.activities, l.runs = append(l.activities, collective.Activity{Kernel: kinds.Name(leaf), Kind: kinds.Of(leaf, 0)}), append(l.runs, 0)
	}
	keep := func(entries []collective.Entry) []collective.Entry {
		if len(entries) == 2*latestKernels {
			entries = slices.Delete(entries, 0, latestKernels)
		}
		return append(entries, collective.Entry{Start: w.Start, End: w.End, Number: l.runs[id], Activity: id})
	}
	switch l.activities[id].Kind {
	case collective.Collective:
		l.known, l.all = keep(l.known), keep(l.all)
	case collective.Suspect:
		l.all = keep(l.all)
	}
	l.runs[id]++
	return l.activities[id].Kind
}

// members has at least one, so that a file with no collective goes by the wall clock.
func (f *jobFile) members(clock int) (all []collective.Member) {
	epoch := f.StartUnixNs - f.Start
	for _, key := range slices.SortedFunc(maps.Keys(f.lanes), func(a, b laneKey) int {
		return cmp.Or(cmp.Compare(a.process, b.process), cmp.Compare(a.device, b.device))
	}) {
		l := f.lanes[key]
		if len(l.all) == 0 {
			continue
		}
		m := collective.Member{Log: &collective.Log{Epoch: epoch, Activities: l.activities, Known: excerptOf(l.known), Suspects: excerptOf(l.all)}, Clock: clock}
		if !f.Simulated {
			m.GPU = event.Entry(f.catalog.Devices, key.device).UUID
		}
		all = append(all, m)
	}
	if all == nil {
		return []collective.Member{{Log: &collective.Log{Epoch: epoch}}}
	}
	return all
}

func excerptOf(entries []collective.Entry) (x collective.Excerpt) {
	slices.SortStableFunc(entries, func(a, b collective.Entry) int { return cmp.Compare(a.Start, b.Start) })
	for _, e := range entries {
		x.Add(e, nil)
	}
	return x
}
