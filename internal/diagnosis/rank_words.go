package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gpublame/internal/present/screen"
)

// Summary is the comparison in a sentence.
func (r *Ranks) Summary() string {
	cost := fmt.Sprintf("%s (%s) in %s", screen.Duration(r.Cost), screen.Percent(r.Cost, r.Span), r.WaitsIn)
	byWait := func(a, b RankTimes) int { return cmp.Compare(a.Collectives, b.Collectives) }
	least, most := slices.MinFunc(r.Each, byWait), slices.MaxFunc(r.Each, byWait)
	switch r.Balance {
	case LateRank:
		subject := fmt.Sprintf("Rank %d of %d is late", r.Late[0], r.size())
		if len(r.Late) > 1 {
			subject = fmt.Sprintf("Rank %d of %d is the latest of %d late ones (%s)", r.Late[0], r.size(), len(r.Late), rankList(r.Late))
		}
		return subject + ": the others each wait " + cost + "."
	case SharedCause:
		verb := "seem to hold"
		if r.Matched {
			verb = "hold"
		}
		return fmt.Sprintf("The %d ranks %s each other up in turn, from one cause: each waits about %s.", len(r.Each), verb, cost)
	case UnevenWork:
		return fmt.Sprintf("The %d ranks take turns at having the most work: each waits about %s.", len(r.Each), cost)
	case Hung:
		return r.hangSummary()
	case Unexplained:
		if r.Matched && least.Waiting > most.Collectives-least.Collectives {
			return fmt.Sprintf("The %d ranks each wait %s or more for the others in %s; no one rank or cause accounts for that.", len(r.Each), screen.Duration(least.Waiting), r.WaitsIn)
		}
		return fmt.Sprintf("The %d ranks spend from %s (r%d) to %s (r%d) in collectives; no one rank or cause accounts for that.",
			len(r.Each), screen.Duration(least.Collectives), least.Rank, screen.Duration(most.Collectives), most.Rank)
	case Independence:
		return fmt.Sprintf("No collective was seen among the %d ranks.", len(r.Each))
	}
	return fmt.Sprintf("The %d ranks are in balance: each spends %s to %s in collectives.", len(r.Each), screen.Duration(least.Collectives), screen.Duration(most.Collectives))
}

// rankList writes ranks as "r0-r3, r7", and only the first few such runs.
func rankList(ranks []int) string {
	const mostRuns = 4
	var runs []string
	for ranks = slices.Sorted(slices.Values(ranks)); len(ranks) > 0; {
		if len(runs) == mostRuns {
			return fmt.Sprintf("%s and %d more", strings.Join(runs, ", "), len(ranks))
		}
		n, run := 1, fmt.Sprint("r", ranks[0])
		for n < len(ranks) && ranks[n] == ranks[0]+n {
			n++
		}
		if n > 1 {
			run += fmt.Sprint("-r", ranks[n-1])
		}
		runs, ranks = append(runs, run), ranks[n:]
	}
	return strings.Join(runs, ", ")
}

// size counts the ranks that have no file too.
func (r *Ranks) size() int {
	return max(len(r.Each)+len(r.Missing), r.Each[len(r.Each)-1].Rank+1)
}

// notices tells of ranks that the comparison lacks. Some can be left out even where none are compared.
func (r *Ranks) notices(leftOut []int) (notices []string) {
	if len(leftOut) > 0 {
		notices = append(notices, "Some files, of "+rankList(leftOut)+", are of another job, and are left out: "+
			"it has another size, or they end before the others begin and share no collective with them.")
	}
	if r != nil && len(r.Missing) > 0 {
		notices = append(notices, "There is no GPU work of "+rankList(r.Missing)+" in these files, and a rank that is not compared may be the one that holds up the rest.")
	}
	if r != nil && r.Balance == Hung {
		notices = append(notices, r.hangNotice())
	}
	if r != nil && r.areDevices {
		notices = append(notices, "No launcher gave these processes ranks, so their GPUs are numbered as ranks, in order.")
	}
	if r != nil && len(r.Learnt) > 0 {
		notices = append(notices, "Taken for a collective, since it starts apart and ends together on all ranks: "+strings.Join(r.Learnt, ", ")+".")
	}
	return notices
}

// Figures sets a cause's time beside that of the other ranks.
func (r *Ranks) Figures(c LateCause) string {
	if r.Balance == SharedCause || r.Balance == UnevenWork {
		return screen.Duration(c.Time) + " on the mean rank"
	}
	if c.Pattern == patternBeganLater {
		return "it starts " + screen.Duration(c.Time) + " behind the mean of the others"
	}
	if c.Others == 0 {
		return screen.Duration(c.Time) + ", and none on the others"
	}
	return screen.Duration(c.Time) + ", against " + screen.Duration(c.Others) + " on the others"
}
