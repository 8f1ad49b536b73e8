package collective

import "slices"

// This file tells whether ranks are of one job, whatever their clocks say. Another run of
// the same program is matched too, step for step, but its ends do not keep to the others'.

const (
	// The ends of one collective may differ by this fraction of its transfer, on top of together.
	tightShare = 64
	// One site can be enough, as of the only communicator that spans hosts, if it ran so often.
	leastRunsOfSite = 8
)

// SharesHost says whether two logs have one clock. Their epochs then differ only by how they were read.
func (l *Log) SharesHost(other *Log) bool {
	return l.Epoch != 0 && abs(l.Epoch-other.Epoch) < sameEpoch
}

// EndTogether says of each of the others whether most of its collectives end with those of a job's members.
func EndTogether(job, others []Member) []bool {
	if len(job) == 0 || len(others) == 0 {
		return nil
	}
	j := Match(slices.Concat(job, others))
	end := func(r Ref) int64 { return j.Entry(r).End + j.clocks[r.Member].at(j.Entry(r).End) }
	tight := map[site]int{}
	for _, refs := range j.Meetings {
		var ends []int64
		for _, r := range refs {
			if int(r.Member) < len(job) {
				ends = append(ends, end(r))
			}
		}
		usual, slack := median(ends), together+j.Entry(refs[0]).Length()/tightShare
		for _, r := range refs {
			if ends != nil && abs(end(r)-usual) <= slack {
				tight[j.siteOf(r)]++
			}
		}
	}
	meet := make([]bool, len(others))
	for i := range others {
		member, runs := len(job)+i, map[site]int{}
		for entry := range j.excerpts[member].Entries {
			if r := (Ref{int32(member), int32(entry)}); j.isCollective(j.activity(r)) {
				runs[j.siteOf(r)]++
			}
		}
		var all, allTight int
		for at, count := range runs {
			all, allTight = all+count, allTight+tight[at]
			meet[i] = meet[i] || count >= leastRunsOfSite && 4*tight[at] >= 3*count
		}
		meet[i] = meet[i] || allTight > leastRuns && 4*allTight >= 3*all
	}
	return meet
}
