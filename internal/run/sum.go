package run

import (
	"cmp"
	"errors"
	"hash/maphash"
	"slices"
	"time"

	"gpublame/attribution"
	"gpublame/attribution/event"
)

const noticeShortened = "Rare stacks end at a caller that they share with others."

// sum adds up the rows of several runs, or of several periods, in bounded memory.
type sum struct {
	Builder
	mostRows int
	total    attribution.Values
	sites    map[event.StackID]int32 // by the stack that waits

	// Once there are too many rows, a hash of each path from the root of some stacks.
	callers     map[uint64]bool
	stacksNoted int
}

func newSum(first *Run, mostRows int) sum {
	s := sum{mostRows: cmp.Or(mostRows, 250_000), sites: map[event.StackID]int32{}}
	s.Program, s.StartUnixNs, s.Mode, s.LacksGPUValues = first.Program, first.StartUnixNs, first.Mode, first.LacksGPUValues
	return s
}

func (s *sum) isFull() bool { return len(s.Rows) >= s.mostRows }

// addRows lets its caller change the labels of each group and key. Devices are the caller's to translate.
func (s *sum) addRows(r *Run, regroup func(event.Group) event.Group, relabel func(*Key)) error {
	names := &summand{copier: newCopier(&s.Builder, &r.Catalog), sum: s, stacks: make([]event.StackID, len(r.Catalog.Stacks)+1)}
	groups := []event.GroupID{s.Threads(regroup(event.Group{}))}
	for _, group := range r.Catalog.Groups {
		groups = append(groups, s.Threads(regroup(group)))
	}
	kernels := []event.KernelID{0}
	for _, kernel := range r.Catalog.Kernels {
		kernels = append(kernels, s.Kernel(kernel))
	}
	sites, together := names.matchSites(r.Rows)
	for i := range r.Rows {
		row := &r.Rows[i]
		if s.total.Add(&row.Values); isOutOfRange(&s.total) {
			return errors.New("with it, the sums are too large")
		}
		key := row.Key
		key.Group, key.Leaf.Kernel, key.Site, key.Together = groups[key.Group], kernels[key.Leaf.Kernel], sites[key.Site], together[key.Together]
		relabel(&key)
		isRare := s.isFull() && time.Duration(max(row.Wait, row.WaitCause, row.GPUIdle, row.GPUTime, row.HostTime, row.Gain)) < r.Wall/50
		key.Stack, key.Captured, key.Meanwhile = names.stack(key.Stack, isRare), names.stack(key.Captured, isRare), names.stack(key.Meanwhile, isRare)
		s.Add(key, &row.Values)
	}
	return nil
}

// relabel changes the key of every row so far.
func (s *sum) relabel(change func(*Key)) {
	rows := s.Rows
	s.Rows, s.rows = nil, nil
	for i := range rows {
		change(&rows[i].Key)
		s.Add(rows[i].Key, &rows[i].Values)
	}
}

func (s *sum) finish() *Run {
	slices.SortStableFunc(s.Rows, func(a, b Row) int { return cmp.Compare(a.Stack, b.Stack) })
	return s.Finish()
}

// summand translates the stacks and sites of one run.
type summand struct {
	*copier
	sum    *sum
	stacks []event.StackID
}

// matchSites matches sites with those of the other runs by their stacks, and numbers
// a group as its last member.
func (t *summand) matchSites(rows []Row) (sites, together map[int32]int32) {
	waiters, last := map[int32]event.StackID{}, map[int32]int32{}
	var numbers []int32
	for i := range rows {
		row := &rows[i]
		if _, known := waiters[row.Site]; row.Site != 0 && !known && row.Wait+row.Syncs > 0 {
			waiters[row.Site], numbers = row.Stack, append(numbers, row.Site)
			last[row.Together] = max(last[row.Together], row.Site)
		}
	}
	slices.Sort(numbers)
	sites, together = map[int32]int32{}, map[int32]int32{}
	for _, site := range numbers {
		stack := t.stack(waiters[site], false)
		if t.sum.sites[stack] == 0 {
			t.sum.sites[stack] = int32(len(t.sum.sites) + 1)
		}
		sites[site] = t.sum.sites[stack]
	}
	for group, site := range last {
		together[group] = sites[site]
	}
	delete(together, 0)
	return sites, together
}

// stack cuts a rare one that is new to the callers that the sum has.
func (t *summand) stack(id event.StackID, isRare bool) event.StackID {
	if id == 0 || t.stacks[id] != 0 {
		return t.stacks[id]
	}
	stack := t.from.Stacks[id-1]
	stack.Locations = t.frames(stack.Locations)
	if isRare {
		stack.Locations = t.sum.shorten(stack.Locations)
		return t.to.Stack(stack)
	}
	t.stacks[id] = t.to.Stack(stack)
	return t.stacks[id]
}

var callersSeed = maphash.MakeSeed()

// shorten keeps the known callers, and under them the frames that stand for no code, such as the CUDA call.
func (s *sum) shorten(frames []event.LocationID) []event.LocationID {
	step := func(hash uint64, id event.LocationID) uint64 {
		return maphash.Comparable(callersSeed, [2]uint64{hash, uint64(id)})
	}
	if s.callers == nil {
		s.callers = map[uint64]bool{}
	}
	for _, stack := range s.Catalog.Stacks[s.stacksNoted:] {
		var hash uint64
		for _, id := range slices.Backward(stack.Locations) {
			hash = step(hash, id)
			s.callers[hash] = true
		}
	}
	s.stacksNoted = len(s.Catalog.Stacks)
	unknown := len(frames)
	for hash := uint64(0); unknown > 0; unknown-- {
		if hash = step(hash, frames[unknown-1]); !s.callers[hash] {
			break
		}
	}
	kept := slices.DeleteFunc(frames[:unknown], func(id event.LocationID) bool { return s.Catalog.Locations[id-1].IsCode() })
	return append(kept, frames[unknown:]...)
}
