package collect

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"gpublame/attribution/event"
	"gpublame/internal/capture/shared"
	"gpublame/internal/recording"
)

// rawChunk is a chunk whose stacks and kernels are still to be named.
type rawChunk struct {
	chunk          recording.Chunk
	sites          []site   // of calls: those that are new
	kernels        []string // likewise
	passingSites   passing[site, event.StackID]
	passingKernels passing[string, event.KernelID]
	sampled        []site // one for each sample
	moments        []moment
	sentAt         int64
	faults         []callNotice // for the Run of the chunk
	inProgress     []event.Call // likewise
}

// passing numbers the things that only one chunk knows.
type passing[Key comparable, ID ~uint32] struct {
	ids map[Key]ID
	all []Key
}

func (p *passing[Key, ID]) number(key Key) ID {
	if p.ids == nil {
		p.ids = map[Key]ID{}
	}
	return number(p.ids, key, &p.all, key)
}

func (p *rawChunk) events() int {
	batch := &p.chunk.Events
	return len(batch.Calls) + len(batch.Notes) + len(batch.Work) + len(batch.Samples)
}

func (p *rawChunk) reset() {
	batch := &p.chunk.Events
	*p = rawChunk{chunk: recording.Chunk{Events: event.Batch{
		Calls: batch.Calls[:0], Notes: batch.Notes[:0], Work: batch.Work[:0], Samples: batch.Samples[:0],
	}}}
}

// push is append for lists that a burst makes long, which append would copy too often.
func push[T any](list *[]T) *T {
	n := len(*list)
	if n == cap(*list) {
		*list = slices.Grow(*list, n+1)
	}
	*list = (*list)[:n+1]
	return &(*list)[n]
}

// Reading a large binary's symbols can take seconds, in which the rings must still
// be drained. Beyond this backlog, the rings are left to hold the rest.
const backlogEvents, backlogChunks = 1 << 20, 1024

// namingQueue carries chunks to a goroutine of their own, and brings them back empty.
type namingQueue struct {
	full, empty chan *rawChunk
	room        *semaphore.Weighted
	group       errgroup.Group
}

// weightOf counts a passing site, with its stack, as many events.
func weightOf(p *rawChunk) int64 {
	return int64(min(p.events()+32*len(p.passingSites.all), backlogEvents))
}

func startNamingQueue(name func(*rawChunk)) *namingQueue {
	s := &namingQueue{full: make(chan *rawChunk, backlogChunks), empty: make(chan *rawChunk, 8), room: semaphore.NewWeighted(backlogEvents)}
	s.group.Go(func() error {
		for p := range s.full {
			weight := weightOf(p)
			name(p)
			s.room.Release(weight)
			p.reset()
			if weight <= backlogEvents/8 && len(s.empty) < cap(s.empty) {
				s.empty <- p
			}
		}
		return nil
	})
	return s
}

// exchange sends a chunk, and returns an empty one.
func (s *namingQueue) exchange(p *rawChunk) *rawChunk {
	p.sentAt = shared.Now()
	_ = s.room.Acquire(context.Background(), weightOf(p))
	s.full <- p
	select {
	case p = <-s.empty:
		return p
	default:
		return new(rawChunk)
	}
}

// close returns once every chunk has been named.
func (s *namingQueue) close() {
	close(s.full)
	_ = s.group.Wait()
}
