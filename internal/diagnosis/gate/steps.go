package gate

import (
	"fmt"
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
	var host diagnosis.HostFactor
	if limit.IsPercent() {
		was := of(baseline.MainLoop())
		host = run.HostAgainst(baseline)
		most, text = was+time.Duration(float64(was)*limit.percent/100), text+" where the baseline has "+screen.Duration(was)
	}
	if of(l) <= most {
		r.Passed = append(r.Passed, fmt.Sprintf("%s, within %s %s", text, flag, limit.text))
		return
	}
	text += fmt.Sprintf(", over %s %s", flag, limit.text)
	if float64(of(l)) <= float64(host)*float64(most) {
		r.canCheck(what, []string{text + ", but the runs do not compare. " + host.String()})
		return
	}
	if len(l.Slow) > 0 && l.Median <= most {
		const columns = 120
		slow := l.Slow[0]
		text += fmt.Sprintf("; step %d took %s, %s", slow.Step, screen.Duration(slow.Time), slow.Why(1, columns))
	}
	r.Failed = append(r.Failed, text)
}
