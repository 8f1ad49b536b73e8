package diagnosis

import (
	"time"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/diagnosis/sites"
)

// With no GPU times there is no idle time to blame. What the threads that launch work
// did between their waits is the nearest thing to it.

const mostHostLines = 10

// hostFunction is the sampled time in one function, and in all that it calls.
type hostFunction struct {
	time    time.Duration
	working time.Duration // of that, on a core
	lines   tally[sites.Site]
	inside  tally[string]
}

func (a *analysis) lacksIdleTimes() bool { return !a.run.Timed || a.doubt.Doubt == ResidentKernel }

// isLaunchersTime needs all launches to have been added.
func (a *analysis) isLaunchersTime(s *sample) bool {
	return s.hostTime > 0 && s.Phase == attribution.Repeating && a.launches.threads[s.thread]
}

func (a *analysis) addHostTime(s *sample) {
	pattern, explained := a.patternOf(s)
	line, at := a.shownLine(s, pattern, explained)
	function := a.host.at(line.AnyLine())
	function.time += s.hostTime
	if s.State == event.Running {
		function.working += s.hostTime
	}
	function.lines.add(line, s.hostTime)
	if s.site.AnyLine() != line.AnyLine() {
		function.inside.add(s.site.AnyLine().String(), s.hostTime)
	} else if callee := calleeOf(s, at); callee != "" {
		function.inside.add(callee, s.hostTime)
	}
}

func (a *analysis) topHostCode() []HostCode {
	all := []HostCode{}
	for _, function := range a.host.values {
		if a.lacksIdleTimes() && a.reaches(a.runTime(function.time), longWait) {
			all = append(all, HostCode{Place{Site: function.lines.largest(), Time: function.time}, namedShares(&function.inside, mostShares)})
		}
	}
	sortBy(all, func(code HostCode) time.Duration { return code.Time })
	all = all[:min(len(all), mostHostLines)]
	for i := range all {
		all[i].Source = a.sources.line(all[i].Site)
	}
	return all
}
