package collective

import (
	"cmp"
	"math"
	"slices"
)

// Unfollowed returns the most time that a member may have waited for a rank that it was not matched with,
// while all members were logged.
func (j *Job) Unfollowed() int64 {
	byKernel := map[string][][]Ref{}
	from, to := j.commonTime()
	for _, refs := range slices.Concat(j.Meetings, j.withoutPartner()) {
		if kernel, start := j.activity(refs[0]).Kernel, j.start(refs[0]); from >= to || from <= start && start+j.Entry(refs[0]).Length() <= to {
			byKernel[kernel] = append(byKernel[kernel], refs)
		}
	}
	times := make([]int64, len(j.Members)+1)
	for kernel, meetings := range byKernel {
		slices.SortFunc(meetings, func(a, b []Ref) int { return cmp.Compare(j.start(a[0]), j.start(b[0])) })
		for i, time := range j.doubtfulTransfers(meetings, MayBePairwise(kernel)) {
			for _, r := range meetings[i] {
				times[r.Member] += time
			}
		}
	}
	return slices.Max(times)
}

// doubtfulTransfers returns how much of each meeting's transfer may really be waiting. They are of one kernel, by their starts.
func (j *Job) doubtfulTransfers(meetings [][]Ref, isPairwise bool) []int64 {
	bySite, habits := map[site][][]Ref{}, map[site]habit{}
	for _, refs := range meetings {
		for _, r := range refs {
			bySite[j.siteOf(r)] = append(bySite[j.siteOf(r)], refs)
		}
	}
	for at, all := range bySite {
		habits[at] = j.habitOf(all)
	}
	doubtful := make([]int64, len(meetings))
	for i, refs := range meetings {
		transfer, usual := j.Entry(refs[0]).Length(), habits[j.siteOf(refs[0])]
		mayBeLast := func(later []Ref) bool { return len(later) == 1 && j.start(later[0]) < j.start(refs[0])+transfer }
		switch {
		case len(refs) == 1:
			doubtful[i] = transfer
		case isPairwise: // A send often ends before its receive begins, while other stages exchange.
		case slices.ContainsFunc(meetings[i+1:min(len(meetings), i+mostNeighbours)], mayBeLast):
			doubtful[i] = transfer
		case usual.lacksMember(refs):
			doubtful[i] = max(0, transfer-usual.transfer)
		}
	}
	return doubtful
}

// start is on the first member's clock, but for drift.
func (j *Job) start(r Ref) int64 { return j.Entry(r).Start + j.Offsets[r.Member] }

// commonTime is that in which all members were logged.
func (j *Job) commonTime() (from, to int64) {
	from, to = math.MinInt64, math.MaxInt64
	for i, x := range j.excerpts {
		if !x.IsZero() {
			from, to = max(from, x.Entries[0].Start+j.Offsets[i]), min(to, x.Entries[len(x.Entries)-1].End+j.Offsets[i])
		}
	}
	return from, to
}

// withoutPartner returns each such collective as a meeting of one.
func (j *Job) withoutPartner() (all [][]Ref) {
	for member, meetings := range j.meetingsOfEntries() {
		for entry, meeting := range meetings {
			if r := (Ref{int32(member), int32(entry)}); meeting == 0 && j.isCollective(j.activity(r)) {
				all = append(all, []Ref{r})
			}
		}
	}
	return all
}

// habit is what the meetings of a site are usually like.
type habit struct {
	members  map[int32]bool
	transfer int64
}

func (j *Job) habitOf(meetings [][]Ref) habit {
	var transfers []int64
	counts, h := map[int32]float64{}, habit{members: map[int32]bool{}}
	for i := 0; i < len(meetings); i += len(meetings)/mostChecked | 1 {
		transfers = append(transfers, j.Entry(meetings[i][0]).Length())
		for _, r := range meetings[i] {
			counts[r.Member]++
		}
	}
	for member, count := range counts {
		if count >= leastAttendance*float64(len(transfers)) {
			h.members[member] = true
		}
	}
	h.transfer = median(transfers)
	return h
}

// lacksMember is false for a meeting with a stranger in it, which is of another communicator.
func (h habit) lacksMember(refs []Ref) bool {
	return len(refs) < len(h.members) && !slices.ContainsFunc(refs, func(r Ref) bool { return !h.members[r.Member] })
}
