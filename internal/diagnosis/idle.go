package diagnosis

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"time"

	"gpublame/internal/diagnosis/sites"
	"gpublame/pprofout"
)

const (
	// Gaps shorter than this on average lie between the launches of a burst.
	shortGap = 200 * time.Microsecond
	// Host code with less of the idle time than this, in short gaps, is part of the cost of launching.
	standsOut      = 15 // percent
	mostIdlePlaces = 3
)

// idleSums is what the host did while a GPU in use had no work.
type idleSums struct {
	traits map[*sites.Function]traits
	oneOff tally[string]
	paused time.Duration

	// In the part that the verdict is about:
	all    time.Duration
	groups table[idleKey, idleGroup]
}

type idleKey struct {
	pattern  string
	function sites.Site
}

type idleGroup struct {
	idle             time.Duration
	gaps             int64
	lines, meanwhile tally[sites.Site]
	deeper           tally[sites.Site] // the user's functions that the group's function called
	inside           tally[string]     // other callees
	clues            clues             // of the largest sample
	largest          time.Duration
}

func (a *analysis) addIdle(s *sample) {
	if s.idle == 0 && s.gaps == 0 || !a.gpus.ran(s) {
		return
	}
	if !s.counts && s.label(pprofout.LabelPhase) == pprofout.PhasePause {
		a.idle.paused += s.idle
		return
	}
	pattern, explained := a.patternOf(s)
	if pattern == patternCode && isShort(s.idle, s.gaps) && len(s.operators) > 0 {
		pattern = patternLaunches
	}
	line, at := a.shownLine(s, pattern, explained)
	if !s.counts {
		a.idle.oneOff.add(oneOffName(pattern, line), a.gpus.mean(s.idle))
		return
	}

	key := idleKey{pattern, line.AnyLine()}
	// These happen wherever the program stands, and its line is not to blame.
	if slices.Contains([]string{patternLaunches, patternGC, patternGIL, patternNoCPU, patternModuleLoad, patternDriverLock, patternUnknown}, pattern) {
		key.function = sites.Site{}
	}
	group := a.idle.groups.at(key)
	a.idle.all, group.idle, group.gaps = a.idle.all+s.idle, group.idle+s.idle, group.gaps+s.gaps
	group.lines.add(line, s.idle)
	if len(s.Meanwhile) > 0 {
		group.meanwhile.add(a.siteOf(s.Meanwhile), s.idle)
	}
	if group.clues == nil || s.idle > group.largest {
		group.clues, group.largest = cluesOf(s), s.idle
	}
	if s.site.AnyLine() != line.AnyLine() {
		group.deeper.add(s.site, s.idle)
	} else if pattern == patternPeers {
		group.inside.add(s.stack[explained-1].Name, s.idle)
	} else if callee := calleeOf(s, at); callee != "" && pattern != patternGC {
		group.inside.add(callee, s.idle)
	}
}

// isShort reports whether gaps, or kernels, are short on average.
func isShort(sum time.Duration, count int64) bool {
	return count > 0 && sum/time.Duration(count) < shortGap
}

// shownLine returns shownFrame, and its line if that is the user's.
func (a *analysis) shownLine(s *sample, pattern string, explained int) (line sites.Site, at int) {
	if at = a.shownFrame(s.stack, pattern, explained); at >= 0 && s.stack[at].IsUsers() {
		return s.stack[at].Where(), at
	}
	return s.site, at
}

// shownFrame returns the index of the frame that idle time is shown at, or -1.
// For plain host code that is the outermost function that launches nothing, so
// that a busy function and all that it calls are one finding.
func (a *analysis) shownFrame(stack sites.Stack, pattern string, explained int) int {
	at := stack[explained:].Index()
	if at < 0 {
		return -1
	}
	at += explained
	if pattern != patternCode {
		return at
	}
	found := at
	for i := at; i < len(stack); i++ {
		if !stack[i].IsLike(stack[at].Function) {
			continue
		}
		if a.launches.isCaller(stack[i]) {
			return found
		}
		found = i
	}
	return at
}

// Cython's symbols are too long to read, and every PyTorch module is called through these.
var plumbing = regexp.MustCompile(`^__pyx_|(^|\.)_(wrapped_)?call_impl$`)

