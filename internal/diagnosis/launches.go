package diagnosis

import (
	"sync"
	"time"

	"gpublame/attribution/event"
	"gpublame/internal/diagnosis/sites"
	"gpublame/internal/knowledge"
)

const mostLaunchLines = 10

// launchSums is what was launched, and from where.
type launchSums struct {
	all, hostCopies    int64
	callers            map[sites.Site]bool      // the functions on a stack that launches or syncs
	noted              map[*sites.Function]bool // the same, but quicker to look up
	threads, processes map[thread]bool
	copies             table[sites.Site, copySums]

	// In the part that the verdict is about:
	count                int64
	compute, collectives time.Duration
	work                 tally[string]
	lines                table[sites.Site, launchLine]
	calls                tally[string] // by how often
}

type launchLine struct {
	time      time.Duration
	count     int64
	work      tally[string]
	operators tally[string]
}

// copySums is the copies between host and device that one line makes.
type copySums struct {
	count, bytes int64
	directions   tally[string] // by how often
}

func (a *analysis) addLaunch(s *sample) {
	l := &a.launches
	if s.Launches+s.Syncs > 0 {
		l.addCaller(s)
	}
	if s.Launches == 0 && s.gpuTime == 0 {
		return
	}
	l.all += s.Launches
	if direction := hostCopyDirection(s.Leaf); direction != "" {
		l.hostCopies += s.Launches
		copies := l.copies.at(s.site)
		copies.count, copies.bytes = copies.count+s.Launches, copies.bytes+s.Copied
		copies.directions.add(direction, time.Duration(s.Launches))
	}
	if !s.counts {
		return
	}
	l.count += s.Launches
	l.calls.add(s.call, time.Duration(s.Launches))
	if s.gpuTime == 0 {
		return
	}
	if isCollective(s.work) {
		l.collectives += s.gpuTime
	} else {
		l.compute += s.gpuTime
	}
	l.work.add(s.work, s.gpuTime)
	line := l.lines.at(a.launchSite(s))
	line.time, line.count = line.time+s.gpuTime, line.count+s.Launches
	line.work.add(s.work, s.gpuTime)
	line.operators.add(outermost(s.operators), s.gpuTime)
}

func (l *launchSums) addCaller(s *sample) {
	if l.callers == nil {
		l.callers, l.threads, l.processes = map[sites.Site]bool{}, map[thread]bool{}, map[thread]bool{}
		l.noted = map[*sites.Function]bool{}
	}
	l.processes[s.thread.process()] = true
	for _, frame := range s.stack {
		if !s.isNoted && frame.IsUsers() && !l.noted[frame.Function] {
			l.callers[frame.Where().AnyLine()], l.noted[frame.Function] = true, true
		}
	}
	s.isNoted = true
	// A thread that only reads results back feeds the GPU nothing.
	if s.Launches > 0 && hostCopyDirection(s.Leaf) != "DtoH" {
		l.threads[s.thread] = true
	}
}

// hostCopyDirection returns "HtoD" or "DtoH", or "" for any other work.
func hostCopyDirection(leaf event.Leaf) string {
	switch leaf.Work {
	case event.CopyHtoD:
		return "HtoD"
	case event.CopyDtoH:
		return "DtoH"
	}
	return ""
}

var kernelKinds = sync.OnceValue(func() map[string]knowledge.Pattern {
	kinds := map[string]knowledge.Pattern{}
	for _, e := range knowledge.Table("kernels") {
		kinds[e.Head] = e.Pattern("name")
	}
	return kinds
})

func isCollective(work string) bool { return kernelKinds()["collective"].Matches(work) }

func outermost(operators []string) string {
	if len(operators) == 0 {
		return ""
	}
	return operators[len(operators)-1]
}

func (a *analysis) topLaunches() []Launch {
	launches := []Launch{}
	for i, line := range a.launches.lines.values {
		place := Place{Site: a.launches.lines.keys[i], Operator: line.operators.largest(), Time: line.time, Count: line.count}
		launches = append(launches, Launch{place, namedShares(&line.work, mostShares)})
	}
	sortBy(launches, func(l Launch) time.Duration { return l.Time })
	launches = launches[:min(len(launches), mostLaunchLines)]
	for i := range launches {
		launches[i].Source = a.sources.line(launches[i].Site)
	}
	return launches
}

// isLaunched reports whether a leaf is time that a launch is to blame for.
func isLaunched(leaf event.Leaf) bool {
	return leaf.Kind != event.Driver && leaf.Kind != event.Unknown
}

func (l *launchSums) isCaller(frame sites.Frame) bool { return l.callers[frame.Where().AnyLine()] }
