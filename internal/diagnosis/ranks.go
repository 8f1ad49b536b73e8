package diagnosis

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// docs/ranks.md explains these.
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
	Unexplained  Balance = "unexplained"   // some wait far longer, for neither of those reasons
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
	LeftOut []int         `json:"left_out"` // their files are of another time
	Missing []int         `json:"missing"`  // below the highest that has a file
}

// LateCause is something that makes a rank late. Its Time is what the latest rank
// spends there or, for a shared cause, the mean rank.
type LateCause struct {
	Place
	Pattern string        `json:"pattern"` // of host code, or "gpu_work"
	Title   string        `json:"title"`
	Others  time.Duration `json:"others_ns"` // what a rank that is on time spends there
	Inside  string        `json:"inside,omitempty"`
	Fix     string        `json:"fix"`
}

const patternGPUWork = "gpu_work"

// RankTimes is how one rank spent the span.
type RankTimes struct {
	Rank        int           `json:"rank"`
	Collectives time.Duration `json:"collectives_ns"` // in kernels, or in calls on the host
	Compute     time.Duration `json:"compute_ns"`
	Idle        time.Duration `json:"idle_ns"`
}

// compareRanks returns nil for fewer than two.
func (a *analysis) compareRanks(files []RankSums) *Ranks {
	if slices.ContainsFunc(files, func(file RankSums) bool { return file.usesMPI }) {
		files = slices.Clone(files)
		for i := range files {
			files[i].waited += files[i].unseen
		}
	}
	ranks, leftOut := contemporaries(meanByRank(files))
	if len(ranks) < 2 {
		return nil
	}
	r := &Ranks{Balance: Balanced, Late: []int{}, Causes: []LateCause{}, LeftOut: leftOut, Missing: []int{}}
	var waitsIn tally[string]
	for i, rank := range ranks {
		r.Each = append(r.Each, RankTimes{rank.rank, rank.waited, rank.compute, rank.idle})
		if rank.waitsIn != "" {
			waitsIn.add(rank.waitsIn, rank.waited)
		}
		first := 0
		if i > 0 {
			first = ranks[i-1].rank + 1
		}
		// A profile can claim any rank.
		for absent := first; absent < rank.rank && len(r.Missing) < 1<<16; absent++ {
			if !slices.Contains(leftOut, absent) {
				r.Missing = append(r.Missing, absent)
			}
		}
	}
	slices.SortStableFunc(ranks, func(a, b RankSums) int { return cmp.Compare(a.waited, b.waited) })
	// A collective ends when the last rank joins it, so the last spends the least time in it.
	latest, typical := ranks[0], ranks[len(ranks)/2]
	r.Span, r.WaitsIn = typical.span, waitsIn.largest()
	if ranks[len(ranks)-1].waited == 0 {
		r.Balance = Independence
		return r
	}
	r.WaitsIn = cmp.Or(r.WaitsIn, "MPI")
	lateness := typical.waited - latest.waited
	isLate := lateness > 0 && lateness >= Fraction(r.Span, lateEnough, 100)
	late := slices.IndexFunc(ranks, func(rank RankSums) bool { return rank.waited > latest.waited+lateness/2 })
	var own []LateCause
	if isLate {
		own = a.ownCauses(latest, ranks[late:], lateness)
	}
	// Of ranks that take turns, one is bound to have had the most.
	if shared, cost := a.sharedCause(ranks, r.Span); cost > 0 && (len(own) == 0 || cost > lateness) {
		r.Balance, r.Cost, r.Causes = SharedCause, cost, []LateCause{shared}
	} else if len(own) > 0 {
		r.Balance, r.Cost, r.Causes = LateRank, lateness, own
		for _, rank := range ranks[:late] {
			r.Late = append(r.Late, rank.rank)
		}
	} else if most := ranks[len(ranks)-1].waited; most-latest.waited > max(most/2, Fraction(r.Span, 2*lateEnough, 100)) {
		r.Balance = Unexplained
	}
	return r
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
	mean := RankSums{rank: files[0].rank, start: files[0].start, waitsIn: files[0].waitsIn}
	for _, f := range files {
		mean.span, mean.steps = mean.span+f.span/n, mean.steps+f.steps
		mean.waited, mean.compute, mean.idle = mean.waited+f.waited/n, mean.compute+f.compute/n, mean.idle+f.idle/n
		if f.start.After(mean.start) || mean.end.IsZero() {
			mean.start, mean.end = f.start, f.end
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

// contemporaries leaves out what an earlier, larger job left under the same names.
func contemporaries(ranks []RankSums) (kept []RankSums, leftOut []int) {
	leftOut = []int{}
	if len(ranks) == 0 {
		return nil, leftOut
	}
	newest := slices.MaxFunc(ranks, func(a, b RankSums) int { return a.start.Compare(b.start) })
	for _, rank := range ranks {
		if rank.end.Before(newest.start) {
			leftOut = append(leftOut, rank.rank)
		} else {
			kept = append(kept, rank)
		}
	}
	if len(kept) < 2 {
		return ranks, []int{}
	}
	return kept, leftOut
}
