package attribution

import "math/bits"

// tournament finds the thread whose next call started first.
// Among equals the first to enter wins.
type tournament struct {
	threads []*thread
	nodes   []entrant // the winner at 1, and the players from len(nodes)/2 on
}

type entrant struct{ start, player uint64 }

// earlierOf does not branch, since the order of threads cannot be predicted.
func earlierOf(a, b entrant) entrant {
	_, borrow := bits.Sub64(b.player, a.player, 0)
	_, borrow = bits.Sub64(b.start, a.start, borrow)
	return entrant{a.start ^ (a.start^b.start)&-borrow, a.player ^ (a.player^b.player)&-borrow}
}

// begin enters the threads whose next call started before a time.
func (s *tournament) begin(threads []*thread, until int64) {
	s.threads = dropFirst(s.threads, len(s.threads))
	for _, t := range threads {
		if t.nextStart() < until {
			s.threads = append(s.threads, t)
		}
	}
	players := max(1, len(s.threads))
	s.nodes = append(s.nodes[:0], make([]entrant, 2*players)...)
	s.nodes[1].start = forever
	for i, t := range s.threads {
		s.nodes[players+i] = entrant{uint64(t.nextStart()), uint64(i)}
	}
	for i := players - 1; i > 0; i-- {
		s.nodes[i] = earlierOf(s.nodes[2*i], s.nodes[2*i+1])
	}
}

// start returns when the winner's call started, or forever if no call is left.
func (s *tournament) start() int64 { return int64(s.nodes[1].start) }

func (s *tournament) winner() *thread { return s.threads[s.nodes[1].player] }

// replay enters the winner again, with its next call.
func (s *tournament) replay(start int64) {
	best := entrant{uint64(start), s.nodes[1].player}
	for i := uint64(len(s.threads)) + best.player; i > 1; i /= 2 {
		s.nodes[i] = best
		best = earlierOf(best, s.nodes[i^1])
	}
	s.nodes[1] = best
}

func (t *thread) nextStart() int64 {
	if t.calls.length == 0 {
		return forever
	}
	return max(0, t.calls.front().Start)
}
