package gate

import (
	"fmt"
	"math"
	"time"

	"gpublame/internal/diagnosis"
	"gpublame/internal/present/screen"
)

const noLoop = "the run has no loop of steps, or its profile is too old to hold them"

// checkStep holds a figure of the longest loop to a time, or to a percentage above the baseline's.
func (r *Result) checkStep(run, baseline *diagnosis.Report, what string, of func(*diagnosis.Loop) time.Duration, limit Limit, flag string) {
	what = "the " + what + " of a step"
	lacks := lacksCalls(run)
	if run.MainLoop() == nil {
		lacks = append(lacks, noLoop)
	}
	if limit.IsPercent() && (baseline == nil || baseline.MainLoop() == nil) {
		lacks = append(lacks, "a percentage needs a run with a loop as --base")
	}
	if !r.canCheck(what, lacks) {
		return
	}
	l, most := run.MainLoop(), limit.time
	text := fmt.Sprintf("%s is %s", what, screen.Duration(of(l)))
	if limit.IsPercent() {
		was := of(baseline.MainLoop())
		most, text = was+time.Duration(float64(was)*limit.percent/100), text+" where the baseline has "+screen.Duration(was)
	}
	if of(l) <= most {
		r.Passed = append(r.Passed, fmt.Sprintf("%s, within %s %s", text, flag, limit.text))
		return
	}
	text += fmt.Sprintf(", over %s %s", flag, limit.text)
	if limit.IsPercent() {
		if host := run.HostAgainst(baseline); host > 1 && float64(of(l)) <= float64(host)*float64(most) {
			r.canCheck(what, []string{text + ", but the runs do not compare. " + host.String()})
			return
		}
	}
	if len(l.Slow) > 0 && l.Median <= most {
		const columns = 120
		slow := l.Slow[0]
		text += fmt.Sprintf("; step %d took %s, %s", slow.Step, screen.Duration(slow.Time), slow.Why(1, columns))
	}
	r.Failed = append(r.Failed, text)
}

// atScale returns how often the baseline would reach a sync point with so many times its steps.
func atScale(site diagnosis.WaitSite, baseline *diagnosis.Report, factor float64) int64 {
	if factor == 1 || site.LoopSyncs == 0 {
		return site.Syncs
	}
	inLoop := float64(site.LoopSyncs)
	// One that comes every few steps may have been just about to come again.
	if site.LoopSyncs%baseline.MainLoop().Steps != 0 {
		inLoop++
	}
	return site.Syncs - site.LoopSyncs + int64(math.Ceil(inLoop*factor-1e-6))
}

// stepsAt adds up the steps of the ranks that reach a sync point, as its count does their syncs.
func stepsAt(site diagnosis.WaitSite, run *diagnosis.Report) float64 {
	return float64(run.MainLoop().Steps * site.Ranks)
}

// allows returns how often an entry lets a run reach a sync point. A count for each step
// leaves start-up free.
func (e *entry) allows(site diagnosis.WaitSite, run *diagnosis.Report) int64 {
	if !e.isPerStep || run.MainLoop() == nil {
		return e.most
	}
	return site.Syncs - site.LoopSyncs + int64(min(math.Ceil(e.perStep*stepsAt(site, run)-1e-6), anyCount/2))
}
