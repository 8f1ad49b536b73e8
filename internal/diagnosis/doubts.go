package diagnosis

import (
	"time"

	"gpublame/attribution/event"
	"gpublame/internal/diagnosis/sites"
)

// A GPU with no recorded work may not be idle, and a busy one may not be useful. Where either
// doubt covers much of a run, there is no verdict, and nothing is promised for that time.

// Doubt is why a run that has GPU times has no verdict.
type Doubt string

// The doubts.
const (
	UnexplainedTime Doubt = "unexplained"
	ResidentKernel  Doubt = "resident_kernel"
)

const (
	leastUnexplained = 5 * time.Millisecond

	// A kernel may be resident if it is this long, takes this percentage of the run, and is waited for less than the last.
	shortestResident                 = 100 * time.Millisecond
	mostResidentLaunches             = 8 // on each GPU
	residentShare, residentWaitShare = 80, 25
)

// Words completes "No verdict: ...".
func (d Doubt) Words() string {
	if d == ResidentKernel {
		return "one kernel runs throughout and is hardly waited for, so a busy GPU proves nothing"
	}
	return "for much of the time the GPU ran nothing that was recorded, although work was waiting"
}

// doubtSums is the evidence for a doubt.
type doubtSums struct {
	Doubt
	time  time.Duration // on the mean GPU
	lines tally[sites.Site]
	work  tally[string]
}

// weighDoubts comes before all that depends on the span.
func (a *analysis) weighDoubts() {
	if !a.findResidentKernel() {
		a.weighUnexplained()
	}
}

func (a *analysis) findResidentKernel() bool {
	g, d := &a.gpus, &a.doubt
	type kernel struct {
		ran, waited time.Duration
		launches    int64
	}
	var long table[string, kernel]
	isLong := func(s *sample) bool {
		return s.Leaf.NamesKernel() && s.gpuTime >= time.Duration(max(s.Launches, 1))*shortestResident && !a.isCollective(s)
	}
	a.eachValue(func(s *sample) {
		if isLong(s) {
			k := long.at(s.work)
			k.ran, k.launches = k.ran+s.gpuTime, k.launches+s.Launches
		}
	})
	if len(long.keys) > 0 {
		a.eachValue(func(s *sample) {
			if long.find(s.work).ran > 0 {
				long.at(s.work).waited += s.wait
			}
		})
	}
	for i, k := range long.values {
		if g.mean(k.ran) >= Fraction(g.busy+g.idle+g.rest+g.unknown, residentShare, 100) &&
			k.launches <= mostResidentLaunches*int64(g.count) && k.waited < Fraction(k.ran, residentWaitShare, 100) {
			d.Doubt, d.time = ResidentKernel, g.mean(k.ran)
			d.work.add(long.keys[i], d.time)
			a.eachSample(func(s *sample) bool { return isLong(s) && s.work == long.keys[i] }, func(s *sample) { d.lines.add(s.site, g.mean(s.gpuTime)) })
			return true
		}
	}
	return false
}

// weighUnexplained goes by waits for the part of the run in which that time fell, since a device does not say.
func (a *analysis) weighUnexplained() {
	g, d := &a.gpus, &a.doubt
	var oneOff time.Duration
	var inLoop, elsewhere tally[sites.Site]
	a.eachSample(func(s *sample) bool { return s.Leaf.Kind == event.Unexplained && s.cause > 0 }, func(s *sample) {
		if s.counts {
			inLoop.add(a.launchSite(s), s.cause)
		} else {
			elsewhere.add(a.launchSite(s), s.cause)
			oneOff += s.cause
		}
	})
	d.time, d.lines = g.unexplained, inLoop
	if len(inLoop.keys) == 0 {
		d.lines = elsewhere
	} else {
		d.time = max(0, d.time-g.mean(oneOff))
	}
	// A thread that once loses its core for some milliseconds does not take the verdict away.
	if d.time >= max(a.span/3, 6*leastUnexplained) || d.time >= max(3*a.span, leastUnexplained) {
		d.Doubt, a.span = UnexplainedTime, a.span+d.time
	}
}

// withDoubts adds a finding that promises nothing: the first, if there is no verdict.
func (a *analysis) withDoubts(findings []Finding) []Finding {
	d := &a.doubt
	if d.Doubt == "" && (!a.reaches(d.time, longWait) || d.time < leastUnexplained) {
		return findings
	}
	f := Finding{Kind: Wait, Cause: string(UnexplainedTime), Time: d.time, Counted: "sync", Inside: namedShares(&d.work, mostShares)}
	if d.Doubt == ResidentKernel {
		f.Kind, f.Cause, f.Counted = Work, string(ResidentKernel), "launch"
	}
	found := clues{}.with("kind", "cause").with("cause", f.Cause)
	if a.run.Notices.Has(event.OtherPrograms) {
		found = found.with("gpu", "shared")
	}
	advice := a.advice.find(found)
	f.Title, f.Fixes, f.Places = advice.why, []string{advice.fix}, a.topPlaces(&d.lines)
	if d.Doubt == "" {
		return append(findings, f)
	}
	for i := range findings {
		for j := range findings[i].After {
			findings[i].After[j]++
		}
	}
	return append([]Finding{f}, findings...)
}
