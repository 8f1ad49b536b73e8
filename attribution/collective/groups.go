package collective

import (
	"cmp"
	"slices"
)

// This file tells communicators apart whose collectives end together by chance. Ranks of one
// communicator meet at a site again and again, and also just before and after.

const (
	// A site may serve a few communicators in turn.
	leastAttendance = 0.3
	// So many meetings on either side are looked at, and so many of the whole site.
	around, mostChecked = 2, 64
)

type grouper struct {
	*Job
	bySite   map[site]*attendance
	position [][]int32 // by member and entry: its place among the meetings of its site
}

// attendance is the meetings of a site that others were in.
type attendance struct {
	meetings []*meeting
	isUsual  map[int32]bool // by member
	leader   int32          // of the group that it was last in
}

func (met *meeting) has(member int32) bool {
	_, found := slices.BinarySearchFunc(met.parts, member, func(p part, member int32) int { return cmp.Compare(p.Member, member) })
	return found
}

func (g *grouper) attendanceOf(p part) *attendance { return g.bySite[g.siteOf(p.Ref)] }

// byCommunicator returns the parts of a pool's meetings, in groups of two or more.
func (g *grouper) byCommunicator(p pool) (all [][]part) {
	p = slices.DeleteFunc(slices.Clone(p), func(met *meeting) bool { return len(met.parts) < 2 })
	for _, met := range p {
		for _, next := range met.parts {
			a := g.attendanceOf(next)
			if a == nil {
				a = &attendance{isUsual: map[int32]bool{}}
				g.bySite[g.siteOf(next.Ref)] = a
			}
			g.position[next.Member][next.Entry], a.meetings = int32(len(a.meetings)), append(a.meetings, met)
		}
	}
	for _, met := range p {
		var groups [][]part
		for _, next := range met.parts {
			a := g.attendanceOf(next)
			fits := func(group []part) bool {
				return g.keepsMeeting(next, group[0].Member) || g.keepsMeeting(group[0], next.Member)
			}
			i := slices.IndexFunc(groups, func(group []part) bool { return group[0].Member == a.leader })
			if i < 0 || !fits(groups[i]) {
				i = slices.IndexFunc(groups, fits)
			}
			if i < 0 {
				i, groups = len(groups), append(groups, nil)
			}
			groups[i] = append(groups[i], next)
			a.leader = groups[i][0].Member
		}
		for _, group := range groups {
			all = g.appendApart(all, group)
		}
	}
	return all
}

func (g *grouper) keepsMeeting(p part, member int32) bool {
	a := g.attendanceOf(p)
	isUsual, isKnown := a.isUsual[member]
	if !isKnown {
		isUsual = shareWith(member, a.meetings, len(a.meetings)/mostChecked|1) >= leastAttendance
		a.isUsual[member] = isUsual
	}
	at := int(g.position[p.Member][p.Entry])
	return isUsual && shareWith(member, a.meetings[max(0, at-around):min(len(a.meetings), at+around+1)], 1) > 0.5
}

// shareWith looks at every stride-th.
func shareWith(member int32, meetings []*meeting, stride int) float64 {
	var with, all float64
	for i := 0; i < len(meetings); i += stride {
		if all++; meetings[i].has(member) {
			with++
		}
	}
	return with / all
}

// appendApart parts communicators that ran side by side. Once the last rank has come, all ends
// follow within the time of the transfer, so a longer gap between ends lies between two of them.
func (j *Job) appendApart(all [][]part, parts []part) [][]part {
	if len(parts) < 2 {
		return all
	}
	slices.SortStableFunc(parts, func(a, b part) int { return cmp.Compare(a.end, b.end) })
	transfer := int64(longest)
	for _, p := range parts {
		transfer = min(transfer, j.Entry(p.Ref).Length())
	}
	from := 0
	for i := 2; i < len(parts)-1; i++ {
		gap := parts[i].end - parts[i-1].end
		// A rank that stands alone is only a little late in ending.
		if i-from >= 2 && gap > together+transfer && parts[i+1].end-parts[i].end < gap/nearer && parts[i-1].end-parts[i-2].end < gap/nearer {
			all, from = append(all, parts[from:i]), i
		}
	}
	return append(all, parts[from:])
}
