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
	// The same for a framework's own code, which takes longer for each launch.
	dispatchGap = time.Millisecond
	// Host code with less of the idle time than this, in short gaps, is part of the cost of launching.
	standsOut = 15 // percent
)

// idleSums is what the host did while a GPU in use had no work.
type idleSums struct {
	oneOff tally[string]
	paused time.Duration

	// In the part that the verdict is about:
	all    time.Duration
	causes tally[idleKey]            // as the verdict has them
	groups table[idleKey, idleGroup] // as edits would take them
	bits   table[idleKey, idleBits]  // the same whatever --mine is
}

type idleKey struct {
	pattern  string
	function sites.Site
}

type idleGroup struct {
	idle             time.Duration
	gaps             int64
	work             time.Duration          // the GPU work that goes with it
	overlapped       time.Duration          // run time that goes with it too; see addOverlapped
	stacks           map[event.StackID]bool // nil for the time between launches
	lines, meanwhile tally[sites.Site]
	deeper           tally[sites.Site]                // the user's functions that the group's function called
	inside           tally[string]                    // other callees
	insideOf         table[sites.Site, tally[string]] // the same, by function
	clues            clues                            // of the largest sample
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
	c := a.classify(s)
	line, at := a.shownLine(s, c.pattern, c.explained)
	if !s.counts {
		a.idle.oneOff.add(cmp.Or(propertiesOf(c.pattern).oneOffName, line.AnyLine().String()), a.gpus.mean(s.idle))
		return
	}
	key := keyOf(c.pattern, line)
	if c.isLaunching {
		a.idle.causes.add(idleKey{pattern: patternLaunches}, s.idle)
	} else {
		a.idle.causes.add(key, s.idle)
	}

	switch {
	case a.claimIdle(s):
		return
	case c.isLaunching && a.feeders[s.site] != nil:
		return // it goes with a wait
	case (c.isLaunching || c.pattern == patternCode) && a.isBetweenPieces(s):
		key = idleKey{pattern: patternGraphBreak}
	case c.isLaunching && !a.standsApart(s, c, at):
		key = idleKey{pattern: patternLaunches}
	case propertiesOf(c.pattern).isOneFinding:
		key.function = sites.Site{}
	}
	group := a.idle.groups.at(key)
	group.idle, group.gaps = group.idle+s.idle, group.gaps+s.Gaps
	group.lines.add(line, s.idle)
	if key.pattern != patternLaunches {
		group.noteStack(s.Stack)
	}
	a.noteOwnLine(s, line, at, s.idle)
	// The thread of the backward pass may still be launching, but it is no worker.
	if other := a.stackOf(s.Meanwhile).Site(); s.Meanwhile != 0 && (c.pattern != patternLoader || a.launches.lines.find(other).count == 0) {
		group.meanwhile.add(other, s.idle)
	}
	if group.clues == nil || s.idle > group.largest {
		group.clues, group.largest = cluesOf(s), s.idle
	}
	if s.site.AnyLine() != line.AnyLine() {
		group.deeper.add(s.site, s.idle)
	} else if c.pattern == patternPeers {
		group.inside.add(s.stack[c.explained-1].Name, s.idle)
	} else if callee := calleeOf(s, at); callee != "" && c.pattern != patternGC {
		group.inside.add(callee, s.idle)
		if key.pattern == patternLaunches {
			group.insideOf.at(line.AnyLine()).add(callee, s.idle)
		}
	}
}

// standsApart is true of a function between small launches that launches nothing itself, and
// takes long enough to be an edit of its own.
func (a *analysis) standsApart(s *sample, c idleClass, at int) bool {
	return c.pattern == patternCode && at >= 0 && s.stack[at].IsUsers() && !a.launches.isCaller(s.stack[at]) &&
		a.reaches(a.gpus.mean(a.idle.bits.find(a.bitsKey(s, c.pattern, c.explained)).idle), longWait)
}

