package diagnosis

import (
	"math"
	"slices"
	"time"

	"gpublame/attribution/event"
	"gpublame/attribution/loops"
	"gpublame/internal/diagnosis/sites"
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

// MainLoop returns the longest loop, or nil if the run has none.
func (r *Report) MainLoop() *Loop {
	if len(r.Loops) == 0 {
		return nil
	}
	return &r.Loops[0]
}

// Steps is what a figure for one step is divided by: the steps of the longest loop, wherever it is called from.
func (r *Report) Steps() int64 { return r.steps }

// PerStep divides a time of the part that repeats among the steps.
func (r *Report) PerStep(total time.Duration) time.Duration {
	if r.steps == 0 {
		return 0
	}
	return total / time.Duration(r.steps)
}

// StepsAgainst returns how many times the steps of another run of the program this one took, or 1 if they
// do not compare so. A change can make another loop look like that of the steps; launches then tell.
func (r *Report) StepsAgainst(other *Report) float64 {
	own, others := r.MainLoop(), other.MainLoop()
	if own == nil || others == nil {
		return 1
	}
	steps, launches := float64(r.steps)/float64(other.steps), float64(r.loopLaunches+1)/float64(other.loopLaunches+1)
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
	r.Loops, r.steps, r.loopLaunches = a.loops(newFrameReader(options.Mine)), a.steps, a.launches.count
	phases := a.rollUp(byPhase, r)
	r.Phases = phases.Parts
	if options.By == byPhase {
		r.Rollup = phases
	} else if options.By != "" {
		r.Rollup = a.rollUp(options.By, r)
	}
}

func (a *analysis) loops(frames *frameReader) []Loop {
	all := []Loop{}
	var functions []sites.Site
	for i := range a.run.Loops {
		stack, _ := frames.read(a.run.Loops[i].Frames)
		functions = append(functions, stack.Site().AnyLine())
	}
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
		l.CalledAt = callerOfLoop(stack)
		if first, last, drifts := measured.Series.Drift(); drifts {
			l.Drift = &Drift{time.Duration(first), time.Duration(last)}
		}
		others := slices.DeleteFunc(slices.Clone(functions), func(f sites.Site) bool { return slices.Contains(l.functions, f) })
		for _, step := range slow[:min(len(slow), mostSlowSteps)] {
			l.Slow = append(l.Slow, SlowStep{step.Number, time.Duration(step.Time), a.slowCauses(step.Causes, frames, others)})
		}
		l.takeOut(a.gpus.slowedInLoops, a.gpus.busy+a.gpus.idle+a.gpus.slowedInLoops)
		all = append(all, l)
	}
	return all
}

// callerOfLoop passes over the lines of an installed trainer, server or launcher, unless all of the program is installed.
func callerOfLoop(stack sites.Stack) sites.Site {
	callers := stack[stack.Index()+1:]
	if own := slices.IndexFunc(callers, isProgramsOwn); own >= 0 {
		return callers[own].Where()
	}
	if slices.ContainsFunc(callers, sites.Frame.IsUsers) && !slices.ContainsFunc(stack, isProgramsOwn) {
		return callers.Site()
	}
	return sites.Site{}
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
