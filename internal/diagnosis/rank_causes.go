package diagnosis

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"gpublame/internal/diagnosis/sites"
)

const allKernels = "all kernels"

// evidence is a measure of what a rank did, the most telling first.
type evidence int

const (
	onGPU         evidence = iota // its GPU's work and idle time
	inCollectives                 // what it did more of than the others before it came last
	onHost                        // samples of its main thread, for a GPU that is shared or not timed
	happensOnce                   // one-off idle time
	evidenceKinds
)

// causeKey is the same on every rank that runs the same code.
type causeKey struct {
	work     string
	pattern  string // only one that is the same anywhere
	function sites.Key
}

type cause struct {
	time    time.Duration
	gaps    int64
	largest time.Duration // the sample that the rest is of
	pattern string
	line    sites.Site
	inside  string
	beside  float64 // the part of the time that is not known to be inside that
}

// causeOf goes by the function, whether it ran, slept or had no core.
func (a *analysis) causeOf(s *sample, pattern string, explained int) (causeKey, cause) {
	shownAs := pattern
	if explained == 0 {
		shownAs = patternCode
	}
	line, at := a.shownLine(s, shownAs, explained)
	found := cause{pattern: pattern, line: line, inside: calleeOf(s, at)}
	switch {
	case s.Meanwhile != 0 && !slices.ContainsFunc(s.stack, sites.Frame.IsUsers):
		found.line, found.inside = a.stackOf(s.Meanwhile).Site(), ""
	case s.Meanwhile != 0:
		found.inside = a.stackOf(s.Meanwhile).Site().String()
	case s.site.AnyLine() != line.AnyLine():
		found.inside = s.site.String()
	}
	if isSameAnywhere(pattern) {
		found.inside = ""
		return causeKey{pattern: pattern}, found
	}
	return causeKey{function: found.line.Key()}, found
}

func isSameAnywhere(pattern string) bool {
	return pattern == patternLaunches || pattern == patternGC || pattern == patternGIL
}

func (c *cause) add(more cause) {
	sum, gaps := c.time+more.time, c.gaps+more.gaps
	weight := more.time
	// Having no core says least about what the code is.
	if more.pattern == patternNoCPU {
		weight /= 2
	}
	before := *c
	if weight = cmp.Or(more.largest, weight); weight >= c.largest {
		*c = more
		c.largest = weight
	}
	c.time, c.gaps, c.beside = sum, gaps, (before.timeBeside(c.inside)+more.timeBeside(c.inside))/float64(max(sum, 1))
}

func (c *cause) timeBeside(inside string) float64 {
	if c.inside != inside {
		return float64(c.time)
	}
	return float64(c.time) * c.beside
}

// spread is a cause over several ranks.
type spread struct {
	cause
	most time.Duration // on one rank
}

func sumCauses(ranks []RankSums, kind evidence) *table[causeKey, spread] {
	var sums table[causeKey, spread]
	for _, rank := range ranks {
		for _, key := range sortedKeys(rank.causes[kind]) {
			sum, found := sums.at(key), rank.causes[kind][key]
			sum.add(found)
			sum.most = max(sum.most, found.time)
		}
	}
	return &sums
}

func sortedKeys(causes map[causeKey]cause) []causeKey {
	return slices.SortedFunc(maps.Keys(causes), func(a, b causeKey) int {
		return cmp.Or(cmp.Compare(a.work, b.work), cmp.Compare(a.pattern, b.pattern),
			cmp.Compare(a.function.File, b.function.File), cmp.Compare(a.function.Function, b.function.Function))
	})
}

