// Package gate holds a run to an allow-list or a baseline of sync points, and to
// limits on idle time and gain. A run that lacks the data for a check never passes it.
package gate

import (
	"slices"
	"strings"
	"time"

	"gpublame/attribution/event"
	"gpublame/internal/diagnosis"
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

func lacksCalls(r *diagnosis.Report) []string    { return r.Trust.Lacking(event.CallsLost) }
func lacksGPUTimes(r *diagnosis.Report) []string { return r.Trust.Lacking(event.GPUTimesLost) }
