package gate

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"gpublame/internal/diagnosis"
	"gpublame/internal/present/screen"
)

// allowance is how often a sync point may be reached, and who says so.
type allowance struct {
	most   int64
	source string // "" if nothing allows it
}

func (r *Result) checkSyncs(run *diagnosis.Report, rules Rules) {
	var baseline map[string]diagnosis.WaitSite
	if rules.Baseline != nil {
		if !r.canCheck("sync points, against this baseline", lacksCalls(rules.Baseline)) {
			return
		}
		baseline = syncPoints(rules.Baseline)
	}
	// A sync point that was seen is there, whatever else was lost.
	complete := r.canCheck("sync points", lacksCalls(run))
	list, points, used := cmp.Or(rules.Allow, new(AllowList)), syncPoints(run), map[*entry]bool{}
	for _, spelled := range slices.Sorted(maps.Keys(points)) {
		site, allowed := points[spelled], allowance{}
		if base, known := baseline[spelled]; known {
			allowed = byBaseline(site, base, run, rules.Baseline)
		}
		for _, e := range list.matches(spelled) {
			if e.isPerStep && run.MainLoop() == nil && !used[e] {
				complete = r.canCheck(e.source, []string{noLoop})
			}
			used[e] = true
			if most := e.allows(site, run); most > allowed.most || allowed.source == "" {
				allowed = allowance{most, e.source + " allows"}
			}
		}
		r.checkCount(site, allowed, rules.Growth)
	}
	if !complete {
		return
	}
	if len(r.Failed) == 0 {
		r.Passed = append(r.Passed, screen.Count(int64(len(points)), "sync point")+", none new or grown")
	}
	for _, e := range list.entries {
		if !used[e] {
			r.Notes = append(r.Notes, e.source+" matches no sync point of this run")
		}
	}
}

func (r *Result) checkCount(site diagnosis.WaitSite, allowed allowance, growth Percentage) {
	name, syncs := diagnosis.Describe(site.Site, strings.TrimPrefix(site.Operator+", "+site.Call, ", ")), screen.Count(site.Syncs, "sync")
	switch {
	case allowed.source == "":
		r.Failed = append(r.Failed, fmt.Sprintf("new sync point: %s, %s, %s waited", name, syncs, screen.Duration(site.Waited)))
	case float64(site.Syncs-allowed.most) > float64(allowed.most)*growth.percent/100:
		r.Failed = append(r.Failed, fmt.Sprintf("grown sync point: %s, %s where %s %s", name, syncs, allowed.source, screen.Number(allowed.most)))
	}
}

// byBaseline takes a sync point in both runs.
func byBaseline(site, base diagnosis.WaitSite, run, baseline *diagnosis.Report) allowance {
	scale := run.StepsAgainst(baseline)
	most := atScale(base, baseline, scale)
	switch {
	case base.Passive && site.Passive:
		// A watchdog syncs by the clock, so its count is a matter of timing.
		return allowance{anyCount, "the baseline has"}
	case run.Lanes != baseline.Lanes:
		return allowance{(most*site.Ranks + base.Ranks - 1) / base.Ranks, "the baseline, for as many steps and ranks, has"}
	case scale != 1:
		return allowance{most, "the baseline, for as many steps, has"}
	}
	return allowance{most, "the baseline has"}
}

// atScale returns how often the baseline would reach a sync point with so many times its steps.
func atScale(site diagnosis.WaitSite, baseline *diagnosis.Report, factor float64) int64 {
	if factor == 1 || site.LoopSyncs == 0 {
		return site.Syncs
	}
	inLoop := float64(site.LoopSyncs)
	// One that comes every few steps may have been just about to come again.
	if site.LoopSyncs%baseline.Steps() != 0 {
		inLoop++
	}
	return site.Syncs - site.LoopSyncs + int64(math.Ceil(inLoop*factor-1e-6))
}

// stepsAt adds up the steps of the ranks that reach a sync point, as its count does their syncs.
func stepsAt(site diagnosis.WaitSite, run *diagnosis.Report) float64 {
	return float64(run.Steps() * site.Ranks)
}

// allows returns how often an entry lets a run reach a sync point. A count for each step
// leaves start-up free.
func (e *entry) allows(site diagnosis.WaitSite, run *diagnosis.Report) int64 {
	if !e.isPerStep || run.MainLoop() == nil {
		return e.most
	}
	return site.Syncs - site.LoopSyncs + int64(min(math.Ceil(e.perStep*stepsAt(site, run)-1e-6), anyCount/2))
}

// syncPoints sums a run's sync points by their spelling.
func syncPoints(r *diagnosis.Report) map[string]diagnosis.WaitSite {
	points := map[string]diagnosis.WaitSite{}
	keys, sums := r.WaitsByKey()
	for _, key := range keys {
		site, spelled := sums[key], spelling(key)
		if known, seen := points[spelled]; seen {
			known.Add(site)
			site = known
		}
		if site.Syncs > 0 {
			points[spelled] = site
		}
	}
	return points
}
