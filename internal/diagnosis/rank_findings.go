package diagnosis

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"gpublame/internal/diagnosis/sites"
)

// The causes of findings about ranks. knowledge/advice.txt has their fixes.
const (
	causeLateRank    = "late_rank"
	causeSlowGPU     = "slow_gpu"
	causeUnevenStage = "uneven_stage"
	causeInTurn      = "shared_cause"
	causeUnevenWork  = "uneven_work"
	causeBubble      = "pipeline_bubble"
	causeTransfer    = "exposed_transfer"
)

func (a *analysis) adviceOnRanks(cause, pattern string) advice {
	return a.advice.find(clues{}.with("kind", string(OtherRanks)).with("cause", cause).with("pattern", pattern))
}

// rankFinding takes how long the mean rank waits.
func (a *analysis) rankFinding(cause, subject string, waits, saves time.Duration, causes ...LateCause) Finding {
	advice := a.adviceOnRanks(cause, "")
	f := Finding{
		Kind: OtherRanks, Cause: cause, Title: strings.TrimSpace(subject + " " + advice.why), Fixes: []string{advice.fix}, Saves: saves, UpTo: true, removable: true,
		Time: waits * time.Duration(len(a.job.ranks)), Places: []Place{},
	}
	if len(causes) > 0 {
		f.Title += " " + causes[0].Title
	}
	for _, c := range causes {
		if c.Site != (sites.Site{}) {
			f.Places = append(f.Places, Place{Site: c.Site, Source: c.Source, Time: f.Time / time.Duration(len(causes))})
		}
		if c.Inside != "" && len(causes) == 1 {
			f.Inside = []Share{{Name: c.Inside, Time: f.Time - time.Duration(float64(f.Time)*c.beside)}}
		}
		if c.Pattern != patternGPUWork {
			f.Fixes = []string{c.Fix}
		}
	}
	return f
}

// lateFindings has one for each cause in the host's code, and one for the GPU's work. Turns have findings of their own.
func (a *analysis) lateFindings(r *Ranks, causes []LateCause, turns []inTurn) (findings []Finding) {
	j, subject := a.job, areLate(r.Late)
	excessOf := func(causes ...LateCause) func(*RankSums) time.Duration {
		return func(rank *RankSums) (excess time.Duration) {
			for _, c := range causes {
				if c.key.work == allKernels {
					return max(0, rank.compute-c.Others)
				}
				excess += max(0, rank.causes[c.evidence][c.key].time-c.Others)
			}
			return excess
		}
	}
	var meanWait time.Duration
	for _, rank := range j.byWait {
		meanWait += (rank.waited - j.byWait[0].waited) / time.Duration(len(j.byWait))
	}
	lateness := r.Cost
	add := func(cause string, saves, ofWaits time.Duration, causes ...LateCause) {
		saves, subject := min(saves, lateness), subject
		waits := Fraction(meanWait, saves, lateness)
		if more, ranks := j.handedOn(causes, r.Late, saves, turns); a.reaches(more, worthFixing) {
			saves, waits, subject = saves+more, waits+more, areLate(ranks)
			r.Cost = min(r.Cost+more, lateness+j.byWait[0].waiting)
		}
		if a.reaches(saves, worthFixing) {
			f := a.rankFinding(cause, subject, waits, saves, causes...)
			f.ofWaits = min(ofWaits, saves)
			findings = append(findings, f)
		}
	}
	var work []LateCause
	for _, c := range causes {
		switch c.Pattern {
		case patternGPUWork:
			work = append(work, c)
		case patternBeganLater:
			findings = append(findings, a.rankFinding(causeLateRank, subject, meanWait, 0, c))
		default:
			add(causeLateRank, j.saves(excessOf(c)), j.sharedWithWaits(excessOf(c)), c)
		}
	}
	switch {
	case work != nil && j.isPipeline():
		// The work can only move to the other stages.
		add(causeUnevenStage, Fraction(meanWait, j.saves(excessOf(work...)), lateness), 0, work...)
	case work != nil:
		add(causeSlowGPU, j.saves(excessOf(work...)), 0, work...)
	case causes == nil:
		findings = append(findings, a.rankFinding(causeLateRank, subject, meanWait, 0, LateCause{Title: "for no reason that was recorded", Fix: a.adviceOnRanks(causeLateRank, "").fix}))
	}
	return findings
}

func areLate(ranks []int) string {
	if len(ranks) == 1 {
		return fmt.Sprintf("rank %d is", ranks[0])
	}
	return rankList(ranks) + " are"
}

// handedOn is for ranks that are late one after another. Even the latest then waits for part of the run, and a fix
// saves that too. It returns how much, beyond what is counted, and the ranks that the causes hold up.
func (j *job) handedOn(causes []LateCause, late []int, counted time.Duration, turns []inTurn) (more time.Duration, ranks []int) {
	covers := func(causes []LateCause, key causeKey) bool {
		return slices.ContainsFunc(causes, func(c LateCause) bool { return c.key == key || c.key.work == allKernels && key.work != "" })
	}
	if j.isPipeline() || slices.ContainsFunc(turns, func(t inTurn) bool { return covers(causes, t.causes[0].key) }) {
		return 0, nil
	}
	var all time.Duration
	caused := make([]time.Duration, len(j.ranks))
	for i, rank := range j.ranks {
		for key, found := range rank.causes[inCollectives] {
			if covers(causes, key) {
				all, caused[i] = all+found.time, caused[i]+found.time
			}
		}
	}
	most, limit := slices.Max(caused), j.byWait[0].waiting
	for i, rank := range j.ranks {
		if caused[i] >= most/5 {
			ranks = append(ranks, rank.rank)
		}
		// That was taken for what ranks on time spend there.
		if !slices.Contains(late, rank.rank) {
			limit += min(caused[i], j.byWait[0].waiting) / time.Duration(len(j.ranks)-len(late))
		}
	}
	return min(all-counted, limit), ranks
}

