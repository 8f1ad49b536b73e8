package diagnosis

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"gpublame/attribution/collective"
	"gpublame/attribution/event"
	"gpublame/internal/diagnosis/sites"
	"gpublame/internal/run"
)

// job is two or more ranks, with their collectives matched if they have logs.
type job struct {
	ranks, byWait []RankSums           // by number; with the one that waits least first
	accounts      []collective.Account // by the index in ranks
	isMatched     bool
	learnt        []string
	gainFactors   map[sites.Site]float64
}

// rankLog is a rank's log of collectives, with the names that its run gives to the stacks in it.
type rankLog struct {
	collective.Member
	file *collective.Log // the first of its file, whose ranks have one clock
	host map[collective.StackKey]*namedCause
	last sites.Site
}

type namedCause struct {
	key causeKey
	cause
}

func (a *analysis) isCollective(s *sample) bool {
	return s.Leaf.IsWork() && a.kinds.Of(s.Leaf, cmp.Or(s.Captured, s.Stack)) == collective.Collective
}

// joinRanks must come before the rows are read, for it finds collectives, and changes gains.
func (a *analysis) joinRanks(options Options) {
	files := options.Ranks
	if files == nil && (len(a.run.Collectives) > 1 || len(a.run.Ranks()) > 1) {
		files = NewRankReader(options.Mine).Read(a.run)
	}
	var learnt []string
	if a.job, a.leftOut = newJob(files); a.job != nil {
		learnt = a.job.learnt
		a.job.weighGains(files, a.lanes)
	}
	a.kinds = collective.NewKinds(&a.run.Catalog, learnt)
}

// logOf takes the longest log of a rank that has several GPUs or processes.
func (a *analysis) logOf(isOwn func(*collective.Log) bool, r *rankTally, keys *collective.Keys, named map[namedCause]*namedCause) *rankLog {
	var log *collective.Log
	size := func(l *collective.Log) int { return 1<<16*len(l.Known.Entries) + len(l.Suspects.Entries) }
	for i := range a.run.Collectives {
		if next := &a.run.Collectives[i]; isOwn(next) && (log == nil || size(next) > size(log)) {
			log = next
		}
	}
	if log == nil {
		return nil
	}
	l := &rankLog{Member: a.run.Member(log), file: &a.run.Collectives[0], host: map[collective.StackKey]*namedCause{}}
	for _, activity := range log.Activities {
		if activity.Kind == collective.OnHost && activity.Stack != 0 {
			l.host[activity.Stack] = nil
		}
	}
	for _, stack := range slices.Sorted(maps.Keys(r.byStack)) {
		if _, isWanted := l.host[keys.Of(stack)]; isWanted {
			found := r.byStack[stack]
			named[found] = cmp.Or(named[found], &found)
			l.host[keys.Of(stack)] = named[found]
		}
	}
	var tried event.StackID
	for i := range a.run.Rows {
		if row := &a.run.Rows[i]; row.HostTime > 0 && row.Stack != tried {
			if tried = row.Stack; keys.Of(tried) == log.Last {
				l.last = a.stackOf(tried).Site()
				break
			}
		}
	}
	return l
}

// newJob returns nil for fewer than two ranks, and the ranks of other jobs.
func newJob(files []RankSums) (j *job, leftOut []int) {
	if slices.ContainsFunc(files, func(file RankSums) bool { return file.usesMPI }) {
		files = slices.Clone(files)
		for i := range files {
			files[i].waited += files[i].unseen
		}
	}
	j = new(job)
	if j.ranks, leftOut = contemporaries(files); len(j.ranks) < 2 {
		return nil, leftOut
	}
	j.match()
	j.byWait = slices.Clone(j.ranks)
	slices.SortStableFunc(j.byWait, func(a, b RankSums) int { return cmp.Compare(a.waited, b.waited) })
	return j, leftOut
}

// match puts the time that collectives ran alone in the place of their sum.
func (j *job) match() {
	members, clocks := make([]collective.Member, len(j.ranks)), map[*collective.Log]int{}
	for i, rank := range j.ranks {
		if rank.log == nil {
			return
		}
		clocks[rank.log.file] = cmp.Or(clocks[rank.log.file], len(clocks)+1)
		members[i] = rank.log.Member
		members[i].Clock = clocks[rank.log.file]
	}
	matched := collective.Match(members)
	j.accounts, j.learnt = matched.Blame(), matched.Learnt
	found := 0
	for i, account := range j.accounts {
		rank := &j.ranks[i]
		rank.began = rank.start.Sub(j.ranks[0].start) + time.Duration(j.ranks[0].log.Epoch-rank.log.Epoch+matched.Offsets[i])
		if account.Matched {
			found++
		}
		if len(account.In) == 0 {
			continue
		}
		// A host that waits while its collective runs does not wait twice.
		rank.waited, rank.waiting = time.Duration(account.Alone)+rank.idleInCalls, time.Duration(account.Waiting)
		rank.waitsIn = slices.MaxFunc(slices.Sorted(maps.Keys(account.In)), func(a, b string) int { return cmp.Compare(account.In[a], account.In[b]) })
		rank.noteCaused(account.Caused, len(j.ranks)-1)
		for _, kernel := range j.learnt {
			key := causeKey{work: kernel}
			rank.compute, rank.causes[onGPU] = rank.compute-rank.causes[onGPU][key].time, maps.Clone(rank.causes[onGPU])
			delete(rank.causes[onGPU], key)
		}
	}
	j.isMatched = 2*found > len(j.ranks)
}

