package collective

import (
	"math"
	"slices"
)

const (
	// An excerpt holds about this many entries and shares. That of the suspects has a quarter.
	mostItems = 8192
	// Entries are kept or dropped in blocks of this many, so that ranks which run the same code keep the same ones.
	blockLength    = 32
	mostActivities = 4095
	// A lead names at most so many kernels, and as many host stacks, and one for each shareTime.
	mostShares = 4
	shareTime  = 500_000
)

// Logger makes the log of one process on one GPU, from its work in the order of its starts.
type Logger struct {
	activities []Activity
	ids        map[Activity]uint16
	names      map[string]*uint32
	numbers    []*uint32 // by activity: how many of its name have run
	excerpts   []*excerpter

	busyUntil int64
}

// NewLogger starts a log, which has suspects only if they are wanted.
func NewLogger(wantsSuspects bool) *Logger {
	l := &Logger{ids: map[Activity]uint16{}, names: map[string]*uint32{}, excerpts: []*excerpter{{least: Collective, room: mostItems, stride: 1}}}
	if wantsSuspects {
		l.excerpts = append(l.excerpts, &excerpter{least: Suspect, room: mostItems / 4, stride: 1})
	}
	// These stand for all that find no room. The first is also host time with no sample.
	for _, a := range []Activity{{Kind: OnHost}, {Kind: Compute, Kernel: "other kernels"}, {Kind: Collective, Kernel: "other collectives"}} {
		l.Activity(a)
	}
	return l
}

// Activity returns the number by which the other methods know one.
func (l *Logger) Activity(a Activity) uint16 {
	id, isKnown := l.ids[a]
	// Collectives matter most, so the others leave room for them.
	if isKnown {
		return id
	} else if len(l.activities) >= mostActivities || a.Kind != Collective && len(l.activities) >= mostActivities*3/4 {
		return map[Kind]uint16{OnHost: 0, Compute: 1, Suspect: 1, Collective: 2}[a.Kind]
	}
	if l.names[a.Kernel] == nil {
		l.names[a.Kernel] = new(uint32)
	}
	id = uint16(len(l.activities))
	l.ids[a], l.activities, l.numbers = id, append(l.activities, a), append(l.numbers, l.names[a.Kernel])
	return id
}

// BusyUntil is when all the work so far had ended.
func (l *Logger) BusyUntil() int64 { return l.busyUntil }

// AddSample says what the host did in the gap before the next work.
func (l *Logger) AddSample(activity uint16, weight int64) {
	for _, x := range l.excerpts {
		x.sampled.add(activity, weight)
	}
}

// AddWork takes the next work.
func (l *Logger) AddWork(activity uint16, start, end int64) {
	a, idle := &l.activities[activity], int64(0)
	if end = min(end, start+longest); l.busyUntil > 0 {
		idle = max(0, start-l.busyUntil)
	}
	for _, x := range l.excerpts {
		x.idle += idle
		x.shareOutUntil(start)
		if a.Kind >= x.least {
			x.add(Entry{Start: start, End: end, Activity: activity, Number: *l.numbers[activity]})
		} else {
			x.computed.add(activity, end-max(start, x.computingUntil))
			x.computingUntil = max(x.computingUntil, end)
		}
	}
	if a.Kind >= Suspect {
		a.Time = min(a.Time+end-start, 1<<56)
		*l.numbers[activity]++
	}
	l.busyUntil = max(l.busyUntil, end)
}

// Log returns the entries that end between two times, and changes nothing. Those for whose
// starts repeats is false are marked as one-off.
func (l *Logger) Log(from, to int64, repeats func(start int64) bool) Log {
	log := Log{Activities: slices.Clone(l.activities), Known: l.excerpts[0].excerpt(from, to, repeats)}
	if len(l.excerpts) > 1 && slices.ContainsFunc(l.activities, func(a Activity) bool { return a.Kind == Suspect }) {
		log.Suspects = l.excerpts[1].excerpt(from, to, repeats)
	}
	log.dropUnusedActivities()
	return log
}

func (l *Log) dropUnusedActivities() {
	var kept []Activity
	ids := map[uint16]uint16{}
	renumber := func(id *uint16) {
		if _, isKept := ids[*id]; !isKept {
			ids[*id], kept = uint16(len(kept)), append(kept, l.Activities[*id])
		}
		*id = ids[*id]
	}
	for i, a := range l.Activities {
		// Their time counts, whether or not an entry was kept.
		if id := uint16(i); a.Kind == Collective && a.Time > 0 {
			renumber(&id)
		}
	}
	for _, x := range []*Excerpt{&l.Known, &l.Suspects} {
		for i := range x.Entries {
			renumber(&x.Entries[i].Activity)
		}
		for i := range x.shares {
			renumber(&x.shares[i].Activity)
		}
	}
	l.Activities = kept
}

// excerpter keeps the latest blocks, and of the earlier ones every stride-th.
type excerpter struct {
	least         Kind // of the work that gets entries
	room          int
	early, recent []*block
	stride        int64
	blocks        int64

	// Since the latest entry:
	computed, sampled amounts
	idle              int64

	running                     []*Entry
	sharedUntil, computingUntil int64
	lead, spare                 []Share // scratch space
}

type block struct {
	Excerpt
	number int64
}

func itemsIn(blocks []*block) (n int) {
	for _, b := range blocks {
		n += len(b.Entries) + len(b.shares)
	}
	return n
}

