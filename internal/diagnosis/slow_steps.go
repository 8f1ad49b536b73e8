package diagnosis

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"gpublame/attribution/event"
	"gpublame/attribution/loops"
	"gpublame/internal/diagnosis/sites"
	"gpublame/internal/present/screen"
	"gpublame/internal/run"
)

// SlowStep is a step far above the median.
type SlowStep struct {
	Step   int64         `json:"step"` // from 0
	Time   time.Duration `json:"time_ns"`
	Causes []SlowCause   `json:"causes"` // the largest first; none if nothing sampled or timed explains it
}

// SlowCause is host code or GPU work that took longer than in a usual step.
type SlowCause struct {
	Kind   string        `json:"kind"` // "host" or "gpu"
	Site   sites.Site    `json:"site"`
	What   string        `json:"what,omitempty"` // the kernel, or what the host code was doing or had called
	Excess time.Duration `json:"excess_ns"`
}

const mostSlowSteps = 10

// slowCauses joins those that a user would take for one. It takes the functions of the run's other loops.
func (a *analysis) slowCauses(found []loops.Cause, frames *frameReader, otherLoops []sites.Site) []SlowCause {
	causes := []SlowCause{}
	for _, cause := range found {
		stack, call := frames.read(cause.Frames)
		next := SlowCause{Kind: "gpu", Site: stack.Site(), What: event.Printable(cause.Kernel), Excess: time.Duration(cause.Excess)}
		if !cause.OnGPU {
			next.Kind = "host"
			next.Site, next.What = a.activityOf(stack, call, cause.Blocked)
			// All that its stacks share may be the start of their thread.
			if isOnlyLibraries(stack) {
				next.Site = sites.Site{Function: libraryCode}
			}
		}
		// Such as an evaluation between two steps, which says more than any of its callees.
		if i := slices.IndexFunc(stack, func(f sites.Frame) bool { return slices.Contains(otherLoops, f.Where().AnyLine()) }); i >= 0 && stack[i].Where() != next.Site {
			if next.What == "" && !cause.OnGPU {
				next.What = "in " + next.Site.Function
			}
			next.Site = stack[i].Where()
		}
		if i := slices.IndexFunc(causes, func(c SlowCause) bool { return c.Kind == next.Kind && c.Site == next.Site }); i >= 0 {
			causes[i].Excess += next.Excess
		} else {
			causes = append(causes, next)
		}
	}
	sortBy(causes, func(c SlowCause) time.Duration { return c.Excess })
	return causes
}

func sampleOfCause(stack sites.Stack, call string, isBlocked bool) *sample {
	s := &sample{Row: new(run.Row), stack: stack, call: call, site: stack.Site()}
	s.State = event.Running
	if isBlocked {
		s.State = event.Blocked
	}
	return s
}

// inFirstRuns is how much of a pattern's time no edit can save, since lines such as those of an evaluation ran for the first time.
func (a *analysis) inFirstRuns(pattern string) (sum time.Duration) {
	if !propertiesOf(pattern).isOfFirstRun || len(a.run.Loops) == 0 {
		return 0
	}
	frames := newFrameReader(nil)
	for _, step := range a.run.Loops[0].Longest {
		for _, cause := range step.Causes {
			if !cause.First || cause.OnGPU {
				continue
			}
			stack, call := frames.read(cause.Frames)
			if its, _ := a.patternOf(sampleOfCause(stack, call, cause.Blocked)); its == pattern {
				sum += time.Duration(cause.Excess)
			}
		}
	}
	return sum
}

// activityOf says where host code was and what it was doing, as the findings about idle time do.
func (a *analysis) activityOf(stack sites.Stack, call string, isBlocked bool) (sites.Site, string) {
	s := sampleOfCause(stack, call, isBlocked)
	if pattern, _ := a.patternOf(s); pattern != patternCode {
		return s.site, a.adviceOnIdle(nil, pattern).why
	}
	if call != "" {
		return s.site, "in " + call
	}
	if line, _ := a.shownLine(s, patternCode, 0); line.AnyLine() != s.site.AnyLine() {
		return line, "in " + s.site.Function
	}
	return s.site, ""
}

// Why names the largest causes of a slow step. No name is given more than some columns.
func (s *SlowStep) Why(most, columns int) string {
	var causes []string
	for _, c := range s.Causes[:min(most, len(s.Causes))] {
		where, excess := screen.Clip(c.Site.String(), columns), screen.Duration(c.Excess)
		more := " more at "
		if c.Site.Function == libraryCode {
			more = " more in "
		}
		switch {
		case c.Kind == "gpu":
			causes = append(causes, excess+" more of "+screen.Clip(cmp.Or(c.What, "GPU work"), columns)+" from "+where)
		case c.What != "":
			causes = append(causes, excess+more+where+", "+c.What)
		default:
			causes = append(causes, excess+more+where)
		}
	}
	return cmp.Or(strings.Join(causes, "; "), "and no sample or GPU time shows why")
}
