package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"gpublame/internal/diagnosis/sites"
)

// The time between small launches has one cure, a CUDA graph, and only code with no sync in it
// can be one. Unless the syncs are easy to part with, it is shown by the functions that own it, with no promise.

const (
	// A graph must hold this many of the launches to be "the step".
	graphShare = 75 // percent
	// Where the host has a part in the step, this many are enough.
	partShare = 40 // percent
	// One that holds this many of another's launches is as good, if it is simpler to make.
	nearlyAll = 90 // percent
	// A graph still leaves this long between its nodes, and a stream between queued kernels.
	queuedGap = time.Microsecond
	// A sync that comes once in more launches, or steps, than this is not in the way.
	rareSync, rareSteps = 100_000, 8
	// A graph that saves this many times as much as removing its syncs does is the edit to make.
	graphWorth = 8
	// A function with less of the time between launches is not shown apart.
	ownerShare, mostOwners = 10, 3
	mostSyncsNamed         = 8
	// A loop over elements launches the same few kernels, this often in a step.
	fewKernels, hundreds = 8, 200
)

func (a *analysis) smallLaunchFindings(group *idleGroup) []Finding {
	found := group.clues.with("launcher", a.mainLauncher())
	if group.latency > group.idle/2 {
		found = found.with("gaps", "on_gpu")
	}
	if !isShort(a.launches.compute+a.launches.collectives, a.launches.count) {
		found = found.with("work", "long")
	}
	if !a.adviceOnIdle(found, patternLaunches).needsNoSync {
		return []Finding{a.wholeFinding(group, found)}
	}
	step := a.sumLines()
	functions := &step.functions
	ofSteps := a.launches.count - a.markLoops(functions)
	isTheStep := func(c capturable) bool { return 100*c.launches > graphShare*ofSteps && c.launches > 0 }
	best := longestCapturable(functions, syncsBut())
	var syncs []sites.Site
	if !isTheStep(best) {
		all := syncsInTheWay(functions)
		if len(all) == 0 {
			// Several threads launch them, or code with no names.
			return []Finding{a.wholeFinding(group, found)}
		}
		canGo := slices.DeleteFunc(slices.Clone(all), a.isAnsweredByHost)
		best, syncs = capturableWithout(functions, canGo)
		isEnough := isTheStep(best) || len(canGo) < len(all) && 100*best.launches > partShare*ofSteps
		if !isEnough || len(syncs) > mostSyncsNamed || !a.areCheap(all, group) {
			return append(a.ownerFindings(group, found, step.toChange(all)), a.partFindings(step, group, found)...)
		}
		if len(syncs) > 0 {
			found = found.with("step", "cheap_syncs")
		}
	}
	best.idle += Fraction(step.lineless, time.Duration(best.launches), time.Duration(a.launches.count))
	f := a.graphFinding(best, group, found)
	f.nameSyncs(step.toChange(syncs))
	if line, isFound := a.lineOfTinyKernels(); isFound {
		// Some libraries have an easier cure for that than a graph.
		if advice := a.adviceOnIdle(found.with("step", "one_line"), patternLaunches); !advice.needsNoSync {
			f.Fixes = slices.Insert(f.Fixes, 0, strings.ReplaceAll(advice.fix, "LINE", line.Position()))
		}
	}
	return []Finding{f}
}

// lineOfTinyKernels returns the line that itself makes nearly all of a step's many launches, each for a few numbers.
func (a *analysis) lineOfTinyKernels() (_ sites.Site, isFound bool) {
	for i, line := range a.launches.lines.values {
		if site := a.launches.lines.keys[i]; 100*line.count > nearlyAll*a.launches.count && len(line.work.keys) <= fewKernels {
			return site, a.steps > 0 && line.count >= hundreds*a.steps*int64(a.lanes) && a.isTiny(site)
		}
	}
	return sites.Site{}, false
}

func (a *analysis) graphFinding(best capturable, group *idleGroup, found clues) Finding {
	var lines tally[sites.Site]
	for _, line := range best.lines {
		found = found.and(line.library)
		lines.add(line.site, line.idle)
	}
	f := a.idleFinding(patternLaunches, group, found)
	if f.Saves > 0 {
		f.Saves = max(0, a.gpus.mean(best.idle-queuedGap*time.Duration(best.launches)))
	}
	f.Count, f.Counted, f.Places = best.launches, "launch", a.largestPlaces(&lines)
	if owners := functionShares(&group.lines); len(owners) > 1 || owners[0].Site.AnyLine() != f.Places[0].AnyLine() {
		f.Inside = owners
	}
	f.nameLines(best.lines[0].site, best.lines[len(best.lines)-1].site)
	return f
}