func keyOf(pattern string, line sites.Site) idleKey {
	if propertiesOf(pattern).anywhere {
		return idleKey{pattern: pattern}
	}
	return idleKey{pattern, line.AnyLine()}
}

// ownerOf returns the group of the cause that a launch or a wait is only a part of, such
// as a search for the fastest kernel, or nil.
func (a *analysis) ownerOf(s *sample) *idleGroup {
	if !s.counts || !slices.ContainsFunc(s.stack, func(f sites.Frame) bool { return !f.IsUsers() && a.traits.of(f.Function).mayOwn }) {
		return nil
	}
	pattern, explained := a.patternOf(s)
	if !propertiesOf(pattern).owns {
		return nil
	}
	line, _ := a.shownLine(s, pattern, explained)
	group := a.idle.groups.at(keyOf(pattern, line))
	group.lines.at(line)
	return group
}

// idleClass is what an idle sample counts as.
type idleClass struct {
	pattern     string
	explained   int  // as patternOf gives it
	isLaunching bool // it is part of the cost of launching, whatever its pattern
}

func (a *analysis) classify(s *sample) idleClass {
	pattern, explained := a.idlePatternOf(s)
	return idleClass{pattern, explained, pattern == patternLaunches || a.isFolded(s, pattern, explained)}
}

// idlePatternOf takes a framework's own code, between short gaps and in a function that
// launches, for the cost of launching. A launch that is only captured builds a graph.
func (a *analysis) idlePatternOf(s *sample) (pattern string, explained int) {
	pattern, explained = a.patternOf(s)
	at := s.stack.Choose(false)
	switch {
	case a.isHandOver(s, pattern):
		pattern = patternLaunches
	case at < 0:
	case pattern == patternLaunches && s.Leaf.Kind == event.NoLeaf && a.launches.isOnlyCaptured(s.stack.SiteAt(at)):
		pattern = patternGraphSetup
	case pattern != patternCode || !isShort(s.idle, s.Gaps):
	case s.stack[at].IsUsers() && !a.launches.isCaller(s.stack[at]):
	case slices.ContainsFunc(s.stack[:at+1], func(f sites.Frame) bool { return f.Framework != "" }):
		pattern = patternLaunches
	}
	return pattern, explained
}

// isHandOver is true of a framework's own thread that waits briefly for its next piece of work.
func (a *analysis) isHandOver(s *sample, pattern string) bool {
	isFrameworks := func(f sites.Frame) bool { return f.Framework != "" }
	return (pattern == patternPeer || pattern == patternBlocked) && s.idle < dispatchGap*time.Duration(max(s.Gaps, 1)) &&
		!slices.ContainsFunc(s.stack, sites.Frame.IsUsers) && slices.ContainsFunc(s.stack, isFrameworks)
}

// ownLine is the user's own line that most leads to a line of an installed package.
type ownLine struct {
	sites.Site
	weight time.Duration
}

// noteOwnLine takes the index of the line's frame.
func (a *analysis) noteOwnLine(s *sample, line sites.Site, at int, weight time.Duration) {
	if at < 0 || !s.stack[at].IsInstalled {
		return
	}
	if own := a.ownLines.at(line); weight >= own.weight {
		if i := slices.IndexFunc(s.stack[at:], func(f sites.Frame) bool { return f.IsUsers() && f.File != "" && !f.IsInstalled }); i >= 0 {
			*own = ownLine{s.stack[at+i].Where(), weight}
		}
	}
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
	a.noteBreaks(s)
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
	if at := s.stack.Choose(false); pattern == patternCode && at >= 0 && a.launches.isCaller(s.stack[at]) && bits.idle < dispatchGap*time.Duration(bits.gaps) &&
		slices.ContainsFunc(s.stack[:at], func(f sites.Frame) bool { return f.Framework != "" }) {
		return true
	}
	return isShort(bits.idle, bits.gaps) && (pattern == patternUnsampled || bits.idle < Fraction(a.idle.all, standsOut, 100))
}
