// Package loops finds the loops of a run and times their steps, with no annotation. Calls
// and samples go in, in the order of time; the loops that a user would name come out. Its
// memory depends on distinct stacks, not on the number of steps. docs/reference/steps.md has an outline.
//
// The stacks of launches and syncs form a tree, in which the lines of each function stand
// in the order that they are reached. A thread that goes back to an earlier line has
// found a loop, and every loop is timed. Which of them are loops of steps, rather than of
// layers or epochs, is decided when the result is wanted.
package loops

import (
	"cmp"
	"slices"
)

// Loop is a loop of steps. Profiles hold it as JSON. Times are in nanoseconds, and leave out
// warm-up and waits for requests. Of processes that run it side by side, it is the mean.
type Loop struct {
	ID     ID      `json:"-"`
	Frames []Frame `json:"frames"` // the first line of its body, and then some callers

	Steps  int64 `json:"steps"` // with those of the warm-up
	WarmUp int64 `json:"warm_up,omitempty"`
	Time   int64 `json:"time"`
	Serves bool  `json:"serves,omitempty"` // most steps follow a wait for a request

	Times   Histogram `json:"times"`
	Series  Series    `json:"series"`
	Longest []Step    `json:"longest,omitempty"` // of those well above the median, longest first

	added int64 // since the last Average
}

// ID names a loop in every replay of one recording. 0 is none.
type ID int32

// Frame is a line of a function. Module is set only for machine code.
type Frame struct {
	Function string `json:"function"`
	File     string `json:"file,omitempty"`
	Line     int64  `json:"line,omitempty"`
	Module   string `json:"module,omitempty"`
}

// Step is one turn of a loop.
type Step struct {
	Number int64   `json:"number"` // from 0
	Time   int64   `json:"time"`
	Causes []Cause `json:"causes,omitempty"` // the largest first
}

// Cause is something that took longer in a step than in those around it.
type Cause struct {
	Frames  []Frame `json:"frames"` // innermost first
	OnGPU   bool    `json:"on_gpu,omitempty"`
	Blocked bool    `json:"blocked,omitempty"` // the thread mostly was
	First   bool    `json:"first,omitempty"`   // its line had launched nothing before this step
	Kernel  string  `json:"kernel,omitempty"`  // if one kernel took the time
	Excess  int64   `json:"excess"`
}

// Timed is the number of steps that Time is made of.
func (l *Loop) Timed() int64 { return l.Steps - l.WarmUp }

// Median is the time of a usual step.
func (l *Loop) Median() int64 { return l.Times.Quantile(0.5) }

// SlowAbove is the time above which a step is slow: far from the median, both in
// itself and for how much the steps vary.
func (l *Loop) SlowAbove() int64 {
	upper := 0.75
	if l.Times.Count() == fewestSteps {
		upper = 0.5 // the third quartile would be the slowest itself
	}
	median, low, high := l.Median(), l.Times.Quantile(0.25), l.Times.Quantile(upper)
	// A scheduler can take a few milliseconds from any step.
	noticeable := min(max(2*median, shortestStall), 5*shortestStall)
	return max(median+median/2, median+noticeable, high+3*(high-low))
}

// Slow returns the slowest of the slow steps, and about how many there are in all.
func (l *Loop) Slow() (slowest []Step, count int64) {
	limit := l.SlowAbove()
	slowest = slices.DeleteFunc(slices.Clone(l.Longest), func(s Step) bool { return s.Time <= limit })
	if len(slowest) < mostLongest {
		return slowest, int64(len(slowest))
	}
	return slowest, max(mostLongest, l.Times.CountAbove(limit)*l.Timed()/max(l.Times.Count(), 1))
}

