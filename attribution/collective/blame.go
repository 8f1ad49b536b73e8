package collective

import (
	"cmp"
	"slices"
)

const (
	// The search for when two ranks were last in step goes back so many entries.
	mostBack = 256
	// A collective's waiting goes to at most so many causes.
	mostCulprits = 8
)

// Account is how a member spent its time in collectives, in the part of the run that repeats.
// Where its log is an excerpt, the sums are scaled up to the whole run.
type Account struct {
	Alone    int64 // with no other work beside them
	Waiting  int64 // the part of Alone that the last rank to come did not have
	Pairwise int64 // the part of Waiting in sends and receives
	Matched  bool  // most of its collectives were found on other members too
	// What it was doing when it came last, with the time that each other member waited for that, summed.
	Caused map[Activity]int64
	// Alone, by kernel.
	In map[string]int64
}

// culprit is an activity of a member, and its part of some waiting.
type culprit struct {
	member   int32
	activity uint16
	part     float64
}

type blamer struct {
	*Job
	meetingOf [][]int32   // by member and entry; 1 + the index
	culprits  [][]culprit // by meeting
	isOneOff  []bool      // likewise
}

// Blame returns each member's account.
func (j *Job) Blame() []Account {
	b := &blamer{Job: j, meetingOf: j.meetingsOfEntries(), culprits: make([][]culprit, len(j.Meetings))}
	// Ranks may disagree on where a loop begins, and all must count the same collectives.
	for _, refs := range j.Meetings {
		oneOff := 0
		for _, r := range refs {
			if j.Entry(r).OneOff {
				oneOff++
			}
		}
		b.isOneOff = append(b.isOneOff, 2*oneOff >= len(refs))
	}
	accounts, scales := make([]Account, len(j.Members)), make([]float64, len(j.Members))
	for i := range accounts {
		accounts[i], scales[i] = b.open(int32(i))
	}
	for i, refs := range j.Meetings {
		b.culprits[i] = b.explain(refs)
		var waited float64
		isPairwise := len(refs) == 2 && MayBePairwise(j.activity(refs[0]).Kernel)
		for _, r := range refs[1:] {
			if b.isOneOff[i] {
				break
			}
			wait := float64(b.wait(r)) * scales[r.Member]
			waited, accounts[r.Member].Waiting = waited+wait, accounts[r.Member].Waiting+int64(wait)
			if isPairwise {
				accounts[r.Member].Pairwise += int64(wait)
			}
		}
		for _, c := range b.culprits[i] {
			activity := j.Members[c.member].Activities[c.activity]
			activity.Time = 0
			accounts[c.member].Caused[activity] += int64(waited * c.part)
		}
	}
	return accounts
}

// open returns an account without its waiting, and how many matched entries each stands for.
func (b *blamer) open(member int32) (Account, float64) {
	account, activities := Account{Caused: map[Activity]int64{}, In: map[string]int64{}}, b.Members[member].Activities
	var whole, logged, alone, matched, count, found float64
	for i := range activities {
		if b.isCollective(&activities[i]) {
			whole += float64(max(activities[i].Time, 0))
		}
	}
	for i, e := range b.excerpts[member].Entries {
		meeting := b.meetingOf[member][i]
		switch a := &activities[e.Activity]; {
		case !b.isCollective(a):
		case meeting == 0 && e.OneOff, meeting != 0 && b.isOneOff[meeting-1]:
			whole -= float64(e.Length())
		default:
			logged, alone, count = logged+float64(e.Length()), alone+float64(e.Alone), count+1
			account.In[a.Kernel] += e.Alone
			if meeting != 0 {
				matched, found = matched+float64(e.Alone), found+1
			}
		}
	}
	scale := max(1, whole/max(logged, 1))
	account.Alone, account.Matched = int64(alone*scale), found > 0 && found >= count/4
	// In a whole log, an entry without a partner did not wait. In an excerpt, its partner may not have been kept.
	if slices.ContainsFunc(b.excerpts[member].Entries, func(e Entry) bool { return e.AfterHole }) {
		scale *= alone / max(matched, 1)
	}
	return account, scale
}

// wait is how much longer an entry held its GPU up than that of the rank that came last.
func (b *blamer) wait(r Ref) int64 {
	meeting := b.meetingOf[r.Member][r.Entry]
	if meeting == 0 {
		return 0
	}
	return max(0, b.Entry(r).Alone-b.Entry(b.Meetings[meeting-1][0]).Alone)
}

