package whatif

import (
	"fmt"
	"slices"
	"time"

	"gpublame/internal/diagnosis"
	"gpublame/internal/present/screen"
)

const mostJobBytes = 1 << 30

// learnt is the kernels that are collectives though no table says so.
func (r *recorded) learnt() []string {
	if r.report.Ranks == nil {
		return r.job.Learnt
	}
	return slices.Concat(r.job.Learnt, r.report.Ranks.Learnt)
}

// withCollectives counts the ranks that run any.
func (r *recorded) withCollectives() int {
	if len(r.learnt()) > 0 {
		return r.logs
	}
	return r.logsOfKnown
}

// warningsOfRanks tells of collectives that keep their recorded length.
func (r *recorded) warningsOfRanks() []string {
	if r.withCollectives() == 1 {
		return []string{"This is one rank of a job, and what it saves counts only if the others let it; name the recordings of all ranks."}
	}
	return nil
}

// whyRanksAreUnsure is "" unless they wait long for each other in a way that the model lacks.
func (r *recorded) whyRanksAreUnsure(saved time.Duration) string {
	ranks := r.report.Ranks
	if ranks != nil && !ranks.Matched && slices.ContainsFunc(ranks.Each, func(each diagnosis.RankTimes) bool { return each.Collectives > ranks.Span/20 }) {
		return "the ranks wait for each other in " + ranks.WaitsIn + ", which could not be followed from rank to rank"
	}
	// The saving could be larger by that much.
	if unfollowed := time.Duration(r.dependencies.Unfollowed()); unfollowed > max(r.report.Verdict.Span()/50, saved/10) {
		return "a rank spends " + screen.Duration(unfollowed) + " in collectives that could not be followed from rank to rank"
	}
	return ""
}

// lateness tells of what keeps ranks waiting for each other, which a search for waits to remove cannot find.
func (r *recorded) lateness() []string {
	for _, f := range r.report.Findings {
		if f.Kind == diagnosis.OtherRanks && f.Saves > 0 && len(f.Places) > 0 {
			return []string{fmt.Sprintf("The report finds up to %s at %s: %s. --host and --kernel predict such a change.", screen.Duration(f.Saves), f.Places[0].Site, f.Title)}
		}
	}
	return nil
}
