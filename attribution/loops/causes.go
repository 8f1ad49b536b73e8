package loops

import (
	"cmp"
	"maps"
	"slices"
	"sort"

	"gpublame/attribution/event"
)

// This file says what made a step slow, by setting its samples and its GPU work against
// those of the steps around it.

// history is the recent past. Slow steps are explained before it is let go of.
type history struct {
	samples, work []spent
	// Explaining may take only so much effort for each entry, however many steps are slow.
	credit int
}

// spent is a sample of a thread, or the GPU work of one of a process's calls.
type spent struct {
	time, length int64
	on           spentOn
	by           uint32
}

func (t *Tracker) remember(past []spent, next spent) []spent {
	if len(past) == longestHistory {
		t.explain()
		past = slices.Delete(past, 0, longestHistory/2)
	}
	// Pages take no memory until they are used, and growing step by step would use five times as many.
	if len(past) == cap(past) && len(past) >= longestHistory/64 {
		past = append(make([]spent, 0, longestHistory), past...)
	}
	t.history.credit = min(t.history.credit+1, longestHistory)
	return append(past, next)
}

// explain gives their causes to the unusual steps of what look like loops of steps so far.
func (t *Tracker) explain() {
	isNew := func(long *longTurn) bool { return !long.isExplained }
	hasNew := false
	for _, steps := range t.recent {
		hasNew = hasNew || slices.ContainsFunc(steps.longest, isNew)
	}
	if !hasNew {
		return
	}
	c := t.newChooser()
	for _, n := range c.choose() {
		t.weighWarmUp(n)
		steps := t.recent[n.loop]
		if steps == nil || !slices.ContainsFunc(steps.longest, isNew) {
			continue
		}
		described := c.describe(n, steps)
		// The limit may yet fall.
		median, limit := described.result.Median(), described.result.SlowAbove()/4*3
		if described.result.Timed() < fewestSteps {
			median, limit = n.inside/n.window.shown, 0 // a short period has too few
		}
		for _, long := range steps.longest[:min(len(steps.longest), mostExplained+mostWarmUp)] {
			if t.history.credit < -mostEffort {
				return
			}
			if start := described.spans[0].Start; isNew(long) && isUnusual(long.Time, median) && long.Time > limit && long.from >= start {
				long.Causes, long.isExplained = t.causesOf(long, median, Span{start, described.end()}, float64(n.timed)/float64(n.window.shown)), true
			}
		}
	}
}

// causesOf takes how many calls of a usual step have GPU times.
func (t *Tracker) causesOf(long *longTurn, median int64, loop Span, usualCalls float64) []Cause {
	const stepsAround = 8
	around := Span{max(loop.Start, long.from-stepsAround*median), max(long.to, min(loop.End, long.to+stepsAround*median))}
	perStep := min(1, float64(median)/float64(max(1, around.End-around.Start-(long.to-long.from))))
	// A host that runs ahead, or waits for requests, takes more or fewer steps in that time.
	var calls float64
	for _, next := range within(t.history.work, around) {
		if next.by == uint32(long.lane.process) && (next.time < long.from || next.time >= long.to) {
			calls++
		}
	}
	if calls > 0 && usualCalls > 0 {
		perStep = min(1, usualCalls/calls)
	}
	least := (long.Time - median) / 5
	var causes []Cause
	for i, past := range [][]spent{t.history.samples, t.history.work} {
		onGPU, by := i == 1, uint32(long.thread)
		if onGPU {
			by = uint32(long.lane.process)
		}
		excess := map[spentOn]float64{}
		for _, next := range within(past, around) {
			switch {
			case next.by != by:
			case next.time >= long.from && next.time < long.to:
				excess[next.on] += float64(min(next.length, long.Time))
			default:
				excess[next.on] -= float64(next.length) * perStep
			}
		}
		t.history.credit -= len(within(past, around)) + effortOfPath*len(excess)
		var all []share
		for _, on := range slices.SortedFunc(maps.Keys(excess), compareSpentOn) {
			all = append(all, share{on, t.names.path(on.stack), int64(excess[on])})
		}
		causes = append(causes, t.heaviest(all, 0, search{long.from, least, onGPU})...)
	}
	for i := range causes {
		causes[i].Excess = min(causes[i].Excess, long.Time-median)
	}
	slices.SortStableFunc(causes, func(a, b Cause) int { return cmp.Compare(b.Excess, a.Excess) })
	return causes[:min(len(causes), mostCauses)]
}