// calleeOf names what the frame at an index had called, if that is known.
func calleeOf(s *sample, at int) string {
	if s.Leaf == pprofout.FrameLaunchLatency {
		return "launch latency"
	}
	if s.Leaf == pprofout.FrameUnsampled {
		return ""
	}
	if operator := outermost(s.operators); operator != "" {
		return operator
	}
	callees := s.stack[:max(at, 0)]
	for _, frame := range slices.Backward(callees) {
		if frame.HasName() && !plumbing.MatchString(frame.Name) && s.Call == "" {
			return frame.Name
		}
	}
	if last := len(callees) - 1; s.Call == "" && last >= 0 && callees[last].Library != "" {
		return path.Base(callees[last].Library)
	}
	return s.Call
}

func oneOffName(pattern string, line sites.Site) string {
	return cmp.Or(map[string]string{
		patternImport: "importing", patternCompile: "compiling", patternModuleLoad: "loading kernels", patternAllocation: "allocating",
		patternLaunches: "first launches", patternFile: "file I/O", patternGraphSetup: "building graphs", patternCopy: "copying",
		patternLoaderWorkers: "the DataLoader", patternGC: "garbage collection",
	}[pattern], line.AnyLine().String())
}

// foldShortGaps counts as the cost of launching the many small bits of host code
// that lie between launches.
func (a *analysis) foldShortGaps() {
	groups := &a.idle.groups
	launches := groups.at(idleKey{pattern: patternLaunches})
	for i, group := range groups.values {
		switch pattern := groups.keys[i].pattern; {
		case pattern != patternCode && pattern != patternCopy && pattern != patternUnsampled, !isShort(group.idle, group.gaps):
		case pattern == patternUnsampled, group.idle < Fraction(a.idle.all, standsOut, 100):
			launches.idle += group.idle
			launches.lines.merge(&group.lines)
			launches.inside.merge(&group.inside)
			*group = idleGroup{}
		}
	}
}

func (a *analysis) idleCauses() []IdleCause {
	causes := []IdleCause{}
	for i, group := range a.idle.groups.values {
		if key := a.idle.groups.keys[i]; group.idle > 0 {
			title, _ := a.idleAdvice(clues{}, key.pattern)
			causes = append(causes, IdleCause{Site: key.function, Pattern: key.pattern, Title: title, Idle: a.gpus.mean(group.idle)})
		}
	}
	sortBy(causes, func(c IdleCause) time.Duration { return c.Idle })
	return causes
}

// idleFindings takes the wait findings, whose gain is made of the same idle time.
func (a *analysis) idleFindings(waits []Finding) []Finding {
	var promised time.Duration
	for _, wait := range waits {
		promised += wait.Saves
	}
	var findings []Finding
	for i, group := range a.idle.groups.values {
		pattern, saves := a.idle.groups.keys[i].pattern, a.gpus.mean(group.idle)
		if !a.reaches(saves, worthFixing) {
			continue
		}
		f := Finding{
			Kind: Idle, Cause: pattern, Saves: saves, UpTo: true, Shared: min(saves, promised),
			Time: group.idle, Count: group.gaps, Counted: "gap",
			Inside: append(functionShares(&group.deeper), namedShares(&group.inside, mostShares)...), Meanwhile: functionShares(&group.meanwhile),
		}
		f.Workers, f.BusyWorkers = a.workersIn(f.Meanwhile)
		sortBy(f.Inside, func(s Share) time.Duration { return s.Time })
		f.Inside = f.Inside[:min(len(f.Inside), mostShares)]
		for _, line := range group.lines.top(mostIdlePlaces) {
			f.Places = append(f.Places, Place{Site: line, Source: a.sources.line(line), Time: group.lines.find(line)})
		}
		found := group.clues
		if pattern == patternLaunches {
			// A gap is counted at its host part, so these gaps have no count of their own.
			f.Count, f.Counted = a.launches.count, "launch"
			found = found.with("launcher", a.launches.calls.largest())
			if !isShort(a.launches.compute+a.launches.collectives, a.launches.count) {
				found = found.with("work", "long")
			}
		} else if isShort(group.idle, group.gaps) {
			found = found.with("gaps", "short")
		}
		if 2*f.BusyWorkers < f.Workers {
			found = found.with("workers", "idle")
		}
		title, fix := a.idleAdvice(found, pattern)
		f.Title, f.Fixes = title, []string{fix}
		findings = append(findings, f)
	}
	return findings
}

func (a *analysis) idleAdvice(found clues, pattern string) (title, fix string) {
	advice := a.advice.find(found.with("kind", string(Idle)).with("pattern", pattern))
	return "GPU idle, " + advice.why, advice.fix
}
