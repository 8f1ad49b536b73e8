package collective

import (
	"cmp"
	"slices"
	"sort"
)

const (
	// The ends of one collective are this close on all ranks, however short it is.
	together = 20_000
	// Beyond that they may differ by this fraction of the longer kernel.
	looseShare = 4
	// Processes that share a GPU take turns of about 2 ms on it.
	timeSlices = 8_000_000
	// A search for a partner looks at so many collectives on either side.
	mostNeighbours = 64
	// Of two partners the earlier is taken, unless the later one's end is this many times as near.
	nearer = 4
)

// Member is a log, and what is known of where it was made.
type Member struct {
	*Log
	// Members whose Clock is the same, and not 0, have one clock. Likewise they share a GPU.
	Clock     int
	GPU       string
	IsAligned bool // its latest times are on the first member's clock already
	SharesGPU bool // with another rank, whatever GPU is
}

// Ref names an entry of a member.
type Ref struct{ Member, Entry int32 }

// Job is the collectives of some members, matched with each other.
type Job struct {
	Members []Member
	// The collectives that two members or more were seen in, by their ends. The member
	// that came last, and so has the shortest kernel, is the first of each.
	Meetings [][]Ref
	// What brings each member's latest times to the first one's clock.
	Offsets []int64
	// The kernels that are taken for collectives only because they end together.
	Learnt []string

	excerpts []*Excerpt
	clocks   []clock
	isLearnt map[string]bool
}

// Entry returns what a reference names.
func (j *Job) Entry(r Ref) *Entry { return &j.excerpts[r.Member].Entries[r.Entry] }

func (j *Job) activity(r Ref) *Activity { return &j.Members[r.Member].Activities[j.Entry(r).Activity] }

// site is where a member launches a kernel.
type site struct {
	member   int32
	activity uint16
}

func (j *Job) siteOf(r Ref) site { return site{r.Member, j.Entry(r).Activity} }

// meetingsOfEntries returns, by member and entry, 1 + the index of its meeting, or 0.
func (j *Job) meetingsOfEntries() (meetingOf [][]int32) {
	for _, x := range j.excerpts {
		meetingOf = append(meetingOf, make([]int32, len(x.Entries)))
	}
	for i, refs := range j.Meetings {
		for _, r := range refs {
			meetingOf[r.Member][r.Entry] = int32(i + 1)
		}
	}
	return meetingOf
}

func (j *Job) isCollective(a *Activity) bool {
	return a.Kind == Collective || a.Kind == Suspect && j.isLearnt[a.Kernel]
}

// Match finds the same collectives in several logs. The members should be in the order of their ranks.
func Match(members []Member) *Job {
	j := &Job{Members: members, isLearnt: map[string]bool{}}
	for _, m := range members {
		j.excerpts = append(j.excerpts, &m.Known)
	}
	j.match()
	if j.learn(); len(j.Learnt) > 0 {
		for i, m := range members {
			if !m.Suspects.IsZero() {
				j.excerpts[i] = &m.Suspects
			}
		}
		j.match()
	}
	return j
}

// part is an entry, with its end on the job's clock.
type part struct {
	Ref
	end int64
}

// meeting is a collective that members are still being added to.
type meeting struct {
	parts       []part
	end, length int64 // of the first part, which keeps the pool in order; of the longest
	number      uint32
}

// pool is the meetings of one kernel, by their ends.
type pool []*meeting

// matcher adds one member after another.
type matcher struct {
	*Job
	pools   map[string]pool
	sharers map[string]int
}

// joiner is an entry of the member that is being added.
type joiner struct {
	*Entry
	Ref
	kernel string
	pool   pool
	slack  int64
}

func (j *Job) match() {
	m := &matcher{Job: j, pools: map[string]pool{}, sharers: map[string]int{}}
	j.Offsets, j.Meetings, j.clocks = j.Offsets[:0], nil, nil
	for _, member := range j.Members {
		m.sharers[member.GPU]++
	}
	for i := range j.Members {
		m.add(int32(i))
	}
	g := &grouper{Job: j, bySite: map[site]*attendance{}}
	for _, x := range j.excerpts {
		g.position = append(g.position, make([]int32, len(x.Entries)))
	}
	var all [][]part
	for kernel, p := range m.pools {
		var found [][]part
		if kernel == pairwisePool {
			found = j.pairUp(p)
		} else {
			found = g.byCommunicator(p)
		}
		if ordered := j.inOrder(p, found); ordered != nil {
			found = ordered
		}
		all = append(all, found...)
	}
	slices.SortFunc(all, func(a, b []part) int {
		return cmp.Or(cmp.Compare(a[0].end, b[0].end), cmp.Compare(a[0].Member, b[0].Member), cmp.Compare(a[0].Entry, b[0].Entry))
	})
	for _, parts := range all {
		refs := make([]Ref, len(parts))
		for i, p := range parts {
			refs[i] = p.Ref
		}
		slices.SortFunc(refs, func(a, b Ref) int {
			return cmp.Or(cmp.Compare(j.Entry(a).Length(), j.Entry(b).Length()), cmp.Compare(a.Member, b.Member))
		})
		j.Meetings = append(j.Meetings, refs)
	}
}

