package diagnosis

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"gpublame/attribution/collective"
	"gpublame/internal/diagnosis/sites"
	"gpublame/internal/run"
)

// docs/reference/ranks.md explains these.
const (
	lateEnough    = 5 // percent of the span
	longStall     = time.Millisecond
	occasional    = 0.6 // stalls a step
	mostLateCause = 3
)

// Balance is how a job's ranks keep pace with each other.
type Balance string

// The balances.
const (
	Balanced     Balance = "balanced"
	LateRank     Balance = "late_rank"     // the others wait for the same ranks throughout
	SharedCause  Balance = "shared_cause"  // the same thing holds up now one rank, now another
	UnevenWork   Balance = "uneven_work"   // now one rank has more GPU work, now another
	Unexplained  Balance = "unexplained"   // ranks wait long, for none of those reasons
	Hung         Balance = "hung"          // the job ended in a collective that never did
	Independence Balance = "no_collective" // none was seen
)

// Ranks compares the ranks of a job, over the part of the run that repeats.
type Ranks struct {
	Balance Balance       `json:"balance"`
	Late    []int         `json:"late"`     // the latest first
	Cost    time.Duration `json:"cost_ns"`  // how long a typical rank waits because of it
	Span    time.Duration `json:"span_ns"`  // of a typical rank
	WaitsIn string        `json:"waits_in"` // the collective kernel or call
	Causes  []LateCause   `json:"causes"`
	Each    []RankTimes   `json:"each"`
	LeftOut []int         `json:"left_out"` // their files are of another job
	Missing []int         `json:"missing"`  // they have no file, or no GPU work
	Matched bool          `json:"matched"`  // collective by collective, and not only by their sums
	// The kernels that are taken for collectives only because they end together on all ranks.
	Learnt      []string     `json:"learnt,omitempty"`
	NeverJoined []AbsentRank `json:"never_joined,omitempty"` // of a job that hung

	areDevices bool
}

// LateCause is something that makes a rank late. Its Time is what the latest rank
// spends there or, for a shared cause, the mean rank.
type LateCause struct {
	Place
	Pattern string        `json:"pattern"` // of host code, "gpu_work" or "began_later"
	Title   string        `json:"title"`
	Others  time.Duration `json:"others_ns"` // what a rank that is on time spends there
	Inside  string        `json:"inside,omitempty"`
	Fix     string        `json:"fix"`

	key      causeKey
	evidence evidence
	beside   float64 // as in cause
}

const patternGPUWork, patternBeganLater = "gpu_work", "began_later"

// RankTimes is how one rank spent the span.
type RankTimes struct {
	Rank        int           `json:"rank"`
	Collectives time.Duration `json:"collectives_ns"` // in kernels, or in calls on the host
	Compute     time.Duration `json:"compute_ns"`
	Idle        time.Duration `json:"idle_ns"`
	// If they were matched: the part of Collectives that it waited for a later rank, and how long the mean other rank waited for it.
	Waiting time.Duration `json:"waiting_ns"`
	Caused  time.Duration `json:"caused_ns"`
}

// compareRanks adds to a report that has its other findings.
func (a *analysis) compareRanks(report *Report) {
	j := a.job
	if j == nil {
		return
	}
	r := &Ranks{Balance: Balanced, Late: []int{}, Causes: []LateCause{}, LeftOut: a.leftOut, Missing: j.missing(a.run.JobSize, a.leftOut), Matched: j.isMatched, Learnt: j.learnt}
	r.areDevices = j.ranks[0].isDevice
	var waitsIn tally[string]
	for _, rank := range j.ranks {
		r.Each = append(r.Each, RankTimes{rank.rank, rank.waited, rank.compute, rank.idle, rank.waiting, rank.caused})
		if rank.waitsIn != "" {
			waitsIn.add(rank.waitsIn, rank.waited)
		}
	}
	r.Span, r.WaitsIn = j.byWait[len(j.byWait)/2].span, waitsIn.largest()
	var findings []Finding
	if j.byWait[len(j.byWait)-1].waited == 0 {
		r.Balance = Independence
	} else {
		r.WaitsIn = cmp.Or(r.WaitsIn, "MPI")
		findings = a.judgeBalance(r)
	}
	report.Ranks, report.Findings = r, a.withRankFindings(report.Findings, findings, r)
	if a.noteHang(r); r.Balance == Hung && report.Mishap == nil {
		report.Mishap = &Mishap{mishapUnfinished, r.hangNotice(), endedInCall}
	}
}