func (x *excerpter) add(e Entry) {
	if len(x.recent) == 0 || len(x.recent[len(x.recent)-1].Entries) == blockLength {
		x.thin()
		// Entries never move, since some are pointed to.
		b := &block{Excerpt{Entries: make([]Entry, 0, blockLength), shares: x.spare}, x.blocks}
		x.recent, x.blocks, x.spare = append(x.recent, b), x.blocks+1, nil
	}
	b := x.recent[len(x.recent)-1]
	x.lead = x.sampled.take(x.computed.take(x.lead[:0], x.computed.total), x.idle)
	b.Add(e, x.lead)
	x.idle, x.running = 0, append(x.running, &b.Entries[len(b.Entries)-1])
	if len(x.running) > blockLength {
		x.running = slices.Delete(x.running, 0, 1)
	}
}

func (x *excerpter) thin() {
	isSkipped, had := func(b *block) bool { return b.number%x.stride != 0 }, len(x.early)
	for items := itemsIn(x.recent); items > x.room/2; {
		items -= itemsIn(x.recent[:1])
		if !isSkipped(x.recent[0]) {
			x.early = append(x.early, x.recent[0])
		} else {
			x.spare = x.recent[0].shares[:0]
		}
		x.recent = slices.Delete(x.recent, 0, 1)
	}
	for hasGrown := len(x.early) > had; hasGrown && itemsIn(x.early) > x.room/2; {
		x.stride *= 2
		x.early = slices.DeleteFunc(x.early, isSkipped)
	}
}

// shareOutUntil divides the time in which nothing else ran among the entries that did.
func (x *excerpter) shareOutUntil(time int64) {
	if len(x.running) > 0 {
		x.running = shareOut(x.running, max(x.sharedUntil, x.computingUntil), time)
	}
	x.sharedUntil = max(x.sharedUntil, time)
}

// shareOut returns the entries that may still run at the end.
func shareOut(running []*Entry, from, to int64) []*Entry {
	for {
		running = slices.DeleteFunc(running, func(e *Entry) bool { return e.End <= from })
		if len(running) == 0 || from >= to {
			return running
		}
		until := to
		for _, e := range running {
			until = min(until, e.End)
		}
		for _, e := range running {
			e.Alone += (until - from) / int64(len(running))
		}
		from = until
	}
}

func (x *excerpter) excerpt(from, to int64, repeats func(start int64) bool) (all Excerpt) {
	// The entries that still run are finished for now, and then put back.
	for _, e := range x.running {
		defer func(alone int64) { e.Alone = alone }(e.Alone)
	}
	shareOut(slices.Clone(x.running), max(x.sharedUntil, x.computingUntil), math.MaxInt64)
	next, start := int64(0), int64(0)
	for _, b := range slices.Concat(x.early, x.recent) {
		for i, e := range b.Entries {
			// Records that came late may be out of order.
			if number := b.number*blockLength + int64(i); from < e.End && e.End <= to && e.Start >= start {
				e.AfterHole, e.OneOff = number != next, !repeats(e.Start)
				all.Add(e, b.Lead(i))
				next, start = number+1, e.Start
			}
		}
	}
	return all
}

// amounts is time by activity.
type amounts struct {
	shares []Share
	index  []int32 // by activity: 1 + its place in shares
	total  int64
	taken  int64 // how often
}

func (a *amounts) add(activity uint16, time int64) {
	if time <= 0 || a.total > longest-time {
		return
	}
	if int(activity) >= len(a.index) {
		a.index = append(a.index, make([]int32, int(activity)+1-len(a.index))...)
	}
	if a.index[activity] == 0 {
		a.shares = append(a.shares, Share{Activity: activity})
		a.index[activity] = int32(len(a.shares))
	}
	a.shares[a.index[activity]-1].Time += time
	a.total += time
}

// take divides some time as the amounts are divided, among a few, and starts afresh. The large
// ones keep their parts. The small ones are drawn by lot, so that over many leads each gets its due.
func (a *amounts) take(lead []Share, time int64) []Share {
	if len(a.shares) == 0 && time <= 0 {
		return lead
	}
	shares, left := a.shares, a.total
	for _, share := range shares {
		a.index[share.Activity] = 0
	}
	scale := float64(min(time, longest)) / float64(left)
	a.shares, a.total, a.taken = a.shares[:0], 0, a.taken+1
	if time <= 0 {
		return lead
	} else if len(shares) == 0 {
		return append(lead, Share{Time: min(time, longest)})
	}
	room := min(mostShares, 1+time/shareTime)
	for ; len(shares) > 0; room-- {
		i := slices.IndexFunc(shares, func(s Share) bool { return s.Time*room >= left })
		if i < 0 {
			break
		}
		lead, left = append(lead, Share{int64(float64(shares[i].Time) * scale), shares[i].Activity}), left-shares[i].Time
		shares = slices.Delete(shares, i, i+1)
	}
	if len(shares) == 0 {
		return lead
	}
	_, lot := math.Modf(float64(a.taken) * math.Phi)
	each := float64(left) / float64(room)
	next, passed := lot*each, 0.0
	for _, share := range shares {
		if passed += float64(share.Time); passed > next && room > 0 {
			lead, next, room = append(lead, Share{int64(each * scale), share.Activity}), next+each, room-1
		}
	}
	return lead
}
