package diagnosis

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"gpublame/attribution/event"
	"gpublame/attribution/loops"
	"gpublame/internal/diagnosis/sites"
	"gpublame/internal/present/screen"
	"gpublame/internal/run"
)

// Loop is a loop of steps. Its times leave out warm-up and waits for requests.
type Loop struct {
	// The first line of its body that reaches the GPU. The loop is around that, in the same
	// function or around the call at CalledAt.
	Site     sites.Site `json:"site"`
	CalledAt sites.Site `json:"called_at,omitzero"`
	Serves   bool       `json:"serves"` // its steps are requests

	Steps  int64         `json:"steps"`
	WarmUp int64         `json:"warm_up_steps"` // of those
	Time   time.Duration `json:"time_ns"`
	Median time.Duration `json:"median_ns"`
	P99    time.Duration `json:"p99_ns"`

	Slow      []SlowStep `json:"slow"`       // the slowest first
	SlowSteps int64      `json:"slow_steps"` // about how many there are in all
	SlowEvery int64      `json:"slow_every"` // 0 unless they come regularly
	Drift     *Drift     `json:"drift,omitempty"`

	Measured  *loops.Loop  `json:"-"`
	functions []sites.Site // its own, and its callers
}

// Drift is the usual time of a step early in a run and late, where steps get slower.
type Drift struct {
	First time.Duration `json:"first_ns"`
	Last  time.Duration `json:"last_ns"`
}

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

// MainLoop returns the longest loop, or nil if the run has none.
func (r *Report) MainLoop() *Loop {
	if len(r.Loops) == 0 {
		return nil
	}
	return &r.Loops[0]
}

// PerStep divides a time of the part that repeats among the steps of the longest loop.
func (r *Report) PerStep(total time.Duration) time.Duration {
	if len(r.Loops) == 0 {
		return 0
	}
	return total / time.Duration(r.Loops[0].Steps)
}

// StepsAgainst returns how many times the steps of another run of the program this one took, or 1 if they
// do not compare so. A change can make another loop look like that of the steps; launches then tell.
func (r *Report) StepsAgainst(other *Report) float64 {
	own, others := r.MainLoop(), other.MainLoop()
	if own == nil || others == nil {
		return 1
	}
	steps, launches := float64(own.Steps)/float64(others.Steps), float64(r.loopLaunches+1)/float64(other.loopLaunches+1)
	if own.Site.Key() != others.Site.Key() && math.Abs(math.Log(launches/steps)) > math.Abs(math.Log(launches)) {
		return 1
	}
	return steps
}

// Unit is what the loop's steps are called.
func (l *Loop) Unit() string {
	if l.Serves {
		return "request"
	}
	return "step"
}

// frameReader makes stacks of the frames that come with loops, which are in no catalog.
type frameReader struct {
	catalog event.Catalog
	finder  *sites.Finder
}

func newFrameReader(mine []string) *frameReader {
	r := new(frameReader)
	r.finder = sites.NewFinder(&r.catalog, mine)
	return r
}

func (r *frameReader) read(frames []loops.Frame) (stack sites.Stack, call string) {
	var locations []event.LocationID
	for _, f := range frames {
		location := event.Location{Lines: []event.Line{{Function: event.Printable(f.Function), File: event.Printable(f.File), Line: f.Line}}}
		if f.Module != "" {
			r.catalog.Modules = append(r.catalog.Modules, event.Module{Path: event.Printable(f.Module)})
			location.Module = event.ModuleID(len(r.catalog.Modules))
		}
		r.catalog.Locations = append(r.catalog.Locations, location)
		locations = append(locations, event.LocationID(len(r.catalog.Locations)))
	}
	r.catalog.Stacks = append(r.catalog.Stacks, event.Stack{Locations: locations})
	return r.finder.Append(nil, event.StackID(len(r.catalog.Stacks)))
}

func (a *analysis) addLoops(r *Report, options Options) {
	r.Loops, r.loopLaunches = a.loops(newFrameReader(options.Mine)), a.launches.count
	phases := a.rollUp(byPhase, r.MainLoop())
	if r.Phases = phases.Parts; options.By == byPhase {
		r.Rollup = phases
	} else if options.By != "" {
		r.Rollup = a.rollUp(options.By, r.MainLoop())
	}
}

func (a *analysis) loops(frames *frameReader) []Loop {
	all := []Loop{}
	for i := range a.run.Loops {
		measured := &a.run.Loops[i]
		stack, _ := frames.read(measured.Frames)
		slow, count := measured.Slow()
		l := Loop{
			Site: stack.Site(), Serves: measured.Serves, Steps: measured.Steps, WarmUp: measured.WarmUp,
			Time: time.Duration(measured.Time), Median: time.Duration(measured.Median()), P99: time.Duration(measured.Times.Quantile(0.99)),
			Slow: []SlowStep{}, SlowSteps: count, SlowEvery: measured.SlowEvery(), Measured: measured,
		}
		for _, frame := range stack[max(stack.Index(), 0):] {
			l.functions = append(l.functions, frame.Where().AnyLine())
		}
		if callers := stack[stack.Index()+1:]; slices.ContainsFunc(callers, sites.Frame.IsUsers) {
			l.CalledAt = callers.Site()
		}
		if first, last, drifts := measured.Series.Drift(); drifts {
			l.Drift = &Drift{time.Duration(first), time.Duration(last)}
		}
		for _, step := range slow[:min(len(slow), mostSlowSteps)] {
			l.Slow = append(l.Slow, SlowStep{step.Number, time.Duration(step.Time), a.slowCauses(step.Causes, frames)})
		}
		l.takeOut(a.gpus.slowedInLoops, a.gpus.busy+a.gpus.idle+a.gpus.slowedInLoops)
		all = append(all, l)
	}
	return all
}

// takeOut shortens the loop by the recorder's share of all loops. A slow step loses no more than a usual one.
func (l *Loop) takeOut(cost, of time.Duration) {
	each := Fraction(l.Median, cost, of)
	l.Time, l.Median, l.P99 = l.Time-Fraction(l.Time, cost, of), l.Median-each, l.P99-each
	for i := range l.Slow {
		l.Slow[i].Time -= each
	}
	if l.Drift != nil {
		l.Drift.First, l.Drift.Last = max(l.Drift.First-each, 0), l.Drift.Last-each
	}
}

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
	if s.State = event.Running; isBlocked {
		s.State = event.Blocked
	}
	if pattern, _ := a.patternOf(s); pattern != patternCode {
		return a.advice.find(clues{"kind=idle": true, "pattern=" + pattern: true}).why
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

// addPerStep gives each saving as a share, and for one step.
func (r *Report) addPerStep() {
	for _, findings := range [][]Finding{r.Findings, r.NotWorthFixing} {
		for i := range findings {
			f := &findings[i]
			f.SavesPerStep = r.PerStep(f.Saves)
			if span := r.Verdict.Span(); span > 0 {
				f.SavesShare = float64(f.Saves) / float64(span)
			}
		}
	}
}

// Share gives a saving as a percentage, and for one step.
func (r *Report) Share(f Finding) string {
	share := fmt.Sprintf("%.0f%%", 100*f.SavesShare)
	if l := r.MainLoop(); l != nil {
		return share + ", " + screen.Duration(f.SavesPerStep) + " a " + l.Unit()
	}
	return share
}

// steps is of the longest loop, or 0.
func (a *analysis) steps() int64 {
	if len(a.run.Loops) == 0 {
		return 0
	}
	return a.run.Loops[0].Steps
}