const pairwisePool = ""

// poolName is the same for a send and its receive.
func (m *matcher) poolName(a *Activity) string {
	if MayBePairwise(a.Kernel) {
		return pairwisePool
	}
	return a.Kernel
}

func (m *matcher) joinersOf(member int32) (joiners []joiner) {
	of := &m.Members[member]
	slack, names := int64(together), make([]string, len(of.Activities))
	if of.SharesGPU || of.GPU != "" && m.sharers[of.GPU] > 1 {
		slack = timeSlices
	}
	for i := range of.Activities {
		if m.isCollective(&of.Activities[i]) {
			names[i] = m.poolName(&of.Activities[i])
		}
	}
	joiners = make([]joiner, 0, len(m.excerpts[member].Entries))
	for i := range m.excerpts[member].Entries {
		if e := &m.excerpts[member].Entries[i]; m.isCollective(&of.Activities[e.Activity]) {
			joiners = append(joiners, joiner{e, Ref{member, int32(i)}, names[e.Activity], m.pools[names[e.Activity]], slack})
		}
	}
	slices.SortStableFunc(joiners, func(a, b joiner) int { return cmp.Compare(a.End, b.End) })
	return joiners
}

func (m *matcher) add(member int32) {
	joiners := m.joinersOf(member)
	c := m.clockOf(member, joiners)
	m.clocks, m.Offsets = append(m.clocks, c), append(m.Offsets, c[len(c)-1].offset)
	fresh := map[string]pool{}
	for i := range joiners {
		e := &joiners[i]
		offset := c.at(e.End)
		met, _ := e.partner(offset)
		if met == nil {
			met = &meeting{end: e.End + offset, number: e.Number}
			fresh[e.kernel] = append(fresh[e.kernel], met)
		}
		met.parts, met.length = append(met.parts, part{e.Ref, e.End + offset}), max(met.length, e.Length())
	}
	for kernel, more := range fresh {
		m.pools[kernel] = m.pools[kernel].with(more)
	}
}

func (p pool) with(more pool) pool {
	slices.SortStableFunc(more, func(a, b *meeting) int { return cmp.Compare(a.end, b.end) })
	all := make(pool, 0, len(p)+len(more))
	for _, met := range more {
		n := p.before(met.end + 1)
		all, p = append(append(all, p[:n]...), met), p[n:]
	}
	return append(all, p...)
}

func (p pool) before(time int64) int {
	return sort.Search(len(p), func(i int) bool { return p[i].end >= time })
}

// partner returns the meeting that an entry belongs to, if any, and how much later that ended.
func (e *joiner) partner(offset int64) (best *meeting, late int64) {
	end := e.End + offset
	at := e.pool.before(end)
	// Ends further off than the neighbours' kernels allow need no look.
	from, to := at, at
	for ; from > max(0, at-mostNeighbours) && (from == at || e.reaches(e.pool[from-1], end-e.pool[from-1].end)); from-- {
	}
	for ; to < min(len(e.pool), at+mostNeighbours) && (to == at || e.reaches(e.pool[to], e.pool[to].end-end)); to++ {
	}
	for _, met := range e.pool[from:to] {
		latest := met.parts[len(met.parts)-1]
		if latest.Member == e.Member {
			continue
		}
		difference := latest.end - end
		if abs(met.end-end) < abs(difference) {
			difference = met.end - end
		}
		// Only where kernels take turns is the nearest not the likeliest.
		isBetter := abs(difference) < abs(late) && (e.slack == together || abs(difference) < abs(late)/nearer)
		if e.reaches(met, abs(difference)) && e.overlaps(met, difference) && (best == nil || isBetter) {
			best, late = met, difference
		}
	}
	return best, late
}

func (e *joiner) reaches(met *meeting, distance int64) bool {
	return distance <= e.slack+max(e.Length(), met.length)/looseShare
}

// overlaps says whether each had started by the time that the other ended, or nearly.
func (e *joiner) overlaps(met *meeting, late int64) bool {
	slack := together + max(e.Length(), met.length)/looseShare
	return late <= met.length+slack && -late <= e.Length()+slack
}

func abs(n int64) int64 { return max(n, -n) }