func within(past []spent, span Span) []spent {
	past = past[sort.Search(len(past), func(i int) bool { return past[i].time >= span.Start }):]
	return past[:sort.Search(len(past), func(i int) bool { return past[i].time >= span.End })]
}

type spentOn struct {
	stack     event.StackID
	kernel    event.KernelID
	isBlocked bool
}

func compareSpentOn(a, b spentOn) int {
	return cmp.Or(cmp.Compare(a.stack, b.stack), cmp.Compare(a.kernel, b.kernel))
}

// share is how much more time than usual went to a path. It may be less.
type share struct {
	spentOn
	path   []frameID
	excess int64
}

// under returns the shares whose paths have a frame at a depth. In a deep stack that is mostly all of them.
func under(all []share, depth int, frame frameID) []share {
	isElsewhere := func(s share) bool { return depth >= len(s.path) || s.path[depth] != frame }
	if !slices.ContainsFunc(all, isElsewhere) {
		return all
	}
	return slices.DeleteFunc(slices.Clone(all), isElsewhere)
}

// search is for the causes of a step.
type search struct {
	stepBegan, least int64
	onGPU            bool
}

// heaviest takes shares whose paths agree down to a depth. It follows each callee that has
// over a third of their excess.
func (t *Tracker) heaviest(all []share, depth int, in search) (causes []Cause) {
	byCallee := map[frameID]int64{}
	var total int64
	for _, s := range all {
		total += s.excess
		if depth < len(s.path) {
			byCallee[s.path[depth]] += s.excess
		}
	}
	rest, callees := total, slices.Sorted(maps.Keys(byCallee))
	for _, callee := range callees {
		if excess := byCallee[callee]; excess > max(in.least, total/3) {
			causes, rest = append(causes, t.heaviest(under(all, depth, callee), depth+1, in)...), rest-excess
		}
	}
	if depth == 0 || rest <= 0 {
		return causes
	}
	// What a callee leaves over is the same cause, unless it is large enough to be another.
	if len(causes) > 0 && rest <= max(in.least, total/3) {
		causes[0].Excess += rest
		return causes
	}
	path := all[0].path[:depth]
	toLine := t.names.toOwnLine(path)
	cause := Cause{Frames: t.names.shown(path), OnGPU: in.onGPU, Excess: rest}
	// Several lines of the program's outermost function have only the start of their thread in common.
	if len(callees) > 0 && len(toLine) == 0 {
		most := slices.MaxFunc(callees, func(a, b frameID) int { return cmp.Compare(byCallee[a], byCallee[b]) })
		if function := t.names.shown([]frameID{most})[0]; function.isOwnSource() {
			function.Line = 0
			cause.Frames = slices.Insert(cause.Frames, 0, function)
		}
	}
	firstCall, hasCalls := t.tree.root.firstCallUnder(toLine, &t.names)
	cause.First = hasCalls && firstCall >= in.stepBegan
	byKernel := map[event.KernelID]int64{}
	var blocked int64
	for _, s := range all {
		if s.isBlocked {
			blocked += s.excess
		}
		byKernel[s.kernel] += s.excess
		if len(causes) == 0 && 2*byKernel[s.kernel] > total {
			cause.Kernel = event.Printable(t.names.kernel(s.kernel))
		}
	}
	cause.Blocked = 2*blocked > total
	return append(causes, cause)
}
