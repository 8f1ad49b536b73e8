package run

import (
	"gpublame/attribution"
	"gpublame/attribution/event"
)

// Of returns the run that attribution has worked out. Every identifier in blame must be in catalog.
func Of(blame *attribution.Blame, catalog *event.Catalog, facts event.Run) *Run {
	lacksGPUValues := facts.UsedCUDA && !blame.Timed
	var b Builder
	b.Expect(len(blame.Rows), min(len(catalog.Locations), 16*len(blame.Rows)))
	stacks := &blameStacks{
		copier: newCopier(&b, catalog), ranges: shownRanges(catalog.Stacks),
		whole: make([]event.StackID, len(catalog.Stacks)+1), truncated: map[event.StackID]bool{},
	}
	waiters, kernelNames := numberWaiters(blame), KernelNames(catalog, blame.Rows)
	groups := []event.GroupID{0}
	for _, g := range catalog.Groups {
		groups = append(groups, b.Threads(event.Group{Process: labelText('p', g.Process), Thread: labelText('t', g.Thread), Rank: labelText('r', g.Rank)}))
	}
	for _, row := range blame.Rows {
		if lacksGPUValues {
			row.Gaps, row.Copied, row.GPUTime, row.GPUIdle, row.Gain = 0, 0, 0, 0, 0
		}
		if row.Values == (attribution.Values{}) {
			continue
		}
		waiter := waiters[waiterOf(row.Key)]
		key := Key{row.Key, waiter.site, waiter.together}
		key.Stack, key.Meanwhile, key.Captured = stacks.withRanges(row.Stack), stacks.inner(row.Meanwhile, 0), stacks.captured(row.Captured, row.Stack)
		key.Waiter, key.Group, key.Leaf.Kernel = 0, groups[row.Group], 0
		if name := kernelNames[row.Leaf.Kernel]; name != "" && row.Leaf.NamesKernel() {
			key.Leaf.Kernel = b.Kernel(event.Kernel{Name: name, SystemName: event.Printable(catalog.Kernels[row.Leaf.Kernel-1].SystemName)})
		}
		b.Add(key, &row.Values)
	}
	b.Totals, b.LacksGPUValues = newTotals(blame, catalog, facts, int64(len(stacks.truncated))), lacksGPUValues
	b.SmallGrids = smallGrids(blame, catalog, kernelNames)
	return b.Finish()
}

// smallGrids keeps the kernels that take at least a thousandth of the GPU time.
func smallGrids(blame *attribution.Blame, catalog *event.Catalog, names map[event.KernelID]string) (blocks map[string]int) {
	var all int64
	times := map[event.KernelID]int64{}
	for i := range blame.Rows {
		row := &blame.Rows[i]
		all += row.GPUTime
		if size := blame.SmallGrids[row.Leaf.Kernel]; size > 0 && int64(size) < event.Entry(catalog.Devices, row.Device).SMs {
			times[row.Leaf.Kernel] += row.GPUTime
		}
	}
	for kernel, time := range times {
		if time > all/1000 && names[kernel] != "" {
			if blocks == nil {
				blocks = map[string]int{}
			}
			blocks[names[kernel]] = blame.SmallGrids[kernel]
		}
	}
	return blocks
}

// OfPeriod is Of for a period of a run.
func OfPeriod(blame *attribution.Blame, catalog *event.Catalog, facts event.Run, period Period) *Run {
	r := Of(blame, catalog, facts)
	r.Period = period
	r.fitLogs()
	return r
}

// blameStacks copies the stacks of blame, and counts those that are truncated.
type blameStacks struct {
	*copier
	ranges    func(event.StackID) []string
	whole     []event.StackID
	truncated map[event.StackID]bool
}

func (s *blameStacks) withRanges(id event.StackID) event.StackID {
	if id != 0 && s.whole[id] == 0 {
		s.whole[id] = s.add(id, 0, s.ranges(id))
	}
	return s.whole[id]
}

// inner copies a stack that is shown below another, less some outer frames.
func (s *blameStacks) inner(id event.StackID, without int) event.StackID {
	if id == 0 {
		return 0
	}
	return s.add(id, without, nil)
}

func (s *blameStacks) add(id event.StackID, without int, ranges []string) event.StackID {
	from := &s.from.Stacks[id-1]
	stack := event.Stack{Locations: s.frames(from.Locations[:len(from.Locations)-without]), Truncated: from.Truncated || len(from.Locations) == 0, Ranges: ranges}
	if stack.Truncated {
		s.truncated[id] = true
	}
	return s.to.Stack(stack)
}

// captured leaves out the frames that it has in common with the launch, from the root.
// The capturing call itself is never among them.
func (s *blameStacks) captured(id, launch event.StackID) event.StackID {
	if id == 0 || launch == 0 {
		return s.inner(id, 0)
	}
	theirs := s.to.Catalog.Stacks[s.withRanges(launch)-1]
	own, shared := s.frames(s.from.Stacks[id-1].Locations), 0
	for !theirs.Truncated && !s.from.Stacks[id-1].Truncated && shared < min(len(own)-1, len(theirs.Locations)) &&
		own[len(own)-1-shared] == theirs.Locations[len(theirs.Locations)-1-shared] {
		shared++
	}
	return s.inner(id, shared)
}
