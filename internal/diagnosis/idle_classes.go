package diagnosis

import (
	"cmp"
	"slices"
	"time"

	"gpublame/attribution/event"
	"gpublame/internal/diagnosis/sites"
)

// This file tells the cost of launching from host code that is a cause of its own.

const (
	// Gaps shorter than this on average lie between the launches of a burst.
	shortGap = 200 * time.Microsecond
	// The same for a framework's own code, which takes longer for each launch.
	dispatchGap = time.Millisecond
	// Host code with less of the idle time than this, in short gaps, is part of the cost of launching.
	standsOut = 15 // percent
)

// isShort reports whether gaps, or kernels, are short on average.
func isShort(sum time.Duration, count int64) bool {
	return count > 0 && sum/time.Duration(count) < shortGap
}

// idleClass is what an idle sample counts as.
type idleClass struct {
	pattern     string
	explained   int  // as patternOf gives it
	isLaunching bool // it is part of the cost of launching, whatever its pattern
}

func (a *analysis) classify(s *sample) idleClass {
	pattern, explained := a.idlePatternOf(s)
	if isBlockedAtLine(s, pattern, explained) {
		ways := a.idle.blocked.find(s.stack.SiteAt(s.stack.Choose(false)))
		pattern = cmp.Or(ways.largest(), pattern)
	}
	return idleClass{pattern, explained, pattern == patternLaunches || a.isFolded(s, pattern, explained)}
}

// isBlockedAtLine is true of the patterns that the samples of one wait fall among, by whether another thread was seen to run.
func isBlockedAtLine(s *sample, pattern string, explained int) bool {
	return s.State == event.Blocked && explained == 0 && propertiesOf(pattern).isWait
}

// idlePatternOf takes a framework's own code, between short gaps and in a function that
// launches, for the cost of launching. A launch that is only captured builds a graph.
func (a *analysis) idlePatternOf(s *sample) (pattern string, explained int) {
	pattern, explained = a.patternOf(s)
	at := s.stack.Choose(false)
	switch {
	case isHandOver(s, pattern):
		pattern = patternLaunches
	case at < 0:
	case pattern == patternLaunches && s.Leaf.Kind == event.NoLeaf && a.launches.isOnlyCaptured(s.stack.SiteAt(at)):
		pattern = patternGraphSetup
	case pattern != patternCode || !isShort(s.idle, s.Gaps):
	case a.launches.isHostFunction(s.stack, at):
	case slices.ContainsFunc(s.stack[:at+1], sites.Frame.IsFrameworks):
		pattern = patternLaunches
	}
	return pattern, explained
}

// isHandOver is true of a brief wait inside a framework, whose threads pass work to each other, as for a backward pass.
func isHandOver(s *sample, pattern string) bool {
	if pattern != patternPeer && pattern != patternBlocked || s.idle >= dispatchGap*time.Duration(max(s.Gaps, 1)) {
		return false
	}
	at := slices.IndexFunc(s.stack, func(f sites.Frame) bool { return f.IsUsers() || f.IsFrameworks() })
	return at >= 0 && !s.stack[at].IsUsers()
}

// idleBits is the idle time in one function, of a pattern that may be folded.
type idleBits struct {
	idle time.Duration
	gaps int64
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
	pattern, explained := a.idlePatternOf(s)
	if isBlockedAtLine(s, pattern, explained) {
		a.idle.blocked.at(s.stack.SiteAt(s.stack.Choose(false))).add(pattern, s.idle)
	}
	if propertiesOf(pattern).folds {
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
		slices.ContainsFunc(s.stack[:at], sites.Frame.IsFrameworks) {
		return true
	}
	return isShort(bits.idle, bits.gaps) && (pattern == patternUnsampled || bits.idle < Fraction(a.idle.all, standsOut, 100))
}

// standsApart is true of a function between small launches that launches nothing itself, or of work on CPU tensors, if it
// takes long enough to be an edit of its own.
func (a *analysis) standsApart(s *sample, c idleClass, at int) bool {
	isOwnCode := c.pattern == patternCode && a.launches.isHostFunction(s.stack, at)
	return (isOwnCode || c.pattern == patternCPUTensors) && a.reaches(a.gpus.mean(a.idle.bits.find(a.bitsKey(s, c.pattern, c.explained)).idle), longWait)
}
