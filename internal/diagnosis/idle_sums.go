package diagnosis

import (
	"cmp"
	"slices"
	"time"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/diagnosis/sites"
)

// idleSums is what the host did while a GPU in use had no work.
type idleSums struct {
	oneOff tally[string]
	paused time.Duration

	// In the part that the verdict is about:
	all     time.Duration
	stalls  time.Duration                    // on the mean GPU
	causes  tally[idleKey]                   // as the verdict has them
	groups  table[idleKey, idleGroup]        // as edits would take them
	bits    table[idleKey, idleBits]         // the same whatever --mine is
	blocked table[sites.Site, tally[string]] // by pattern; see isBlockedAtLine
}

type idleKey struct {
	pattern  string
	function sites.Site
}

type idleGroup struct {
	idle             time.Duration
	gaps             int64
	latency          time.Duration          // of its idle time: after the work was launched
	work             time.Duration          // the GPU work that goes with it
	overlapped       time.Duration          // run time that goes with it too; see addOverlapped
	lent             time.Duration          // of its idle time: what another group's overlapped includes
	stacks           map[event.StackID]bool // nil for the time between launches
	lines, meanwhile tally[sites.Site]
	deeper           tally[sites.Site]                // the user's functions that the group's function called
	inside           tally[string]                    // other callees
	insideOf         table[sites.Site, tally[string]] // the same, by function
	clues            clues                            // of the largest sample
	largest          time.Duration
	inFirstRuns      time.Duration // of the run's time; see analysis.inFirstRuns
	isOfFirstRuns    bool          // nearly all of it is
	isRare, isStall  bool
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
	if c.isLaunching || propertiesOf(c.pattern).launches {
		a.idle.causes.add(idleKey{pattern: patternLaunches}, s.idle)
	} else {
		a.idle.causes.add(key, s.idle)
	}

	switch {
	case a.claimIdle(s):
		return
	case (c.isLaunching || c.pattern == patternCopy) && a.feeders[s.site] != nil:
		return // it goes with a wait
	case (c.isLaunching || c.pattern == patternCode) && a.isBetweenPieces(s):
		key = idleKey{pattern: patternGraphBreak}
	case c.isLaunching && !a.standsApart(s, c, at):
		key = idleKey{pattern: patternLaunches}
	default:
		key = key.ofFinding()
	}
	a.addToGroup(key, s, c, line, at)
}

// addToGroup takes the line that the row is shown at, and the index of its frame.
func (a *analysis) addToGroup(key idleKey, s *sample, c idleClass, line sites.Site, at int) {
	group := a.idle.groups.at(key)
	group.idle, group.gaps = group.idle+s.idle, group.gaps+s.Gaps
	group.lines.add(line, s.idle)
	if s.Leaf.Kind == event.LaunchLatency {
		group.latency += s.idle
	}
	if key.pattern != patternLaunches {
		group.noteStack(s.Stack)
	}
	a.noteCaller(s, line, at, s.idle)
	// The thread of the backward pass may still be launching, but it is no worker.
	isHeldUp := s.Meanwhile != 0 && c.pattern != patternLaunches
	if other := a.stackOf(s.Meanwhile).Site(); isHeldUp && (c.pattern != patternLoader || a.launches.lines.find(other).count == 0) {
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

func keyOf(pattern string, line sites.Site) idleKey {
	if propertiesOf(pattern).anywhere {
		return idleKey{pattern: pattern}
	}
	return idleKey{pattern, line.AnyLine()}
}

func (k idleKey) ofFinding() idleKey {
	if propertiesOf(k.pattern).isOneFinding {
		return idleKey{pattern: k.pattern}
	}
	return k
}

// ownerOf returns the group of the cause that a launch or a wait is only a part of, such
// as a search for the fastest kernel, or nil.
func (a *analysis) ownerOf(s *sample) *idleGroup {
	if !s.counts || !slices.ContainsFunc(s.stack, a.mayOwn) {
		return nil
	}
	pattern, explained := a.patternOf(s)
	if !propertiesOf(pattern).owns {
		return nil
	}
	line, _ := a.shownLine(s, pattern, explained)
	group := a.idle.groups.at(keyOf(pattern, line).ofFinding())
	group.lines.at(line)
	return group
}

func (a *analysis) isIdleInSpan(s *sample) bool {
	return (s.idle > 0 || s.Gaps > 0) && s.counts && a.gpus.has(s.Device)
}

func (g *idleGroup) noteStack(id event.StackID) {
	if g.stacks == nil {
		g.stacks = map[event.StackID]bool{}
	}
	g.stacks[id] = true
}