// nameLines says in the fix where a graph begins and ends, or that it is of the whole step.
func (f *Finding) nameLines(first, last sites.Site) {
	lines := first.Position()
	if first.Line == 0 {
		lines = "the step"
	} else if last.Line != first.Line {
		lines += fmt.Sprint("-", last.Line)
	}
	f.Fixes[0] = strings.NewReplacer("these lines", lines, "these launches", "the launches of "+lines).Replace(f.Fixes[0])
}

// mainLauncher is the CUDA function that launches most, but for the launches that go with a wait.
func (a *analysis) mainLauncher() string {
	var calls tally[string]
	for i, key := range a.launches.calls.keys {
		if a.feeders[key.site] == nil {
			calls.add(key.call, *a.launches.calls.values[i])
		}
	}
	return calls.largest()
}

// isAnsweredByHost is true of a download that a later line of its function follows with an upload, as
// around a simulator's step. The host's work lies between them, so no graph can hold both.
func (a *analysis) isAnsweredByHost(sync sites.Site) bool {
	isDownload := func(line *waitLine) bool {
		if line.site != sync || !line.mainWay().isCopy() {
			return false
		}
		_, advice := a.waitPlace(line)
		return !advice.isScalar
	}
	down := a.copiesNear(sync)
	if down.directions.largest() != "DtoH" || !slices.ContainsFunc(a.waits.lines.values, isDownload) {
		return false
	}
	return a.launches.uploadsAsOften(sync.AnyLine(), down.count, sync.Line+1)
}

// areCheap is true of syncs that do little harm but to prevent a graph. Removing them is then a part
// of that edit. If they are worth an edit of their own, that is the easier one, and comes first.
func (a *analysis) areCheap(syncs []sites.Site, between *idleGroup) bool {
	lines := slices.DeleteFunc(slices.Clone(a.waits.lines.values), func(line *waitLine) bool { return !slices.Contains(syncs, line.site) })
	return a.saves(lines...)*graphWorth < a.gpus.mean(between.idle) && !slices.ContainsFunc(syncs, a.isAtBreak)
}

// nameSyncs puts those that are in a graph's way into the fix, as in "train.py:3, 9, model.py:20".
func (f *Finding) nameSyncs(syncs []sites.Site) {
	named := slices.SortedFunc(slices.Values(syncs[:min(len(syncs), mostSyncsNamed)]), func(a, b sites.Site) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
	})
	var names []string
	for i, sync := range named {
		if i > 0 && sync.Line > 0 && sync.File == named[i-1].File {
			names = append(names, fmt.Sprint(sync.Line))
		} else {
			names = append(names, sync.Position())
		}
	}
	list := strings.Join(names, ", ")
	if len(syncs) > len(named) {
		list += " and others"
	}
	f.BlockedBy, f.Fixes[0] = syncs, strings.ReplaceAll(f.Fixes[0], "SYNCS", list)
}

func (a *analysis) wholeFinding(group *idleGroup, found clues) Finding {
	f := a.idleFinding(patternLaunches, group, found)
	f.Count, f.Counted = a.launches.count, "launch"
	f.nameLines(sites.Site{}, sites.Site{})
	return f
}

// ownerFindings shows the time at the functions that have the most, and what keeps the step from being a graph.
func (a *analysis) ownerFindings(group *idleGroup, found clues, syncs []sites.Site) (findings []Finding) {
	owners := functionShares(&group.lines)
	for i, owner := range owners[:min(len(owners), mostOwners)] {
		if i > 0 && owner.Time < Fraction(group.idle, ownerShare, 100) {
			break
		}
		own := idleGroup{idle: owner.Time}
		for _, line := range group.lines.keys {
			if line.AnyLine() == owner.Site.AnyLine() {
				own.lines.add(line, group.lines.find(line))
			}
		}
		own.inside = group.insideOf.find(owner.Site.AnyLine())
		f := a.idleFinding(patternLaunches, &own, found.with("step", "syncs"))
		for _, line := range own.lines.keys {
			f.Count, f.Counted = f.Count+a.launches.lines.find(line).count, "launch"
		}
		f.nameSyncs(syncs)
		findings = append(findings, f)
	}
	return findings
}
