package diagnosis

import (
	"fmt"
	"strings"
	"time"

	"gpublame/attribution/event"
	"gpublame/internal/diagnosis/sites"
	"gpublame/internal/present/screen"
)

// A collective that has not ended after this long is stuck. Records that a kill takes are more recent.
const shortestHang = time.Second

// AbsentRank is a rank that was in no collective when the job ended, and where it was last seen.
type AbsentRank struct {
	Rank int `json:"rank"`
	sites.Site
	Source string `json:"source,omitempty"`
}

// noteHang puts a hang in the place of whatever else was found.
func (a *analysis) noteHang(r *Ranks) {
	var absent []AbsentRank
	var stuckIn tally[string]
	var longest time.Duration
	for _, rank := range a.job.ranks {
		var last sites.Site
		if log := rank.log; log != nil {
			if last = log.last; log.Stuck != nil {
				if length := rank.end.Sub(time.Unix(0, log.Epoch+log.Stuck.Since)); length >= shortestHang {
					stuckIn.add(log.Stuck.Kernel, 1)
					longest = max(longest, length)
					continue
				}
			}
		}
		absent = append(absent, AbsentRank{rank.rank, last, a.sources.line(last)})
	}
	// Without either sign, the records of all ranks were only lost.
	if longest > 0 && (absent != nil || a.run.Notices.Has(event.Hang)) {
		r.Balance, r.Cost, r.NeverJoined, r.Late, r.Causes = Hung, longest, absent, []int{}, []LateCause{}
		r.WaitsIn = strings.Join(stuckIn.top(mostLateCause), " or ")
	}
}

func (r *Ranks) hangNotice() string {
	return fmt.Sprintf("%s had not ended after %s, when the recording did.", r.WaitsIn, screen.Duration(r.Cost))
}

func (r *Ranks) hangSummary() string {
	stuck := fmt.Sprintf("%s, for %s", r.WaitsIn, screen.Duration(r.Cost))
	if len(r.NeverJoined) == 0 {
		return fmt.Sprintf("The job hung with all these %d ranks in %s: they disagree on the collectives or their order, or wait for a rank with no file.", len(r.Each), stuck)
	}
	var ranks []int
	for _, absent := range r.NeverJoined {
		ranks = append(ranks, absent.Rank)
	}
	subject := rankList(ranks)
	if len(ranks) == 1 {
		subject = fmt.Sprint("rank ", ranks[0])
	}
	return fmt.Sprintf("The job hung: %s never joined, and %d of the %d ranks waited in %s.", subject, len(r.Each)-len(ranks), len(r.Each), stuck)
}

// Where says where the rank was last seen.
func (r AbsentRank) Where() string {
	if r.Site == (sites.Site{}) {
		return fmt.Sprintf("r%d was not sampled", r.Rank)
	}
	return fmt.Sprintf("r%d was last in %s", r.Rank, r.Site)
}
