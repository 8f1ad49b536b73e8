package diagnosis

import (
	"cmp"
	"encoding/json"
	"io"
	"slices"
	"time"

	"gpublame/attribution/collective"
	"gpublame/attribution/event"
	"gpublame/attribution/loops"
	"gpublame/internal/diagnosis/sites"
	"gpublame/internal/run"
)

// The thresholds, as percentages of the time that the verdict is about.
const (
	worthFixing      = 1  // a finding saves at least this
	longWait         = 5  // a harmless wait is worth a mention
	goodCure         = 10 // an edit that is worth making first
	idleBound        = 15 // with less idle time, the GPU is the limit
	collectivesBound = 25
)

// Options say how to read a run.
type Options struct {
	Mine []string // globs that narrow down which files are the user's
	// The file that was read, for the commands to try next. With none there are none.
	Path         string
	MergedWith   []string    // the other files, if the profile is the mean of several
	Chosen       [][2]string // the flags, and their values, that chose what counts of them
	By           string      // one of RollupKinds, or ""
	IsRecording  bool
	IsCompared   bool       // with another run, which takes more sums
	Ranks        []RankSums // of the files that were merged; with none, those of the profile
	IsWholeJob   bool       // the files are meant to be those of all ranks
	Coordinators int        // how many of those ended well with no GPU work
	Peers        string     // a glob of the profiles of all ranks, if this is one of them
}

// analysis holds the sums that a report is made from.
type analysis struct {
	run     *run.Run
	lanes   time.Duration
	traits  *traitCache
	roles   loops.Roles
	roleOf  sites.Memo[loops.Role]
	forward forwardLines
	finder  *sites.Finder
	advice  adviceTable
	sources *sources
	gpus    gpus
	kinds   *collective.Kinds
	job     *job  // nil for fewer than two ranks
	leftOut []int // the ranks with files of other jobs
	hasGain bool
	span    time.Duration // what the thresholds are parts of
	steps   int64         // see Report.Steps

	launches   launchSums
	waits      waitSums
	idle       idleSums
	stacks     stackSums
	host       table[sites.Site, hostFunction]
	workers    table[thread, worker]
	causes     ownedCauses
	doubt      doubtSums
	feeders    map[sites.Site]*waitLine
	breaks     breakSums
	calledFrom table[sites.Site, tally[sites.Site]]
	classes    table[string, workClass]
}

// Analyze reports on a run. It reads no other file than the source files of the lines that it shows.
func Analyze(recorded *run.Run, options Options) *Report {
	a := newAnalysis(recorded.Alone(), options.Mine)
	a.sumUp(options)
	r := a.totals()
	r.Devices = a.gpus.measured(recorded.Devices)
	r.Verdict, r.Time = a.verdict()
	a.addLoops(r, options)
	r.Mishap = a.mishap(r)
	a.addFindings(r)
	r.Trust, r.Next = a.trust(r.Time), nextSteps(r, options)
	r.Trust.Notices = slices.Insert(r.Trust.Notices, 0, r.Ranks.notices(a.leftOut)...)
	r.Trust.Lacks = a.lacks(r, options)
	return r
}

func newAnalysis(of *run.Run, mine []string) *analysis {
	a := &analysis{
		run: of, lanes: time.Duration(of.Lanes()), gpus: gpusInUse(of.Devices),
		finder: sites.NewFinder(&of.Catalog, mine), traits: new(traitCache), roles: loops.Roles{},
		advice: builtinAdvice().under(of.Settings), sources: newSources(time.Unix(0, of.StartUnixNs)),
	}
	if len(of.Loops) == 0 && a.gpus.count > 0 && !a.gpus.repeats {
		a.advice.withoutLoop()
	}
	a.steps = loops.StepsOfLongest(of.Loops)
	a.hasGain = a.gpus.count > 0 && !of.LacksGPUValues
	a.span = cmp.Or(a.gpus.busy+a.gpus.idle, of.Wall)
	return a
}

