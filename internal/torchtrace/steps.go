package torchtrace

import (
	"maps"
	"slices"
	"sort"
)

// This file says where steps begin. Attribution finds loops by the order of lines in a
// function, and a trace has no lines.

// signature is what tells a launch from most others of its step.
type signature struct {
	name   uint32
	blocks uint16
}

// firstCallsOfSteps returns indexes of calls, in order. With none, attribution is left to find the loops.
func (t *trace) firstCallsOfSteps() []int {
	marked, starts := t.spansOf(func(f *frame) bool { return f.isStep })
	// Work that was still queued when the trace began is the loop's too.
	if len(starts) > 0 {
		starts[0].start = t.first
	}
	if firsts := t.firstIn(t.launchesOf(marked), starts); len(firsts) > 0 {
		return firsts
	}
	main, updates := t.spansOf(func(f *frame) bool { return f.isOptimizer })
	if len(updates) < 2 && t.hasPython {
		return nil
	}
	if len(updates) == 0 {
		main = t.firstLauncher()
	}
	launches := t.launchesOf(main)
	if firsts := t.repeats(launches, len(updates)); len(firsts) > 0 || len(launches) == 0 {
		return firsts
	}
	// Each step but the first begins after an update. With no update, the trace is one step.
	ends := []interval{{end: t.last}}
	for _, update := range updates[:max(0, len(updates)-1)] {
		ends = append(ends, interval{update.end, t.last})
	}
	return t.firstIn(launches, ends)
}

// spansOf returns the thread that has most spans of some kind, and the outermost of those.
func (t *trace) spansOf(isOfKind func(*frame) bool) (on uint16, found []interval) {
	for _, thread := range t.threads {
		var own []interval
		for _, s := range thread.spans {
			if isOfKind(&t.frames.all[s.frame]) && (len(own) == 0 || s.end > own[len(own)-1].end) {
				own = append(own, interval{s.start, s.end})
			}
		}
		if len(own) > len(found) {
			on, found = thread.index, own
		}
	}
	return on, found
}

func (t *trace) firstLauncher() uint16 {
	if i := slices.IndexFunc(t.calls, func(c call) bool { return c.count > 0 }); i >= 0 {
		return t.calls[i].thread
	}
	return 0
}

func (t *trace) launchesOf(thread uint16) (launches []int) {
	for i := range t.calls {
		if c := &t.calls[i]; c.thread == thread && c.count > 0 {
			launches = append(launches, i)
		}
	}
	return launches
}

// firstIn returns the first launch in each interval that has one.
func (t *trace) firstIn(launches []int, intervals []interval) (firsts []int) {
	for _, in := range intervals {
		n := sort.Search(len(launches), func(i int) bool { return t.calls[launches[i]].start >= in.start })
		if n < len(launches) && t.calls[launches[n]].start < in.end {
			firsts = append(firsts, launches[n])
		}
	}
	return slices.Compact(firsts)
}

// repeats finds so many steps by a launch that comes once in each. For 0 steps it takes
// the lowest number that nearly all launches come a multiple of.
func (t *trace) repeats(launches []int, steps int) (firsts []int) {
	signatureAt := func(i int) signature {
		w := &t.work[t.calls[launches[i]].work]
		return signature{w.name, w.blocks}
	}
	counts := map[signature]int{}
	for i := range launches {
		counts[signatureAt(i)]++
	}
	if steps == 0 {
		steps = commonFactor(slices.Sorted(maps.Values(counts)), len(launches))
	}
	for i := 0; i < len(launches) && steps > 1; i++ {
		if counts[signatureAt(i)] == steps && (firsts == nil || signatureAt(i) == signatureAt(firsts[0])) {
			firsts = append(firsts, i)
		}
	}
	// What comes before it in every step belongs to that step.
	for back := 0; firsts != nil && firsts[0] > 0 && back < firsts[1]-firsts[0]-1; back++ {
		if slices.ContainsFunc(firsts, func(i int) bool { return signatureAt(i-1) != signatureAt(firsts[0]-1) }) {
			break
		}
		for i := range firsts {
			firsts[i]--
		}
	}
	for i, first := range firsts {
		firsts[i] = launches[first]
	}
	return firsts
}

// commonFactor takes counts in rising order, and their sum.
func commonFactor(counts []int, sum int) int {
	for _, factor := range slices.Compact(slices.Clone(counts)) {
		others := 0
		for _, count := range counts {
			if count%factor != 0 {
				others += count
			}
		}
		if factor > 1 && others <= sum/4 {
			return factor
		}
	}
	return 0
}
