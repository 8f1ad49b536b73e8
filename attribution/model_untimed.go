package attribution

import (
	"slices"
	"sort"

	"gpublame/attribution/event"
)

// This file bounds the end of work that has no times: host functions, stream
// operations, and work whose record is missing. Such work is over once something
// that had to wait for it has started or returned.

// progress is what is known of how far a stream has got with its untimed work.
type progress struct {
	marks     []mark  // rising in both fields
	launching []*work // from the first whose call may not have returned
}

// mark says that a stream's work up to an ordinal was over by a time.
type mark struct {
	ordinal uint64
	time    int64
}

// marksBelow counts the marks that say nothing of this ordinal.
func (p *progress) marksBelow(ordinal uint64) int {
	n := len(p.marks)
	if n == 0 || p.marks[n-1].ordinal < ordinal {
		return n
	}
	if n == 1 || p.marks[n-2].ordinal < ordinal {
		return n - 1
	}
	return sort.Search(n, func(i int) bool { return p.marks[i].ordinal >= ordinal })
}

func (p *progress) overBy(ordinal uint64) int64 {
	if i := p.marksBelow(ordinal); i < len(p.marks) {
		return p.marks[i].time
	}
	return forever
}

// overBy is the earliest time at which untimed work is known to have been over.
func (w *work) overBy() int64 { return w.stream.overBy(w.ordinal) }

func (w *work) launchedAfter(other *work) bool {
	switch {
	case w.launched != other.launched:
		return w.launched > other.launched
	case w.orphan || other.orphan:
		return !w.orphan
	}
	return w.thread.ID > other.thread.ID
}

// record adds a mark, and merges those that are too old to tell apart.
func (p *progress) record(added mark, forgotten int64) {
	if p.overBy(added.ordinal) <= added.time {
		return
	}
	to := p.marksBelow(added.ordinal + 1)
	from := to
	for from > 0 && p.marks[from-1].time >= added.time {
		from--
	}
	p.marks = slices.Replace(p.marks, from, to, added)
	// Waiting until half are old keeps the cost of a mark constant.
	if middle := len(p.marks) / 2; middle > 0 && p.marks[middle].time <= forgotten {
		p.marks = dropFirst(p.marks, middle)
	}
}

// firstLaunching returns the stream's first untimed work whose call had not
// returned by a time, if there is any.
func (p *progress) firstLaunching(now int64) *work {
	n := 0
	for n < len(p.launching) && p.launching[n].returned <= now {
		n++
	}
	if p.launching = dropFirst(p.launching, n); len(p.launching) == 0 {
		return nil
	}
	return p.launching[0]
}

// witness notes that a set of work was over by a time. A call that shows this
// cannot vouch for what another thread was still submitting when it began.
func (m *streamModel) witness(f *frontier, time int64, by *event.Call) {
	for _, member := range f.untimed {
		s, ordinal := member.item.stream, member.item.ordinal
		if by != nil {
			if racing := s.firstLaunching(by.Start); racing != nil && racing.thread.ID != by.Thread {
				ordinal = min(ordinal, racing.ordinal-1)
			}
		}
		s.record(mark{ordinal, time}, m.forgotten)
	}
}

// retire lets go of a stream that no call can name any more. Its untimed work
// goes on, but only so much of that is remembered.
func (m *streamModel) retire(s *stream, now int64) {
	s.frontier = frontier{}
	if s.overBy(s.lastUntimed) <= now || s.lastUntimed == 0 {
		return
	}
	c := s.context
	if c.departed = append(c.departed, s); len(c.departed) > maxDeparted {
		oldest := c.departed[0]
		oldest.record(mark{oldest.lastUntimed, now}, m.forgotten)
		c.departed = dropFirst(c.departed, 1)
	}
}

// assumeUnseenWork makes a context's next work wait for whatever was launched
// while its process was not being recorded.
func (m *streamModel) assumeUnseenWork(p *process, c *context, call *event.Call) {
	if c.resumed = p.resumed; c.unseen == nil {
		c.unseen = p.newStream(c, 0, false)
	}
	c.unseen.ordinal++
	w := &work{
		start: call.Start, end: call.Start, launched: call.Start, returned: call.Start,
		origin: m.books.ledger.row(Key{Device: c.device, Leaf: event.Leaf{Kind: event.Unknown}}),
		stream: c.unseen, ordinal: c.unseen.ordinal, process: p.id, orphan: true,
	}
	c.floor.addUntimed(w, call.Start)
	c.all.addUntimed(w, call.Start)
	c.version++
	m.addToDevice(p, w)
}