// inTurn is lateness that goes from rank to rank.
type inTurn struct {
	balance Balance
	causes  []LateCause
	cost    time.Duration // what the mean rank waits for it
}

// causesInTurn adds up what held up the last rank of each collective, but for some ranks. The costliest is first.
func (a *analysis) causesInTurn(except []RankSums, least time.Duration) (turns []inTurn) {
	j, n := a.job, time.Duration(len(a.job.ranks))
	causes := sumCauses(slices.DeleteFunc(slices.Clone(j.ranks), func(rank RankSums) bool {
		return slices.ContainsFunc(except, func(late RankSums) bool { return late.rank == rank.rank })
	}), inCollectives)
	// Even the rank that waits least must have waited that long.
	most := j.byWait[0].waiting
	if except == nil {
		most = 0
		for _, rank := range j.ranks {
			most += rank.waiting / n
		}
		most = min(most, 2*j.byWait[0].waiting)
	}
	work := inTurn{balance: UnevenWork}
	for i, sum := range causes.values {
		key := causes.keys[i]
		found := a.lateCause(key, sum.cause)
		// No rank waits for itself.
		found.Time /= n
		switch cost := min(found.Time*(n-1), most); {
		case key.work != "":
			work.causes, work.cost = append(work.causes, found), min(work.cost+cost, most)
		case cost >= least && sum.most < sum.time*9/10:
			turns = append(turns, inTurn{SharedCause, []LateCause{a.strikingInTurn(found)}, cost})
		}
	}
	if work.cost >= least && !j.isPipeline() {
		sortBy(work.causes, func(c LateCause) time.Duration { return c.Time })
		work.causes = slices.DeleteFunc(work.causes[:min(len(work.causes), mostLateCause)], func(c LateCause) bool { return c.Time < work.causes[0].Time/5 })
		for i := range work.causes {
			work.causes[i].Fix = a.adviceOnRanks(causeUnevenWork, "").fix
		}
		turns = append(turns, work)
	}
	sortBy(turns, func(t inTurn) time.Duration { return t.cost })
	return turns[:min(len(turns), mostLateCause)]
}

func (a *analysis) turnFinding(turn inTurn) Finding {
	if turn.balance == UnevenWork {
		return a.rankFinding(causeUnevenWork, "", turn.cost, turn.cost, turn.causes...)
	}
	return a.rankFinding(causeInTurn, "", turn.cost, turn.cost, turn.causes...)
}

// transferFindings is about the time in collectives that is left when no rank is late.
func (a *analysis) transferFindings(r *Ranks, least time.Duration) (findings []Finding) {
	j := a.job
	latest := &j.byWait[0]
	bubble, transfer := latest.waiting, latest.waited
	for i, account := range j.accounts {
		bubble, transfer = min(bubble, time.Duration(account.Pairwise)), min(transfer, time.Duration(account.Alone-account.Waiting), j.ranks[i].compute)
	}
	if j.isPipeline() && bubble >= least && r.Balance != SharedCause {
		findings = append(findings, a.rankFinding(causeBubble, "", bubble, bubble))
	}
	// No more can be hidden than there is work to hide it behind.
	if transfer >= least {
		findings = append(findings, a.rankFinding(causeTransfer, "", transfer, transfer))
	}
	for i := range findings {
		f := &findings[i]
		for _, line := range a.launches.collectiveLines.top(mostLateCause) {
			if share := Fraction(f.Time, a.launches.collectiveLines.find(line), a.launches.collectives); share >= f.Time/10 {
				f.Places = append(f.Places, Place{Site: line, Source: a.sources.line(line), Time: share})
			}
		}
	}
	return findings
}

// withRankFindings adds them to the others. Idle time on one rank saves only what the other ranks
// allow, and is not told twice.
func (a *analysis) withRankFindings(findings, ofRanks []Finding, r *Ranks) []Finding {
	kept := slices.Clone(ofRanks)
	for _, f := range findings {
		if f.Kind != Idle || len(f.Places) == 0 || f.Saves == 0 {
			kept = append(kept, f)
			continue
		}
		key := causeKey{function: f.Places[0].Key()}
		if isSameAnywhere(f.Cause) {
			key = causeKey{pattern: f.Cause}
		}
		isTold := slices.ContainsFunc(r.Causes, func(c LateCause) bool {
			return c.key == key && c.Others < c.Time/4 && (r.Balance == LateRank || f.Saves < 2*r.Cost)
		})
		isKnown := slices.ContainsFunc(a.job.ranks, func(rank RankSums) bool { return rank.causes[onGPU][key].time > 0 })
		if r.Balance == LateRank && isKnown {
			f.Saves = a.job.saves(func(rank *RankSums) time.Duration { return rank.causes[onGPU][key].time })
		}
		if !isTold && a.reaches(f.Saves, worthFixing) {
			kept = append(kept, f)
		}
	}
	return kept
}