// judgeBalance tells lateness that lasts from lateness that goes round.
func (a *analysis) judgeBalance(r *Ranks) (findings []Finding) {
	ranks := a.job.byWait
	// A collective ends when the last rank joins it, so the last spends the least time in it.
	latest, typical := ranks[0], ranks[len(ranks)/2]
	lateness, least := typical.waited-latest.waited, max(Fraction(r.Span, lateEnough, 100), 1)
	var late []RankSums
	var own []LateCause
	if lateness >= least {
		// Sums alone could differ for other reasons.
		if late, own = a.lateBy(lateness, r.Matched); own == nil && typical.waiting-latest.waiting < lateness/2 {
			late = nil
		}
	}

	var turns []inTurn
	if r.Matched {
		turns = a.causesInTurn(late, least)
	} else if shared, cost := a.sharedCause(ranks, r.Span); cost > 0 {
		turns = []inTurn{{SharedCause, []LateCause{shared}, cost}}
	}
	// Of ranks that take turns, one is bound to have had the most.
	if len(turns) > 0 && turns[0].cost > lateness && (!r.Matched || own == nil || own[0].key == turns[0].causes[0].key) && late != nil {
		if late = nil; r.Matched {
			turns = a.causesInTurn(nil, least)
		}
	}
	if late != nil && !r.Matched {
		turns = nil
	}

	most := ranks[len(ranks)-1].waited
	areApart := most-latest.waited > max(most/2, 2*least)
	// Where most ranks are late, the typical one is too, and only the few that wait show it.
	if late == nil && turns == nil && areApart && r.Matched && !a.job.isPipeline() {
		if many, causes := a.lateBy(most-latest.waited, true); causes != nil && len(many) > len(ranks)/2 {
			late, own, lateness = many, causes, ranks[len(many):][(len(ranks)-len(many))/2].waited-latest.waited
		}
	}

	if late != nil {
		r.Balance, r.Cost, r.Causes = LateRank, lateness, append(r.Causes, own...)
		for _, rank := range late {
			r.Late = append(r.Late, rank.rank)
		}
		findings = a.lateFindings(r, own, turns)
	}
	for _, turn := range turns {
		if findings = append(findings, a.turnFinding(turn)); turn.cost > r.Cost {
			r.Balance, r.Cost, r.Causes, r.Late = turn.balance, turn.cost, turn.causes, []int{}
		}
	}
	if r.Balance == Balanced && !a.job.isPipeline() && (areApart || latest.waiting > 4*least) {
		r.Balance = Unexplained
	}
	if r.Matched && len(r.Missing) == 0 {
		findings = append(findings, a.transferFindings(r, least)...)
	}
	return findings
}

// lateBy returns the ranks that are nearly as late as the latest, and what makes that one so late, if it is known.
func (a *analysis) lateBy(lateness time.Duration, areMatched bool) (late []RankSums, own []LateCause) {
	// Sums are too rough to tell close ranks apart.
	ranks, nearly := a.job.byWait, lateness/2
	if areMatched {
		nearly = lateness / 4
	}
	late = ranks[:slices.IndexFunc(ranks, func(rank RankSums) bool { return rank.waited > ranks[0].waited+nearly })]
	own = a.ownCauses(ranks[0], ranks[len(late):], lateness)
	// If even the latest waits long, the others are late at other times, and perhaps for other reasons.
	if own != nil && ranks[0].waiting > lateness/2 && !a.job.isPipeline() {
		for _, rank := range late[1:min(len(late), mostLateCause)] {
			for _, c := range a.ownCauses(rank, ranks[len(late):], lateness) {
				if !slices.ContainsFunc(own, func(known LateCause) bool { return known.key == c.key }) {
					own = append(own, c)
				}
			}
		}
	}
	return late, own
}

// meanByRank makes one of the repeats of a rank, and puts the ranks in order.
func meanByRank(files []RankSums) []RankSums {
	repeats := map[int][]RankSums{}
	for _, file := range files {
		repeats[file.rank] = append(repeats[file.rank], file)
	}
	var ranks []RankSums
	for _, number := range slices.Sorted(maps.Keys(repeats)) {
		ranks = append(ranks, meanOf(repeats[number]))
	}
	return ranks
}

func meanOf(files []RankSums) RankSums {
	if len(files) == 1 {
		return files[0]
	}
	n := time.Duration(len(files))
	mean := RankSums{gains: map[sites.Site]time.Duration{}, rank: files[0].rank, start: files[0].start, waitsIn: files[0].waitsIn}
	for _, f := range files {
		mean.span, mean.steps = mean.span+f.span/n, mean.steps+f.steps
		mean.waited, mean.compute, mean.idle = mean.waited+f.waited/n, mean.compute+f.compute/n, mean.idle+f.idle/n
		for site, gain := range f.gains {
			mean.gains[site] += gain / n
		}
	}
	for kind := range evidenceKinds {
		mean.causes[kind] = map[causeKey]cause{}
		sums := sumCauses(files, kind)
		for i, sum := range sums.values {
			sum.time, sum.gaps = sum.time/n, (sum.gaps+int64(n)/2)/int64(n)
			mean.causes[kind][sums.keys[i]] = sum.cause
		}
	}
	mean.steps /= int64(n)
	return mean
}

// OfOtherJobs says of each whether another job left it in the same folder. An earlier run of the same job is a repeat.
func OfOtherJobs(files []RankSums) []bool {
	var facts []run.JobFile
	for _, file := range files {
		f := run.JobFile{Start: file.start, End: file.end, Size: file.jobSize, Ranks: []int{file.rank}}
		if file.log != nil {
			f.Logs = []collective.Member{file.log.Member}
		}
		facts = append(facts, f)
	}
	belongings, current := run.BelongingOf(facts), map[int]bool{}
	for i, file := range files {
		if belongings[i] == run.InJob {
			current[file.rank] = true
		}
	}
	areOthers := make([]bool, len(files))
	for i, belonging := range belongings {
		// Clocks alone are too little to leave no ranks to compare.
		areOthers[i] = belonging == run.OfOtherJob || belonging == run.SeemsEarlier && len(current) > 1
	}
	return areOthers
}

func contemporaries(files []RankSums) (kept []RankSums, leftOut []int) {
	leftOut = []int{}
	for i, isLeftOut := range OfOtherJobs(files) {
		if isLeftOut {
			leftOut = append(leftOut, files[i].rank)
		} else {
			kept = append(kept, files[i])
		}
	}
	slices.Sort(leftOut)
	return meanByRank(kept), slices.Compact(leftOut)
}