// sumUp goes through the rows several times, since each pass needs what those before it have found.
func (a *analysis) sumUp(options Options) {
	a.joinRanks(options)
	a.weighDoubts()
	a.weighCauses()
	a.eachSample(func(s *sample) bool { return s.counts && s.gpuTime > 0 }, a.addForwardLine)
	// Idle time is grouped by which functions launch, so those come first.
	a.eachSample((*sample).isLaunchOrSync, a.addLaunch)
	a.eachSample(a.isRunningWorker, a.addWorker)
	if a.lacksIdleTimes() || options.IsCompared {
		a.eachSample(a.isLaunchersTime, a.addHostTime)
	}
	a.eachSample((*sample).isOfGPU, func(s *sample) {
		a.addWait(s)
		a.stacks.add(s, event.Entry(a.run.Catalog.Stacks, s.Stack).Truncated)
		if a.isIdleInSpan(s) {
			a.weighSmallBits(a.behalfOf(s))
		}
	})
	a.waits.claimGroupGains()
	a.findFeeders()
	a.eachSample(func(s *sample) bool { return s.idle > 0 || s.Gaps > 0 }, func(s *sample) { a.addIdle(a.behalfOf(s)) })
	a.findStalls()
}

// totals returns a report with what needs no verdict.
func (a *analysis) totals() *Report {
	of := a.run
	return &Report{
		Version: Version, Program: of.Program, Wall: of.Wall, Lanes: int(a.lanes),
		UsedCUDA: of.UsedCUDA, Timed: of.Timed, Light: of.Light, Estimated: of.Notices.Has(event.EstimatedTimes), Simulated: of.Simulated,
		Waited: a.waits.waited, Syncs: a.waits.syncs, Launches: a.launches.all, HostCopies: a.launches.hostCopies,
		TopLaunches: a.topLaunches(), TopHostCode: a.topHostCode(), OneOffCosts: namedShares(&a.idle.oneOff, mostShares),
		WaitSites: a.waitSites(), IdleCauses: a.idleCauses(), GPUWork: namedShares(&a.launches.work, len(a.launches.work.keys)),
		WorkKinds: namedShares(&a.launches.kinds, len(a.launches.kinds.keys)),
		gpus:      a.gpus, launchIdle: a.idle.causes.find(idleKey{pattern: patternLaunches}), allIdle: a.idle.all, stalls: a.idle.stalls,
		mostGain: a.withinLoop(run.MostTotal), hostWork: a.hostWork(), samplePeriod: cmp.Or(of.SamplePeriod, usualSamplePeriod),
	}
}

func (a *analysis) addFindings(r *Report) {
	r.Findings, r.NotWorthFixing = a.waitFindings()
	r.Findings = slices.Concat(r.Findings, a.causeFindings(), a.idleFindings())
	// A graph of a part, and faster kernels, are the harder edits. They come in only if the usual step's idle time has no good cure.
	isCure := func(f Finding) bool { return !f.isStall && a.reaches(f.Saves, goodCure) }
	hasEasyCure := slices.ContainsFunc(r.Findings, func(f Finding) bool { return isCure(f) && !f.isOfPart })
	r.Findings = slices.DeleteFunc(r.Findings, func(f Finding) bool { return f.isOfPart && (hasEasyCure || !isCure(f)) })
	hasCure := slices.ContainsFunc(r.Findings, isCure)
	r.Findings = append(r.Findings, a.workFindings(r.Verdict.Bound.IsGPUWork() || !hasCure)...)
	a.limitToLoader(r.Findings)
	a.compareRanks(r)
	r.Findings = order(r.Findings, r.Verdict, Fraction(a.span, worthFixing, 100))
	r.NotWorthFixing = slices.DeleteFunc(r.NotWorthFixing, func(f Finding) bool { return slices.ContainsFunc(r.Findings, f.sharesEdit) })
	r.Findings = a.withDoubts(r.Findings)
	r.addPerStep()
}

// runTime turns a sum over processes that run side by side into time of the run.
func (a *analysis) runTime(sum time.Duration) time.Duration { return sum / a.lanes }

// reaches reports whether a time is at least some percentage of the span.
func (a *analysis) reaches(spent time.Duration, percent time.Duration) bool {
	return spent > 0 && spent >= Fraction(a.span, percent, 100)
}

// WriteJSON writes a report, a comparison or a prediction in its documented form.
func WriteJSON(w io.Writer, report any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(report)
}
