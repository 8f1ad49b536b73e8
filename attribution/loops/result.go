package loops

import (
	"cmp"
	"math"
	"slices"
)

// Span is a time in which a loop ran, from the end of its warm-up.
type Span struct{ Start, End int64 }

// candidate is a loop of steps, which may yet be taken for start-up.
type candidate struct {
	*nest
	result           Loop
	time             int64 // as that of the result, but in all of the run so far
	spans, hostSpans Spans
}

// Spans are in order, and apart.
type Spans []Span

// Overlap reports whether some of the time from one moment to another is in a span.
func (all Spans) Overlap(from, to int64) bool {
	i, _ := slices.BinarySearchFunc(all, from, func(s Span, time int64) int { return cmp.Compare(s.End, time) })
	return i < len(all) && all[i].Start <= to
}

func union(all Spans) (joined Spans) {
	slices.SortFunc(all, func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })
	for _, s := range all {
		if last := len(joined) - 1; last >= 0 && s.Start <= joined[last].End {
			joined[last].End = max(joined[last].End, s.End)
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}

func (all Spans) length() (sum float64) {
	for _, s := range all {
		sum += float64(s.End - s.Start)
	}
	return sum
}

// During is when loops ran: until their last calls returned, and until their work was done as well.
type During struct {
	Host, GPU Spans
	WarmUp    WarmUp // of the longest
}

// Result takes the steps since a time. It returns the loops that they belong to, longest first,
// and when loops ran. One may run although none of its steps has ended since.
func (t *Tracker) Result(steps Steps, since int64) (found []Loop, during During) {
	c := t.newChooser()
	var all []*candidate
	for _, n := range c.choose() {
		if next := c.describe(n, cmp.Or(steps[n.loop], new(loopSteps))); next.spans[len(next.spans)-1].End >= since || c.goesOn(n) {
			all = append(all, next)
		}
	}
	slices.SortStableFunc(all, func(a, b *candidate) int { return cmp.Compare(b.time, a.time) })
	if t.named == nil {
		all = c.withoutStartUp(all[:min(len(all), mostCandidates)])
	}
	for _, next := range all {
		during.Host, during.GPU = append(during.Host, next.hostSpans...), append(during.GPU, next.spans...)
		if c.goesOn(next.nest) {
			rest := Span{next.spans[len(next.spans)-1].Start, math.MaxInt64}
			during.Host, during.GPU = append(during.Host, rest), append(during.GPU, rest)
		}
		if next.result.Timed() > 0 && len(next.result.Times) > 0 {
			found = append(found, next.result)
		}
	}
	Sort(found)
	found = found[:min(len(found), mostShown)]
	during.Host, during.GPU = union(during.Host), union(during.GPU)
	if len(all) > 0 {
		during.WarmUp = all[0].warmUpSince(since)
	}
	return found, during
}

// goesOn says whether some thread's latest call was in a loop, in a run that has not ended.
func (c *chooser) goesOn(n *nest) bool {
	return !c.isOver && slices.ContainsFunc(n.lanes, func(l *lane) bool { return l.inside > 0 })
}

func (c *chooser) describe(n *nest, steps *loopSteps) *candidate {
	next := &candidate{nest: n, result: Loop{ID: n.id, Serves: 2*n.awaited >= n.turns}}
	result, warmUp := &next.result, map[*lane]int64{}
	switch {
	case n.first == nil:
		result.Frames = c.names.shown(c.named.first)
	case c.names.frames[n.first.frame].Function != c.names.frames[n.last.frame].Function:
		result.Frames = c.names.shown(pathOf(n.first.parent)) // the body is one line, and these are its callees
	default:
		result.Frames = c.names.shown(pathOf(n.first))
	}
	for _, l := range n.lanes {
		warmUp[l] = l.warmUp(n.isWhole)
		start := l.early[warmUp[l]].began.host
		next.spans = append(next.spans, Span{start, max(start, l.end)})
		next.hostSpans = append(next.hostSpans, Span{start, max(start, l.hostEnd)})
	}
	var sum timings
	sum.addAll(&steps.within)
	if n.isWhole {
		sum.addAll(&steps.whole)
	} else {
		sum.addAll(&steps.inside)
	}
	for _, early := range steps.early {
		if early.number < warmUp[early.lane] {
			result.WarmUp++
		} else {
			sum.add(early.number, early.lane.early[early.number].shown.of(n.isWhole))
		}
	}
	result.Times, result.Series = sum.times.histogram(), sum.series
	var time float64
	for _, b := range result.Times {
		time += float64(b[1])
	}

	// Processes that run the loop side by side take its steps together.
	apart := next.spans.length()
	next.spans, next.hostSpans = union(next.spans), union(next.hostSpans)
	lanes := max(1, int64(math.Round(apart/max(next.spans.length(), 1))))
	result.Steps, result.WarmUp = (result.WarmUp+result.Times.Count()+lanes/2)/lanes, result.WarmUp/lanes
	result.Time = int64(min(time/float64(lanes), next.spans.length()))

	next.time = n.inside
	if n.isWhole {
		next.time = n.whole
	}
	for _, l := range n.lanes {
		for _, early := range l.early[:warmUp[l]] {
			next.time -= early.shown.of(n.isWhole)
		}
	}
	next.time = min(next.time/lanes, int64(next.spans.length()))

	for _, long := range steps.longest {
		if long.Number >= warmUp[long.lane] && isUnusual(long.Time, result.Median()) && (n.isWhole || !long.wentOutside) {
			result.Longest = append(result.Longest, long.Step)
		}
	}
	result.Longest = longestOf(result.Longest)
	return next
}

func isUnusual(time, median int64) bool { return time > median+median/4 }

// withoutStartUp takes and returns loops with the longest first.
func (c *chooser) withoutStartUp(all []*candidate) (kept []*candidate) {
	var time, gpuTime int64
	for _, n := range all {
		if slices.ContainsFunc(all, func(other *candidate) bool { return other.top != n.top && c.onlyServes(n, other) }) {
			continue
		}
		if len(kept) > 0 {
			share := int64(laterShare)
			if n.end() <= kept[0].spans[0].Start {
				share = earlierShare
			}
			if n.time < kept[0].time/share {
				continue
			}
		}
		kept, time, gpuTime = append(kept, n), time+max(n.onHost, n.shownTime), gpuTime+n.shownTime
	}
	// A few small launches in a row do not stand for a run whose work is elsewhere.
	if time < (c.total().shownTime-gpuTime)/4 {
		return nil
	}
	return kept
}

// end is when its last call returned.
func (n *candidate) end() int64 { return n.hostSpans[len(n.hostSpans)-1].End }

// onlyServes says whether a loop loads, tunes or warms up for another, or runs in its background.
func (c *chooser) onlyServes(n, other *candidate) bool {
	work, otherWork := n.kernels, other.kernels
	if c.isTimed {
		work, otherWork = n.kernelTime, other.kernelTime
	}
	switch {
	case n.kernels == 0:
		return other.kernels > 0
	case n.end() <= other.spans[0].Start:
		line := n.first
		if line.leaf != nil {
			line = line.parent
		}
		again := c.callsThrough(other.nest, line.frame)
		// Such as a check of the model, or the making of its data, before training.
		if again > 0 && n.optimizer == 0 && other.optimizer > 0 {
			return true
		}
		// Such as one that fills each weight with random numbers.
		if otherWork/earlierShare > work && n.sites < manySites && !n.syncsEachTurn() && n.model+n.graphs == 0 {
			return true
		}
		return otherWork > work && (2*n.novel > n.inside || again >= 4*c.between(line.fromLeaf, line.toLeaf).calls)
	case n.spans[0].Start < other.end():
		return otherWork/laterShare > work || n.isPartOf(other)
	}
	return false
}

// isPartOf says whether a loop is one thread's share of another's steps, which end in a sync.
func (n *candidate) isPartOf(other *candidate) bool {
	slack := (other.end() - other.spans[0].Start) / 5
	return other.syncsEachTurn() && other.kernels > 0 && !n.syncsEachTurn() && n.turns >= other.turns && n.lanes[0].process == other.lanes[0].process &&
		n.spans[0].Start >= other.spans[0].Start-slack && n.end() <= other.end()+slack
}

// callsThrough counts the calls in a loop's body that a line is among the callers of.
func (c *chooser) callsThrough(n *nest, frame frameID) (calls int64) {
	var visit func(at *node)
	visit = func(at *node) {
		if at.frame == frame {
			calls += c.between(at.fromLeaf, at.toLeaf).calls
			return
		}
		for _, child := range at.children {
			visit(child)
		}
	}
	if n.first.parent.frame == frame {
		return n.calls
	}
	for _, line := range n.first.parent.children[n.first.index : n.last.index+1] {
		visit(line)
	}
	return calls
}
