package diagnosis

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"time"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/diagnosis/sites"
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
	oneOff tally[string]
	paused time.Duration

	// In the part that the verdict is about:
	all    time.Duration
	groups table[idleKey, idleGroup]
	bits   table[idleKey, idleBits] // the same whatever --mine is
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
	if s.idle == 0 && s.Gaps == 0 || !a.gpus.has(s.Device) {
		return
	}
	if !s.counts && s.Phase == attribution.AwaitingRequest {
		a.idle.paused += s.idle
		return
	}
	pattern, explained := a.idlePatternOf(s)
	line, at := a.shownLine(s, pattern, explained)
	if !s.counts {
		a.idle.oneOff.add(cmp.Or(propertiesOf(pattern).oneOffName, line.AnyLine().String()), a.gpus.mean(s.idle))
		return
	}

	key := idleKey{pattern, line.AnyLine()}
	isFolded := a.isFolded(s, pattern, explained)
	if isFolded {
		key = idleKey{pattern: patternLaunches}
	} else if propertiesOf(pattern).anywhere {
		key.function = sites.Site{}
	}
	group := a.idle.groups.at(key)
	group.idle, group.gaps = group.idle+s.idle, group.gaps+s.Gaps
	group.lines.add(line, s.idle)
	if s.Meanwhile != 0 {
		group.meanwhile.add(a.stackOf(s.Meanwhile).Site(), s.idle)
	}
	if !isFolded && (group.clues == nil || s.idle > group.largest) {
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

// idlePatternOf takes an operator's own code, between short gaps, for the cost of launching.
func (a *analysis) idlePatternOf(s *sample) (pattern string, explained int) {
	if pattern, explained = a.patternOf(s); pattern == patternCode && isShort(s.idle, s.Gaps) && len(s.operators) > 0 {
		pattern = patternLaunches
	}
	return pattern, explained
}

// isShort reports whether gaps, or kernels, are short on average.
func isShort(sum time.Duration, count int64) bool {
	return count > 0 && sum/time.Duration(count) < shortGap
}

// shownLine returns shownFrame, and its line if that is the user's.
func (a *analysis) shownLine(s *sample, pattern string, explained int) (line sites.Site, at int) {
	if at = a.shownFrame(s.stack, pattern, explained, true); at >= 0 && s.stack[at].IsUsers() {
		return s.stack[at].Where(), at
	}
	return s.site, at
}

// shownFrame returns the index of the frame that idle time is shown at, or -1.
// For plain host code that is the outermost function that launches nothing, so
// that a busy function and all that it calls are one finding.
func (a *analysis) shownFrame(stack sites.Stack, pattern string, explained int, heedsMine bool) int {
	at := stack[explained:].Choose(heedsMine)
	if at < 0 {
		return -1
	}
	at += explained
	if pattern != patternCode {
		return at
	}
	found := at
	for i := at; i < len(stack); i++ {
		if !stack[i].IsLike(stack[at].Function, heedsMine) {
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
	if s.Leaf.Kind == event.LaunchLatency {
		return "launch latency"
	}
	if s.Leaf.Kind == event.Unsampled {
		return ""
	}
	if operator := outermost(s.operators); operator != "" {
		return operator
	}
	callees := s.stack[:max(at, 0)]
	for _, frame := range slices.Backward(callees) {
		if frame.HasName() && !plumbing.MatchString(frame.Name) && s.call == "" {
			return frame.Name
		}
	}
	if last := len(callees) - 1; s.call == "" && last >= 0 && callees[last].Library != "" {
		return path.Base(callees[last].Library)
	}
	return s.call
}

// idleBits is the idle time in one function, of a pattern that may be folded.
type idleBits struct {
	idle time.Duration
	gaps int64
}

func (a *analysis) isIdleInSpan(s *sample) bool {
	return (s.idle > 0 || s.Gaps > 0) && s.counts && a.gpus.has(s.Device)
}

func (a *analysis) bitsKey(s *sample, pattern string, explained int) idleKey {
	at := a.shownFrame(s.stack, pattern, explained, false)
	if at < 0 || !s.stack[at].IsUsers() {
		at = s.stack.Choose(false)
	}
	return idleKey{pattern, s.stack.SiteAt(at).AnyLine()}
}

func (a *analysis) weighSmallBits(s *sample) {
	a.idle.all += s.idle
	if pattern, explained := a.idlePatternOf(s); propertiesOf(pattern).folds {
		bits := a.idle.bits.at(a.bitsKey(s, pattern, explained))
		bits.idle, bits.gaps = bits.idle+s.idle, bits.gaps+s.Gaps
	}
}

// isFolded is true of the many small bits of host code that lie between launches, which
// count as the cost of launching.
func (a *analysis) isFolded(s *sample, pattern string, explained int) bool {
	if !propertiesOf(pattern).folds {
		return false
	}
	bits := a.idle.bits.find(a.bitsKey(s, pattern, explained))
	return isShort(bits.idle, bits.gaps) && (pattern == patternUnsampled || bits.idle < Fraction(a.idle.all, standsOut, 100))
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
