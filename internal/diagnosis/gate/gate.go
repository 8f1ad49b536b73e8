// Package gate holds a run to an allow-list or a baseline of sync points, and to
// limits on idle time and gain. A run that lacks the data for a check never passes it.
package gate

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"gpublame/attribution/event"
	"gpublame/internal/diagnosis"
	"gpublame/internal/present/screen"
)

// Rules are the checks to make. Any may be left out.
type Rules struct {
	Allow            *AllowList
	Baseline         *diagnosis.Report
	Growth           Percentage // by how much a sync point's count may exceed the one allowed
	MaxIdle, MaxGain Limit
	// Of a step. A percentage is by how much it may exceed the baseline's.
	MaxMedian, MaxP99 Limit
}

// Result has a sentence for each outcome.
type Result struct {
	Passed, Failed []string
	Unchecked      []string // the data that a check needs is missing
	Notes          []string
}

// Run makes the checks.
func Run(r *diagnosis.Report, rules Rules) Result {
	result := Result{Notes: slices.Clone(r.Trust.Notices)}
	if rules.Allow != nil || rules.Baseline != nil {
		result.checkSyncs(r, rules)
	}
	if rules.MaxIdle.IsSet() && result.canCheck("idle time", lacksGPUTimes(r)) {
		result.checkLimit(r, "GPU idle time", r.Verdict.Idle, rules.MaxIdle, "--max-idle", diagnosis.Idle)
	}
	if rules.MaxGain.IsSet() && result.canCheck("gain", lacksGPUTimes(r)) {
		result.checkLimit(r, "the gain of removing waits", r.Verdict.Gain, rules.MaxGain, "--max-gain", diagnosis.Wait)
	}
	if rules.MaxMedian.IsSet() {
		result.checkStep(r, rules.Baseline, "median", func(l *diagnosis.Loop) time.Duration { return l.Median }, rules.MaxMedian, "--max-median")
	}
	if rules.MaxP99.IsSet() {
		result.checkStep(r, rules.Baseline, "99th percentile", func(l *diagnosis.Loop) time.Duration { return l.P99 }, rules.MaxP99, "--max-p99")
	}
	return result
}

func (r *Result) canCheck(what string, lacks []string) bool {
	if len(lacks) > 0 {
		r.Unchecked = append(r.Unchecked, what+": "+strings.Join(lacks, "; "))
	}
	return len(lacks) == 0
}

func (r *Result) checkSyncs(run *diagnosis.Report, rules Rules) {
	var baseline map[string]diagnosis.WaitSite
	scale := 1.0
	if rules.Baseline != nil {
		if !r.canCheck("sync points, against this baseline", lacksCalls(rules.Baseline)) {
			return
		}
		baseline, scale = syncPoints(rules.Baseline), run.StepsAgainst(rules.Baseline)
	}
	// A sync point that was seen is there, whatever else was lost.
	complete := r.canCheck("sync points", lacksCalls(run))
	points, used := syncPoints(run), map[*entry]bool{}
	for _, spelled := range slices.Sorted(maps.Keys(points)) {
		site := points[spelled]
		base, known := baseline[spelled]
		most, source := atScale(base, rules.Baseline, scale), "the baseline has"
		if known && run.Lanes != rules.Baseline.Lanes {
			most, source = (most*site.Ranks+base.Ranks-1)/base.Ranks, "the baseline, for as many steps and ranks, has"
		} else if scale != 1 {
			source = "the baseline, for as many steps, has"
		}
		// A watchdog syncs by the clock, so its count is a matter of timing.
		if base.Passive && site.Passive {
			most = anyCount
		}
		if rules.Allow != nil {
			for _, e := range rules.Allow.matches(spelled) {
				if e.isPerStep && run.MainLoop() == nil && !used[e] {
					complete = r.canCheck(e.source, []string{noLoop})
				}
				if used[e] = true; e.allows(site, run) > most || !known {
					most, known, source = e.allows(site, run), true, e.source+" allows"
				}
			}
		}
		name := diagnosis.Describe(site.Site, strings.TrimPrefix(site.Operator+", "+site.Call, ", "))
		switch {
		case !known:
			r.Failed = append(r.Failed, fmt.Sprintf("new sync point: %s, %s, %s waited", name, screen.Count(site.Syncs, "sync"), screen.Duration(site.Waited)))
		case float64(site.Syncs-most) > float64(most)*rules.Growth.percent/100:
			r.Failed = append(r.Failed, fmt.Sprintf("grown sync point: %s, %s where %s %s", name, screen.Count(site.Syncs, "sync"), source, screen.Number(most)))
		}
	}
	if !complete {
		return
	}
	if len(r.Failed) == 0 {
		r.Passed = append(r.Passed, screen.Count(int64(len(points)), "sync point")+", none new or grown")
	}
	if rules.Allow != nil {
		for _, e := range rules.Allow.entries {
			if !used[e] {
				r.Notes = append(r.Notes, e.source+" matches no sync point of this run")
			}
		}
	}
}

func lacksCalls(r *diagnosis.Report) []string    { return r.Trust.Lacking(event.CallsLost) }
func lacksGPUTimes(r *diagnosis.Report) []string { return r.Trust.Lacking(event.GPUTimesLost) }
