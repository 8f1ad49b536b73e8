package collective

import (
	"maps"
	"slices"
)

// This file finds the collectives that no table names: kernels that end together on all ranks,
// though they start apart.

const (
	leastRuns = 3
	// The starts must be this many times as far apart as the ends.
	apart = 4
	// On average the longest run must exceed the shortest by this much, and by a quarter.
	noticeable = 50_000
)

func (j *Job) learn() {
	if len(j.Members) < 2 {
		return
	}
	runs := j.runsOfSuspects()
	for _, kernel := range slices.Sorted(maps.Keys(runs)) {
		var common [][]*Entry
		for _, number := range slices.Sorted(maps.Keys(runs[kernel])) {
			if entries := runs[kernel][number]; len(entries) == len(j.Members) {
				common = append(common, entries)
			}
		}
		if len(common) >= leastRuns && lengthsDiffer(common) && j.endTogether(common) {
			j.isLearnt[kernel], j.Learnt = true, append(j.Learnt, kernel)
		}
	}
}

// runsOfSuspects returns each member's entry, by kernel and number, as far as all members have it.
func (j *Job) runsOfSuspects() map[string]map[uint32][]*Entry {
	runs := map[string]map[uint32][]*Entry{}
	for i, m := range j.Members {
		for n := range m.Suspects.Entries {
			e := &m.Suspects.Entries[n]
			a := &m.Activities[e.Activity]
			if a.Kind != Suspect || len(runs[a.Kernel][e.Number]) != i {
				continue
			}
			if runs[a.Kernel] == nil {
				runs[a.Kernel] = map[uint32][]*Entry{}
			}
			runs[a.Kernel][e.Number] = append(runs[a.Kernel][e.Number], e)
		}
	}
	return runs
}

func spread(entries []*Entry, of func(member int, e *Entry) int64) int64 {
	least, most := of(0, entries[0]), of(0, entries[0])
	for i, e := range entries {
		least, most = min(least, of(i, e)), max(most, of(i, e))
	}
	return most - least
}

func lengthsDiffer(runs [][]*Entry) bool {
	var excess, all int64
	for _, entries := range runs {
		excess, all = excess+spread(entries, func(_ int, e *Entry) int64 { return e.Length() }), all+entries[0].Length()
	}
	return excess/int64(len(runs)) >= noticeable && excess >= all/4
}

func startOf(e *Entry) int64 { return e.Start }
func endOf(e *Entry) int64   { return e.End }

func (j *Job) endTogether(runs [][]*Entry) bool {
	hasOneClock := len(j.Meetings) > 0 || !slices.ContainsFunc(j.Members, func(m Member) bool { return m.Clock == 0 || m.Clock != j.Members[0].Clock })
	// With unknown offsets, only how the times vary from run to run is evidence.
	return areApart(runs, j.Offsets, j.Offsets) || !hasOneClock && areApart(runs, usualOffsets(runs, startOf), usualOffsets(runs, endOf))
}

// areApart says whether the starts are, and the ends are not, in most of the runs in which either are.
func areApart(runs [][]*Entry, ofStarts, ofEnds []int64) bool {
	var agree, all int
	for _, entries := range runs {
		starts := spread(entries, func(i int, e *Entry) int64 { return e.Start + ofStarts[i] })
		ends := spread(entries, func(i int, e *Entry) int64 { return e.End + ofEnds[i] })
		if max(starts, ends) >= noticeable {
			all++
		}
		if starts >= max(noticeable, apart*ends) {
			agree++
		}
	}
	return agree >= leastRuns && 2*agree > all
}

func usualOffsets(runs [][]*Entry, of func(*Entry) int64) (offsets []int64) {
	for member := range runs[0] {
		var all []int64
		for _, entries := range runs {
			all = append(all, of(entries[0])-of(entries[member]))
		}
		offsets = append(offsets, median(all))
	}
	return offsets
}