// explain compares what the last rank to come had done with what a typical other had, since
// they were last in step. Waiting in an earlier collective is passed on to what caused that.
func (b *blamer) explain(refs []Ref) []culprit {
	last, typical := refs[0], refs[(len(refs)+1)/2]
	if b.wait(typical) == 0 {
		if typical = refs[len(refs)-1]; b.wait(typical) == 0 {
			return nil
		}
	}
	lastFrom, typicalFrom := b.lastInStep(last, typical)
	// The other rank may go on computing beside its collective.
	typicalTo := typical.Entry
	for entries := b.excerpts[typical.Member].Entries; int(typicalTo)+1 < len(entries) && entries[typicalTo+1].Start < b.Entry(typical).End; {
		typicalTo++
	}
	usual, usualWait := map[string]int64{}, int64(0) // by kernel; "" for the host
	b.visit(typical.Member, typicalFrom, typicalTo, func(s Share) {
		usual[b.Members[typical.Member].Activities[s.Activity].Kernel] += s.Time
	}, func(r Ref) {
		if r.Entry < typical.Entry && b.Entry(r).End <= b.Entry(typical).Start {
			usualWait += b.wait(r)
		}
	})

	var done, passedOn []culprit
	own, ownWait := map[string]int64{}, int64(0)
	activities := b.Members[last.Member].Activities
	b.visit(last.Member, lastFrom, last.Entry, func(s Share) {
		own[activities[s.Activity].Kernel] += s.Time
		done = append(done, culprit{last.Member, s.Activity, float64(s.Time)})
	}, func(r Ref) {
		if wait := b.wait(r); wait > 0 && r != last {
			ownWait += wait
			for _, c := range b.culprits[b.meetingOf[r.Member][r.Entry]-1] {
				passedOn = append(passedOn, culprit{c.member, c.activity, c.part * float64(wait)})
			}
		}
	})

	// The excess on the GPU goes to the kernels that ran longer, and is no more than they did in all.
	var net, longer int64
	for kernel, time := range own {
		if kernel != "" {
			net, longer = net+time, longer+max(0, time-usual[kernel])
		}
	}
	for kernel, time := range usual {
		if kernel != "" {
			net -= time
		}
	}
	for i := range done {
		kernel := activities[done[i].activity].Kernel
		if done[i].part *= excessShare(own[kernel], usual[kernel]); kernel != "" {
			done[i].part *= excessShare(longer, longer-net)
		}
	}
	for i := range passedOn {
		passedOn[i].part *= excessShare(ownWait, usualWait)
	}
	return largestOf(append(done, passedOn...), b.wait(typical))
}

func excessShare(own, usual int64) float64 {
	return float64(max(0, own-usual)) / float64(max(own, 1))
}

// lastInStep returns the entries of two members that follow the latest collective that held both up.
func (b *blamer) lastInStep(last, other Ref) (lastFrom, otherFrom int32) {
	entries, others := b.excerpts[last.Member].Entries, b.excerpts[other.Member].Entries
	for lastFrom = last.Entry; lastFrom > max(0, last.Entry-mostBack) && !entries[lastFrom].AfterHole; lastFrom-- {
		before, meeting := &entries[lastFrom-1], b.meetingOf[last.Member][lastFrom-1]
		if meeting == 0 || before.End > entries[last.Entry].Start || before.Alone < before.Length()/8 {
			continue
		}
		mine := b.meetingOf[other.Member][max(0, other.Entry-mostBack):other.Entry]
		for i, met := range slices.Backward(mine) {
			if met == meeting {
				return lastFrom, other.Entry - int32(len(mine)-i-1)
			}
		}
	}
	// Without one, both go back about as far.
	reach := entries[last.Entry].End - entries[lastFrom].Start
	for otherFrom = other.Entry; otherFrom > 0 && !others[otherFrom].AfterHole && others[other.Entry].End-others[otherFrom-1].End < reach; {
		otherFrom--
	}
	return lastFrom, otherFrom
}

// visit goes through what a member did up to some entries, and through those that are collectives.
func (b *blamer) visit(member, from, to int32, did func(Share), met func(Ref)) {
	x := b.excerpts[member]
	for i := from; i <= to; i++ {
		for _, share := range x.Lead(int(i)) {
			did(share)
		}
		if r := (Ref{member, i}); b.isCollective(b.activity(r)) {
			met(r)
		} else {
			did(Share{x.Entries[i].Alone, x.Entries[i].Activity})
		}
	}
}

// largestOf turns times into parts of a wait. They add up to less than 1 if they cannot explain it.
func largestOf(all []culprit, wait int64) (largest []culprit) {
	slices.SortFunc(all, func(a, b culprit) int {
		return cmp.Or(cmp.Compare(a.member, b.member), cmp.Compare(a.activity, b.activity))
	})
	var sum, kept float64
	for _, c := range all {
		if n := len(largest) - 1; n >= 0 && largest[n].member == c.member && largest[n].activity == c.activity {
			largest[n].part += c.part
		} else if c.part > 0 {
			largest = append(largest, c)
		}
		sum += c.part
	}
	slices.SortStableFunc(largest, func(a, b culprit) int { return cmp.Compare(b.part, a.part) })
	largest = slices.Clone(largest[:min(len(largest), mostCulprits)])
	for _, c := range largest {
		kept += c.part
	}
	for i := range largest {
		largest[i].part *= min(1, sum/float64(wait)) / kept
	}
	return largest
}
