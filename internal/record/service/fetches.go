package service

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"gpublame/internal/run/analysis"
)

const (
	// Fetches begin and end on multiples of this, which bounds how often clients can have the run cut.
	fetchStep   = int64(50 * time.Millisecond)
	mostFetches = 32
)

var (
	errEnded = errors.New("the program has ended")
	errBusy  = fmt.Errorf("%d profiles are being fetched already", mostFetches)
)

// fetch is a request for the period between two boundaries. The service's mutex guards it.
type fetch struct {
	start, end int64
	abandoned  bool
	period     *analysis.Period
	done       chan *analysis.Snapshot // gives nil if the program ended before the start
}

// ask orders the period that begins about now.
func (s *Service) ask(length time.Duration) (*fetch, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	switch {
	case s.ended:
		return nil, errEnded
	case len(s.fetches) >= mostFetches:
		return nil, errBusy
	}
	start := (s.now()/fetchStep + 1) * fetchStep
	f := &fetch{start: start, end: start + int64(length.Round(time.Duration(fetchStep))), done: make(chan *analysis.Snapshot, 1)}
	s.fetches = append(s.fetches, f)
	return f, nil
}

// abandon is told that the client has gone. Only the analysis can let go of a period
// that has begun, so that one ends at once.
func (s *Service) abandon(f *fetch) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if f.start > s.taken {
		s.fetches = slices.DeleteFunc(s.fetches, func(other *fetch) bool { return other == f })
	}
	f.end, f.abandoned = min(f.end, (s.now()/fetchStep+1)*fetchStep), true
}

func (s *Service) moveFetches(boundary int64, isLast bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.ended = isLast
	s.fetches = slices.DeleteFunc(s.fetches, func(f *fetch) bool {
		switch {
		case !isLast && boundary < f.end:
			if boundary == f.start {
				f.period = s.analysis.BeginPeriod()
			}
			return false
		case f.period == nil:
			close(f.done)
		case f.abandoned:
			f.period.Drop()
		default:
			f.done <- f.period.End()
		}
		return true
	})
}