// SlowEvery returns n if most of the time that slow steps lose is lost every n steps, and otherwise 0.
func (l *Loop) SlowEvery() int64 {
	slow, count := l.Slow()
	if len(slow) < 3 {
		return 0
	}
	// Only the slowest are kept, so the period may be less than any distance between them.
	guess, median := l.Steps/count, l.Median()
	periods := []int64{guess - 1, guess, guess + 1}
	var allLost int64
	for i, s := range slow {
		allLost += s.Time - median
		for _, slower := range slow[:i] {
			periods = append(periods, max(s.Number-slower.Number, slower.Number-s.Number))
		}
	}
	slices.Sort(periods)
	standsFor := (count + int64(len(slow)) - 1) / int64(len(slow))
	// The longest is taken, since its divisors fit as well.
	for _, period := range slices.Backward(slices.Compact(periods)) {
		if period < 2 {
			break
		}
		steps, lost := map[int64]int64{}, map[int64]int64{}
		for _, s := range slow {
			at := s.Number % period
			steps[at], lost[at] = steps[at]+1, lost[at]+s.Time-median
			seldomSkips := steps[at] >= 3 && 3*steps[at]*standsFor >= 2*(l.Steps/period)
			if seldomSkips && lost[at] >= allLost/4*3 {
				return period
			}
		}
	}
	return 0
}

// StepsOfLongest counts the steps of the first loop, and of those that are the same code called from another line.
func StepsOfLongest(all []Loop) (steps int64) {
	body := func(l *Loop) []Frame {
		if own := slices.IndexFunc(l.Frames, func(f Frame) bool { return f.isOwnSource() }); own >= 0 {
			return l.Frames[:own+1]
		}
		return l.Frames
	}
	for i := range all {
		if slices.Equal(body(&all[i]), body(&all[0])) {
			steps += all[i].Steps
		}
	}
	return steps
}

// IsSameCode reports whether two runs' loops are one loop of one program.
func (l *Loop) IsSameCode(other *Loop) bool { return slices.Equal(l.Frames, other.Frames) }

// Add takes in the steps of the same loop in another period, or in another process.
// Sum or Average must follow.
func (l *Loop) Add(more *Loop) {
	l.Steps, l.WarmUp, l.Time, l.Serves = l.Steps+more.Steps, l.WarmUp+more.WarmUp, l.Time+more.Time, l.Serves || more.Serves
	l.added++
	l.Times = l.Times.With(more.Times)
	l.Series = l.Series.With(more.Series)
	l.Longest = longestOf(slices.Concat(l.Longest, more.Longest))
}

// Sum leaves what has been added as it is.
func (l *Loop) Sum() { l.added = 0 }

// Average turns what has been added into the mean.
func (l *Loop) Average() {
	n := l.added + 1
	l.Steps, l.WarmUp, l.Time, l.added = (l.Steps+n/2)/n, l.WarmUp/n, l.Time/n, 0
}

// IsValid says whether a loop from a file is safe to compute with.
func (l *Loop) IsValid() bool {
	const most = 1 << 56
	inRange := func(values ...int64) bool { return slices.Min(values) >= 0 && slices.Max(values) <= most }
	var count, sum int64
	for _, b := range l.Times {
		count, sum = count+b[0], sum+b[1]
		if !inRange(b[0]-1, b[1], count, sum) {
			return false
		}
	}
	return inRange(l.WarmUp, l.Timed()-1, l.Steps, l.Time, l.Series.First, count-1) && len(l.Longest) <= mostLongest && len(l.Series.Points) <= mostPoints &&
		l.Series.Shift < 48 && l.Series.First < most>>l.Series.Shift &&
		!slices.ContainsFunc(l.Series.Points, func(p Point) bool { return !inRange(p[:]...) }) &&
		!slices.ContainsFunc(l.Longest, func(s Step) bool { return !inRange(s.Number, s.Time) })
}

// longestOf keeps one step of each number, since a late rank makes all ranks' step slow.
func longestOf(steps []Step) []Step {
	slices.SortStableFunc(steps, func(a, b Step) int { return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.Number, b.Number)) })
	var kept []Step
	for _, step := range steps {
		i := slices.IndexFunc(kept, func(other Step) bool { return other.Number == step.Number })
		if i < 0 && len(kept) < mostLongest {
			kept = append(kept, step)
		} else if i >= 0 && hostExcess(step) > hostExcess(kept[i]) {
			kept[i].Causes = step.Causes // the others only waited for it, in a collective
		}
	}
	for i := mostExplained; i < len(kept); i++ {
		kept[i].Causes = nil
	}
	return kept
}

func hostExcess(step Step) (sum int64) {
	for _, cause := range step.Causes {
		if !cause.OnGPU {
			sum += cause.Excess
		}
	}
	return sum
}

// Sort puts the longest loop first.
func Sort(all []Loop) {
	slices.SortStableFunc(all, func(a, b Loop) int { return cmp.Compare(b.Time, a.Time) })
}
