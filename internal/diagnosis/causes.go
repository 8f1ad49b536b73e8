package diagnosis

import (
	"slices"
	"strings"
	"time"

	"gpublame/attribution/event"
	"gpublame/internal/diagnosis/sites"
)

// Some rows name a cause that one edit removes, wherever it shows: a setting, a turn that work
// had to wait for, or host code that a stream runs. Such a cause takes its rows from the
// findings of waits and of idle time. advice.txt has the words, under "cause".

const (
	causePoolTrim     = "pool_trim"
	causeSleepingSync = "sleeping_sync"
	causeStreamHeld   = "stream_held"

	// A sync that spins returns this long after its work has ended.
	spinningReturn = 3 * time.Microsecond
)

type editKey struct {
	name  string
	place sites.Site // if each place is an edit of its own
}

type editSums struct {
	kind                  Kind
	saves, time           time.Duration // Saves is a sum over processes for a wait, and over GPUs for idle time
	count                 int64
	lines, inside, others tally[sites.Site]
	clues                 clues
}

// ownedCauses is those of the part that the verdict is about.
type ownedCauses struct {
	table[editKey, editSums]
	trimsPool, wakesLate bool
	syncs                int64
}

// weighCauses decides on the causes that need more evidence than one row has.
func (a *analysis) weighCauses() {
	var trimming, waking time.Duration
	a.eachValue(func(s *sample) {
		if s.counts && s.Leaf.Kind == event.PoolTrim {
			trimming += s.idle
		}
		if s.counts && isSyncsOwn(s.Reason) {
			a.causes.syncs += s.Syncs
			if s.Leaf.Kind == event.Driver {
				waking += s.idle
			}
		}
	})
	waking -= time.Duration(a.causes.syncs) * spinningReturn
	a.causes.trimsPool = a.reaches(a.gpus.mean(trimming), worthFixing)
	a.causes.wakesLate = a.run.Settings.Has(event.SyncsSleep) && a.reaches(a.gpus.mean(waking), longWait)
}

func isSyncsOwn(reason event.Reason) bool {
	return reason == event.Explicit || reason == event.BlockingCopy
}

func (a *analysis) cause(key editKey, kind Kind, s *sample) *editSums {
	sums := a.causes.at(key)
	if sums.clues == nil {
		sums.kind, sums.clues = kind, cluesOf(s)
		if s.Leaf.Kind == event.HostFunction {
			sums.clues = sums.clues.with("held", "function")
		}
	}
	return sums
}

// claimWait reports whether a cause has taken a row's wait and gain.
func (a *analysis) claimWait(s *sample) bool {
	var sums *editSums
	switch {
	case s.Reason == event.LaunchBlocking:
		sums = a.cause(editKey{name: s.Reason.String()}, Wait, s)
		sums.time, sums.count = sums.time+s.wait, sums.count+s.Syncs
		sums.lines.add(s.site, s.wait)
	case s.Reason.IsTurn():
		sums = a.cause(editKey{s.Reason.String(), s.site}, Wait, s)
		sums.time += s.gain
		sums.lines.add(s.site, s.gain)
		sums.others.add(a.stackOf(s.Meanwhile).Site(), s.gain)
	default:
		return false
	}
	sums.saves += s.gain
	return true
}

// claimIdle reports whether a cause has taken a row's idle time.
func (a *analysis) claimIdle(s *sample) bool {
	key, line := editKey{}, s.site
	var inner sites.Site
	switch leaf := s.Leaf.Kind; {
	case s.Reason == event.LaunchBlocking:
		return true // it is in that cause's gain
	case a.causes.trimsPool && (leaf == event.PoolTrim || isPoolAllocation(s.call)):
		key.name = causePoolTrim
	case a.causes.wakesLate && leaf == event.Driver && isSyncsOwn(s.Reason):
		key.name = causeSleepingSync
	case leaf == event.HostFunction || leaf == event.StreamOperation && !strings.Contains(s.call, "Prefetch"):
		line, inner = a.holderOf(s)
		key = editKey{causeStreamHeld, line.AnyLine()}
	default:
		return false
	}
	sums := a.cause(key, Idle, s)
	sums.saves, sums.time, sums.count = sums.saves+s.idle, sums.time+s.idle, sums.count+s.Gaps
	sums.lines.add(line, s.idle)
	if inner != (sites.Site{}) {
		sums.inside.add(inner, s.idle)
	}
	return true
}

func isPoolAllocation(call string) bool {
	return strings.HasSuffix(call, "Async") && (strings.Contains(call, "Malloc") || strings.Contains(call, "MemAlloc"))
}

// holderOf returns the outermost function that launches nothing in the host code that held a
// stream up, and the one that it called. With no such code it returns the row's own line.
func (a *analysis) holderOf(s *sample) (line, inner sites.Site) {
	stack := a.stackOf(s.Meanwhile)
	own := slices.DeleteFunc(slices.Clone(stack), func(f sites.Frame) bool { return !f.IsUsers() || !f.HasName() })
	if i := slices.IndexFunc(own, a.launches.isCaller); i > 0 {
		own = own[:i]
	} else if i == 0 {
		own = own[:1]
	}
	switch n := len(own); {
	case n > 1:
		return own[n-1].Where(), own[n-2].Where()
	case n == 1:
		return own[0].Where(), inner
	case len(stack) > 0:
		return s.site, stack.Site()
	}
	return s.site, inner
}

func (a *analysis) causeFindings() (findings []Finding) {
	for i, sums := range a.causes.values {
		name := a.causes.keys[i].name
		f := Finding{Kind: sums.kind, Cause: name, Saves: a.runTime(sums.saves), removable: true, Time: sums.time, Count: sums.count, Counted: "sync"}
		if name == causeSleepingSync {
			sums.saves -= time.Duration(a.causes.syncs) * spinningReturn
		}
		if f.Kind == Idle {
			f.Saves, f.Counted, f.UpTo = a.gpus.mean(sums.saves), "gap", name == causeStreamHeld
		}
		if !a.reaches(f.Saves, worthFixing) && (a.hasGain || !a.reaches(a.runTime(f.Time), worthFixing)) {
			continue
		}
		advice := a.advice.find(sums.clues.with("kind", "cause").with("cause", name))
		f.Title, f.Fixes, f.Inside, f.Meanwhile = advice.why, []string{advice.fix}, functionShares(&sums.inside), siteShares(&sums.others)
		f.Places = a.topPlaces(&sums.lines)
		findings = append(findings, f)
	}
	return findings
}

// behalfOf returns a row of idle time as the user's code that it waited for, if its own thread
// is a library's that only does what that code hands it.
func (a *analysis) behalfOf(s *sample) *sample {
	if s.Meanwhile == 0 || s.State != event.Blocked || slices.ContainsFunc(s.stack, sites.Frame.IsUsers) {
		return s
	}
	stack, call := a.finder.Append(nil, s.Meanwhile)
	if !slices.ContainsFunc(stack, func(f sites.Frame) bool { return f.IsUsers() && a.launches.isCaller(f) }) {
		return s
	}
	// A worker that was forked from that code still has its frames.
	if site := stack.Site(); a.launches.lines.find(site).count == 0 && a.isInWorker(site) {
		return s
	}
	row, theirs := *s.Row, *s
	row.Stack, row.Meanwhile, row.State = s.Meanwhile, 0, event.Running
	theirs.Row, theirs.stack, theirs.call, theirs.site, theirs.operators = &row, stack, call, stack.Site(), stack.Operators()
	return &theirs
}
