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

// slowCauses joins those that a user would take for one.
func (a *analysis) slowCauses(found []loops.Cause, frames *frameReader) []SlowCause {
	causes := []SlowCause{}
	for _, cause := range found {
		stack, call := frames.read(cause.Frames)
		next := SlowCause{Kind: "gpu", Site: stack.Site(), What: event.Printable(cause.Kernel), Excess: time.Duration(cause.Excess)}
		if !cause.OnGPU {
			next.Kind, next.What = "host", a.activityOf(stack, call, cause.Blocked)
			// All that its stacks share may be the start of their thread.
			if isOnlyLibraries(stack) {
				next.Site = sites.Site{Function: libraryCode}
			}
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

// activityOf says what host code was doing, in the words of the findings about idle time.
func (a *analysis) activityOf(stack sites.Stack, call string, isBlocked bool) string {
	s := &sample{Row: new(run.Row), stack: stack, call: call}
	s.State = event.Running
	if isBlocked {
		s.State = event.Blocked
	}
	if pattern, _ := a.patternOf(s); pattern != patternCode {
		return a.adviceOnIdle(nil, pattern).why
	}
	if call != "" {
		return "in " + call
	}
	return ""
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