// noteCaused names what the rank was doing while so many others waited for it.
func (r *RankSums) noteCaused(caused map[collective.Activity]int64, others int) {
	r.causes[inCollectives] = map[causeKey]cause{}
	for _, activity := range slices.SortedFunc(maps.Keys(caused), func(a, b collective.Activity) int {
		return cmp.Or(cmp.Compare(a.Kernel, b.Kernel), cmp.Compare(a.Stack, b.Stack), cmp.Compare(a.Kind, b.Kind))
	}) {
		waited, key := time.Duration(caused[activity]/int64(others)), causeKey{work: activity.Kernel}
		found := r.causes[onGPU][key]
		if r.caused += waited; activity.Kind == collective.OnHost {
			sampled := r.log.host[activity.Stack]
			if sampled == nil {
				continue
			}
			key, found = sampled.key, sampled.cause
		}
		found.time, found.gaps, found.largest = waited, 0, 0
		sum := r.causes[inCollectives][key]
		sum.add(found)
		r.causes[inCollectives][key] = sum
	}
}

// missing lists the gaps in the numbering, up to the size of the job if that is known.
func (j *job) missing(size int, leftOut []int) []int {
	missing, next := []int{}, 0
	addBelow := func(rank int) {
		// A profile can claim any rank.
		for ; next < rank && len(missing) < 1<<16; next++ {
			if !slices.Contains(leftOut, next) {
				missing = append(missing, next)
			}
		}
		next = rank + 1
	}
	for _, rank := range j.ranks {
		addBelow(rank.rank)
	}
	if !j.ranks[0].isDevice {
		addBelow(size)
	}
	return missing
}

// isPipeline says whether most waiting is in sends and receives.
func (j *job) isPipeline() bool {
	var pairwise, all float64
	for _, account := range j.accounts {
		pairwise, all = pairwise+float64(account.Pairwise), all+float64(account.Waiting)
	}
	return 2*pairwise > all
}

// saves is what the job gains if each rank gains some time: no more than the rank that then comes last.
// A rank has to spare what it now waits beyond the rank that waits least.
func (j *job) saves(gain func(*RankSums) time.Duration) time.Duration {
	least := time.Duration(run.MostTotal)
	for i := range j.byWait {
		least = min(least, gain(&j.byWait[i])+j.byWait[i].waited-j.byWait[0].waited)
	}
	return max(least, 0)
}

// sharedWithWaits is what the job gains by removing all waits, and no longer would once each rank had lost some
// idle time. A rank's gain is made of its idle time, so it keeps no more than is left of that.
func (j *job) sharedWithWaits(cured func(*RankSums) time.Duration) time.Duration {
	gain := func(r *RankSums) (sum time.Duration) {
		for _, gain := range r.gains {
			sum += gain
		}
		return sum
	}
	both := j.saves(func(r *RankSums) time.Duration { return cured(r) + min(gain(r), max(0, r.idle-cured(r))) })
	return max(0, j.saves(gain)+j.saves(cured)-both)
}

// gainSite is the same whatever --mine is.
func gainSite(s *sample) sites.Site { return s.stack.SiteAt(s.stack.Choose(false)) }

// weighGains finds the factors that turn the mean of the ranks' own gains into the job's.
func (j *job) weighGains(files []RankSums, lanes time.Duration) {
	// The gains of one process cannot be told apart by its GPUs.
	if j.byWait[len(j.byWait)-1].waited == 0 || files[0].isDevice && lanes == 1 {
		return
	}
	sums := map[sites.Site]time.Duration{}
	for _, file := range files {
		for site, gain := range file.gains {
			sums[site] += gain
		}
	}
	j.gainFactors = map[sites.Site]float64{}
	for site, sum := range sums {
		j.gainFactors[site] = float64(j.saves(func(r *RankSums) time.Duration { return r.gains[site] })) * float64(lanes) / float64(sum)
	}
}

// gainOf returns a row's gain as far as the other ranks allow it.
func (j *job) gainOf(s *sample) time.Duration {
	if j == nil || s.gain == 0 {
		return s.gain
	}
	if factor, isKnown := j.gainFactors[gainSite(s)]; isKnown {
		return time.Duration(float64(s.gain) * factor)
	}
	return s.gain
}
