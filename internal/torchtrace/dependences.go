package torchtrace

import (
	"cmp"
	"slices"
	"sort"

	"gpublame/attribution/event"
)

// This file finds what each sync, and each wait of one stream for another, was for. A trace has no
// operands of calls. Only with enable_cuda_sync_events does it name some streams and events.

const (
	// How far the GPU's times may differ from the host's.
	clockSlack = 20 * microsecond
	// Work can be stamped as starting this long before what it waited for ends.
	stampOverlap = 2 * microsecond
	// Work that starts within this time of another's end was let go by it.
	promptly = 25 * microsecond
	// A sync this soon after a copy belongs to it.
	atOnce = 50 * microsecond
)

// dependence says that a call, or its work, waits for the work of an earlier one. Both are indexes of calls.
type dependence struct{ call, on int32 }

// inference follows the streams through the calls.
type inference struct {
	*trace
	queues  []queue // by stream
	callers []caller
	found   []dependence // in the order of their calls
	waits   int          // the calls so far that made an unknown stream wait
	guessed int          // syncs and waits that only the times tell of
}

// queue is the launches of a stream.
type queue struct {
	launches []launch
	waits    int              // inference.waits at its latest launch
	awaited  map[uint16]int32 // by stream: the latest launch that this one is known to follow
}

// launch ends when all the work of its stream up to it has.
type launch struct {
	end  int64
	call int32
}

// caller is what is remembered of a thread.
type caller struct {
	last  *call // its latest launch
	waits int   // since then
}

// inferDependences sets the stream of every call, and returns the dependences.
func (t *trace) inferDependences() (found []dependence, guessed int) {
	if len(t.streams.all) == 0 {
		t.streams.index(streamID{0, defaultStream})
	}
	in := inference{trace: t, queues: make([]queue, len(t.streams.all)), callers: make([]caller, len(t.threads))}
	launches := make([]int, len(t.streams.all))
	for i := range t.calls {
		launches[t.calls[i].stream] += int(min(t.calls[i].count, 1))
	}
	for stream, count := range launches {
		in.queues[stream].launches = make([]launch, 0, count)
	}
	for i := range t.calls {
		in.visit(int32(i))
	}
	return in.found, in.guessed
}

func (in *inference) visit(i int32) {
	c := &in.calls[i]
	by := &in.callers[c.thread]
	if c.count > 0 {
		in.launch(i, by)
		return
	}
	if by.last != nil {
		c.stream = by.last.stream
	}
	record, isRecorded := in.syncs[c.correlation]
	stream, hasStream := in.streams.indexes[record.on]
	switch c.op {
	case event.OpStreamSync:
		if isRecorded && hasStream {
			c.stream = uint16(stream)
		} else if !in.followsCopy(c, by.last) {
			in.guessStream(c)
		}
	case event.OpContextSync, event.OpFree:
		if drained, found := in.lastDrained(c); found {
			c.stream = drained
		}
	case event.OpEventSync:
		in.syncOnEvent(i, record, isRecorded)
	case event.OpEventWait:
		if on, isKnown := in.recorded(c, record); isRecorded && isKnown && hasStream {
			c.stream = uint16(stream)
			in.depend(i, on)
		} else if !isRecorded || hasStream {
			in.waits, by.waits, in.guessed = in.waits+1, by.waits+1, in.guessed+1
		}
	}
}

func (in *inference) followsCopy(c, last *call) bool {
	return last != nil && last.op == event.OpCopyAsync && c.start-last.end <= atOnce && in.tail(last.stream).end <= c.end+clockSlack
}

func (in *inference) guessStream(c *call) {
	if len(in.queues) > 1 {
		in.guessed++
	}
	// One that did not block was most likely on the thread's own stream.
	if drained, found := in.lastDrained(c); found && (in.tail(drained).end > c.start || in.tail(c.stream).end > c.end+clockSlack) {
		c.stream = drained
	}
}

