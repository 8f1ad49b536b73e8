// Package service hands out the profiles of parts of a run while it goes on: one for
// each period, to files, and one for each request, over HTTP. It asks the collector
// for an edge wherever such a part begins or ends. Nothing that a disk or a client
// does holds up the collector or the analysis.
package service

import (
	"errors"
	"slices"
	"sync"
	"time"

	"gpublame/internal/analysis"
)

// Options say which parts are wanted. The zero value wants none.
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
	taken   int64 // the collector has had every edge up to this time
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
	run.OnEdge(s.reach)
	if s.periods != nil {
		s.periods.begin(run, start)
	}
	if s.server != nil {
		s.server.start()
	}
}

// EdgesDue returns, in order, the edges up to a time that it has not returned yet.
func (s *Service) EdgesDue(now int64) (edges []int64) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	add := func(edge int64) {
		if s.taken < edge && edge <= now {
			edges = append(edges, edge)
		}
	}
	if s.periods != nil {
		add(s.periods.latestEdge(now))
	}
	for _, f := range s.fetches {
		add(f.start)
		add(f.end)
	}
	s.taken = now
	slices.Sort(edges)
	return slices.Compact(edges)
}

// reach is told, by the analysis, that all before an edge has been counted.
func (s *Service) reach(edge int64) {
	if s.periods != nil {
		s.periods.reach(edge)
	}
	s.moveFetches(edge, false)
}

// Finish follows the end of the analysis. It hands out the parts that the end cut
// short, and says what became of the periods.
func (s *Service) Finish(files *Files) (err error) {
	s.moveFetches(0, true)
	if s.periods != nil {
		*files, err = s.periods.finish()
	}
	if s.server != nil {
		err = errors.Join(err, s.server.finish())
	}
	return err
}

// Close gives up the port.
func (s *Service) Close() {
	if s.server != nil {
		s.server.close()
	}
}
