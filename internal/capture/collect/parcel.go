package collect

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"gpublame/attribution/event"
	"gpublame/internal/recording"
)

// parcel is a chunk whose stacks and kernels are still to be named.
type parcel struct {
	chunk   recording.Chunk
	sites   []site // of calls: those that are new
	sampled []site // one for each sample
	kernels []string
	moments []moment
}

func (p *parcel) events() int {
	batch := &p.chunk.Events
	return len(batch.Calls) + len(batch.Notes) + len(batch.Work) + len(batch.Samples)
}

func (p *parcel) reset() {
	batch := &p.chunk.Events
	*p = parcel{chunk: recording.Chunk{Events: event.Batch{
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
const backlogEvents, backlogParcels = 1 << 20, 1024

// post carries parcels to a goroutine of their own, and brings them back empty.
type post struct {
	full, empty chan *parcel
	room        *semaphore.Weighted
	group       errgroup.Group
}

func weightOf(p *parcel) int64 { return int64(min(p.events(), backlogEvents)) }

func startPost(open func(*parcel)) *post {
	s := &post{full: make(chan *parcel, backlogParcels), empty: make(chan *parcel, 8), room: semaphore.NewWeighted(backlogEvents)}
	s.group.Go(func() error {
		for p := range s.full {
			weight := weightOf(p)
			open(p)
			s.room.Release(weight)
			if p.reset(); weight <= backlogEvents/8 && len(s.empty) < cap(s.empty) {
				s.empty <- p
			}
		}
		return nil
	})
	return s
}

// exchange sends a parcel, and returns an empty one.
func (s *post) exchange(p *parcel) *parcel {
	_ = s.room.Acquire(context.Background(), weightOf(p))
	s.full <- p
	select {
	case p = <-s.empty:
		return p
	default:
		return new(parcel)
	}
}

// close returns once every parcel has been opened.
func (s *post) close() {
	close(s.full)
	_ = s.group.Wait()
}