func (in *inference) tail(stream uint16) launch {
	if launches := in.queues[stream].launches; len(launches) > 0 {
		return launches[len(launches)-1]
	}
	return launch{}
}

// lastDrained returns the stream that was last to run out of work before a call returned.
func (in *inference) lastDrained(c *call) (stream uint16, found bool) {
	var latest int64
	for i := range in.queues {
		if end := in.tail(uint16(i)).end; end > latest && end <= c.end+clockSlack {
			stream, latest = uint16(i), end
		}
	}
	return stream, latest > 0
}

func (in *inference) syncOnEvent(i int32, record syncRecord, isRecorded bool) {
	c := &in.calls[i]
	if on, isKnown := in.recorded(c, record); isRecorded && isKnown {
		in.depend(i, on)
		return
	}
	in.guessed++
	if ended := in.lastEnded(c, c.end); len(ended) > 0 && ended[0].end > c.start {
		c.stream = in.calls[ended[0].call].stream
		in.depend(i, ended[0].call)
	}
}

// recorded returns the launch that came last before an event was recorded, or -1 if none did.
func (in *inference) recorded(c *call, record syncRecord) (on int32, isKnown bool) {
	if record.awaitedRecord < 0 || record.awaitedStream < 0 {
		return -1, false
	}
	if stream, hasWork := in.streams.indexes[streamID{record.on.device, record.awaitedStream}]; hasWork {
		launches := in.queues[stream].launches
		n := sort.Search(len(launches), func(i int) bool { return int64(in.calls[launches[i].call].correlation) > record.awaitedRecord })
		if n > 0 && in.calls[launches[n-1].call].end <= c.start {
			return launches[n-1].call, true
		}
	}
	return -1, true
}

// lastEnded returns, of each stream, the last launch before a call that had ended by a time. The latest comes first.
func (in *inference) lastEnded(c *call, by int64) (ended []launch) {
	for i := range in.queues {
		launches := in.queues[i].launches
		n := sort.Search(len(launches), func(i int) bool { return launches[i].end > by })
		// Another thread may still be in its latest launch.
		if n > 0 && in.calls[launches[n-1].call].end > c.start {
			n--
		}
		if n > 0 {
			ended = append(ended, launches[n-1])
		}
	}
	slices.SortFunc(ended, func(a, b launch) int { return cmp.Compare(b.end, a.end) })
	return ended
}

func (in *inference) depend(i, on int32) {
	if on >= 0 {
		in.found = append(in.found, dependence{i, on})
	}
}

func (in *inference) launch(i int32, by *caller) {
	c := &in.calls[i]
	q, end := &in.queues[c.stream], in.tail(c.stream).end
	if q.waits != in.waits {
		in.guessWaits(i, by.waits, max(end, c.start))
	}
	for _, w := range in.work[c.work:][:c.count] {
		end = max(end, w.end)
	}
	q.launches, q.waits, *by = append(q.launches, launch{end, i}), in.waits, caller{last: c}
}

// guessWaits is for a launch on a stream that may have been made to wait. Work that it followed promptly,
// and could have preceded, held it up. Beyond that, each wait of its thread since the launch before is taken to be
// for the latest work that the times allow: a dependence too many only lowers a predicted gain.
func (in *inference) guessWaits(i int32, waits int, ready int64) {
	c := &in.calls[i]
	q, start := &in.queues[c.stream], in.work[c.work].start
	for _, other := range in.lastEnded(c, start+stampOverlap) {
		stream := in.calls[other.call].stream
		if latest, follows := q.awaited[stream]; stream == c.stream || follows && latest >= other.call {
			continue
		}
		if heldItUp := other.end > ready+stampOverlap && start-other.end <= promptly && start-ready > promptly; !heldItUp && waits <= 0 {
			return
		}
		if q.awaited == nil {
			q.awaited = map[uint16]int32{}
		}
		q.awaited[stream], waits, ready = other.call, waits-1, max(ready, other.end)
		in.depend(i, other.call)
	}
}
