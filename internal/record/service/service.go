// Package service hands out profiles while a run goes on: one for each period of
// --every, to files, and one for each request, over HTTP. It asks the collector for a
// boundary wherever a period begins or ends. Nothing that a disk or a client does
// holds up the collector or the analysis.
package service

import (
	"errors"
	"slices"
	"sync"
	"time"

	"gpublame/attribution/event"
	"gpublame/internal/run/analysis"
)

// Options say which periods are wanted. The zero value wants none.
type Options struct {
	Every  time.Duration
	Retain int    // how many periods' files to keep; 0 for all
	Listen string // an address, as ParseAddress returns it
}

// Service serves one run.
type Service struct {
	now      func() int64 // on the events' clock
	periods  *periods     // nil without Every
	server   *server      // nil without Listen
	analysis *analysis.Analysis

	mutex   sync.Mutex
	taken   int64 // the collector has had every boundary up to this time
	fetches []*fetch
	ended   bool
}

// New finds out whether the port is free, and whether files named after output can be written.
func New(options Options, output string, now func() int64) (s *Service, err error) {
	s = &Service{now: now}
	if options.Every > 0 {
		if s.periods, err = newPeriods(options, output); err != nil {
			return nil, err
		}
	}
	if options.Listen != "" {
		if s.server, err = listen(options.Listen, s); err != nil {
			return nil, err
		}
	}
	return s, nil
}

// Begin is told that the program started at a time, and must come before any of its events.
func (s *Service) Begin(run *analysis.Analysis, start int64) {
	s.analysis = run
	run.OnBoundary(s.reach)
	if s.periods != nil {
		s.periods.begin(run, start)
	}
	if s.server != nil {
		s.server.start()
	}
}

// BoundariesDue returns, in order, the boundaries up to a time that it has not returned yet.
func (s *Service) BoundariesDue(now int64) (boundaries []int64) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	add := func(boundary int64) {
		if s.taken < boundary && boundary <= now {
			boundaries = append(boundaries, boundary)
		}
	}
	if s.periods != nil {
		add(s.periods.latestBoundary(now))
	}
	for _, f := range s.fetches {
		add(f.start)
		add(f.end)
	}
	s.taken = now
	slices.Sort(boundaries)
	return slices.Compact(boundaries)
}

// OpenSince returns the start of the earliest period that has not ended, or 0 if there is none.
// It is called as the analysis is.
func (s *Service) OpenSince() (since int64) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.periods != nil {
		since = s.periods.currentStart
	}
	// They are in the order of their starts.
	if len(s.fetches) > 0 && (since == 0 || s.fetches[0].start < since) {
		since = s.fetches[0].start
	}
	return since
}

// reach is told, by the analysis, that all before a boundary has been counted.
func (s *Service) reach(boundary int64) {
	if s.periods != nil {
		s.periods.reach(boundary)
	}
	s.moveFetches(boundary, false)
}

// Draft has what there is of the open period written, until the whole takes its place.
// It is called as the analysis is.
func (s *Service) Draft(notices event.Notices) {
	if p := s.periods; p != nil && p.writer.isIdle() {
		if snapshot := p.current.SoFar(notices); snapshot.WasRecorded() {
			p.writer.waiting <- periodFile{snapshot, true}
		}
	}
}

// Finish follows the end of the analysis. It hands out the periods that the end cut
// short, and says what became of the periods.
func (s *Service) Finish() (files Files, err error) {
	s.moveFetches(0, true)
	if s.periods != nil {
		files, err = s.periods.finish()
	}
	if s.server != nil {
		err = errors.Join(err, s.server.finish())
	}
	return files, err
}

// Close gives up the port.
func (s *Service) Close() {
	if s.server != nil {
		s.server.close()
	}
}