// ownCauses returns what a rank spends more time on than the others, by the first
// evidence that accounts for half of its lateness.
func (a *analysis) ownCauses(late RankSums, others []RankSums, lateness time.Duration) []LateCause {
	for kind := range evidenceKinds {
		usual := sumCauses(others, kind)
		var causes []LateCause
		var explained time.Duration
		for _, key := range sortedKeys(late.causes[kind]) {
			found := a.lateCause(key, late.causes[kind][key])
			found.evidence = kind
			if found.Others = usual.find(key).time / time.Duration(len(others)); found.Time > found.Others {
				causes = append(causes, found)
			}
			explained += found.Time - found.Others
		}
		if explained < lateness/2 {
			continue
		}
		excess := func(c LateCause) time.Duration { return c.Time - c.Others }
		sortBy(causes, excess)
		// A slow GPU is slow in every kernel, and none stands out.
		if more := late.compute - meanOver(others, func(r *RankSums) time.Duration { return r.compute }); kind == onGPU && more >= explained/2 && excess(causes[0]) < more/2 {
			causes = slices.DeleteFunc(causes, func(c LateCause) bool { return c.Pattern == patternGPUWork })
			all := a.lateCause(causeKey{work: allKernels}, cause{time: late.compute})
			all.Others = late.compute - more
			causes = append([]LateCause{all}, causes...)
		}
		n := 1
		for n < min(len(causes), mostLateCause) && excess(causes[n]) >= lateness/5 {
			n++
		}
		return causes[:n]
	}
	// In a trace of a step or two, what held the rank up may have come before the first.
	began, span := meanOver(others, func(r *RankSums) time.Duration { return r.began }), meanOver(others, func(r *RankSums) time.Duration { return r.span })
	// The others' first wait may be warm-up, which their spans leave out.
	wall := func(r *RankSums) time.Duration { return r.end.Sub(r.start) }
	later := min(late.began-began, max(span-late.span, meanOver(others, wall)-wall(&late)))
	if later < lateness/2 {
		return nil
	}
	advice := a.adviceOnRanks(causeLateRank, patternBeganLater)
	return []LateCause{{Place: Place{Time: later}, Pattern: patternBeganLater, Title: "for a reason from before its first step", Fix: advice.fix}}
}

func meanOver(ranks []RankSums, of func(*RankSums) time.Duration) (mean time.Duration) {
	for i := range ranks {
		mean += of(&ranks[i]) / time.Duration(len(ranks))
	}
	return mean
}

// sharedCause is for ranks whose collectives cannot be matched, such as those on the host. It looks for stalls that ranks have in only some steps. Unless they come
// in the same steps, each holds up all ranks, and even the first of the ranks, which
// are in order of waiting, must have waited that long.
func (a *analysis) sharedCause(ranks []RankSums, span time.Duration) (shared LateCause, cost time.Duration) {
	n, typical := float64(len(ranks)), ranks[len(ranks)/2]
	for _, kind := range []evidence{onGPU, onHost} {
		sums := sumCauses(ranks, kind)
		for i, sum := range sums.values {
			key, mean := sums.keys[i], float64(sum.time)/n
			var expected float64
			switch chance := float64(sum.gaps) / n / float64(max(typical.steps, 1)); {
			case key.work != "" || float64(sum.most) > 0.75*float64(sum.time):
			case sum.gaps == 0 && key.pattern == patternGC:
				// With no count, many ranks' small collections must not pass for a few long ones.
				expected = min(mean*min(n-1, 7), float64(typical.waited))
			case sum.gaps > 0 && chance <= occasional && sum.time/time.Duration(sum.gaps) >= longStall:
				stall := float64(sum.time) / float64(sum.gaps)
				expected = stall*float64(typical.steps)*(1-math.Pow(1-chance, n)) - mean
			case key.pattern == patternGC:
				// Collections strike at random, however many small ones there are.
				expected = min(mean, float64(typical.waited))
			}
			wait := time.Duration(expected)
			if wait >= Fraction(span, lateEnough, 100) && wait >= typical.waited/4 && ranks[0].waited >= wait/2 && min(wait, typical.waited) > cost {
				shared, cost = a.lateCause(key, sum.cause), min(wait, typical.waited)
				shared.Time, shared.Count = time.Duration(mean), sum.gaps
			}
		}
		if cost > 0 {
			break
		}
	}
	return a.strikingInTurn(shared), cost
}

// strikingInTurn gives host code the fix that suits a stall which goes round.
func (a *analysis) strikingInTurn(c LateCause) LateCause {
	if c.Fix = a.adviceOnRanks(causeInTurn, c.Pattern).fix; c.Pattern == patternGC {
		// It strikes wherever the program stands.
		c.Site, c.Source = sites.Site{}, ""
	}
	return c
}

func (a *analysis) lateCause(key causeKey, c cause) LateCause {
	found := LateCause{Place: Place{Site: c.line, Source: a.sources.line(c.line), Time: c.time, Count: c.gaps}, Pattern: c.pattern, Inside: c.inside, key: key, beside: c.beside}
	if key.work != "" {
		found.Pattern, found.Title = patternGPUWork, "longer GPU work, in "+key.work
		found.Fix = a.adviceOnRanks(causeSlowGPU, "").fix
		return found
	}
	advice := a.advice.find(a.idleClues(c.pattern))
	found.Title, found.Fix = advice.why, advice.fix
	return found
}
