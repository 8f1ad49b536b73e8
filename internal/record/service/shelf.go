package service

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/google/pprof/profile"
	"golang.org/x/sync/errgroup"

	"gpublame/internal/analysis"
	"gpublame/internal/platform/outfile"
	"gpublame/pprofout"
)

const (
	stampLayout = "20060102T150405.000Z"
	// So many periods can wait to be written.
	backlog    = 4
	retryAfter = time.Second
)

// Files says what became of the periods.
type Files struct {
	First, Last string // of those that are kept
	Kept        int
	Deleted     int
}

// shelf writes periods to files, on a goroutine of its own, and deletes the oldest.
type shelf struct {
	output string
	retain int

	waiting chan *analysis.Sheet
	ending  chan struct{}
	writer  errgroup.Group

	files Files
	own   []ownFile // those that may have to be deleted, oldest first
}

// ownFile tells a file from one that has since been put in its place.
type ownFile struct {
	path string
	info os.FileInfo
}

func newShelf(output string, retain int) *shelf {
	// The last period finds room even if the others have none.
	return &shelf{output: output, retain: retain, waiting: make(chan *analysis.Sheet, backlog+1), ending: make(chan struct{})}
}

func (s *shelf) try() error {
	file, err := outfile.Create(s.freeName(time.Now()))
	if err == nil {
		file.Discard()
	}
	return err
}

// freeName names a period by its start, so that names sort by time, across restarts too.
func (s *shelf) freeName(start time.Time) string {
	for ; ; start = start.Add(time.Millisecond) {
		path := outfile.Tagged(s.output, start.UTC().Format(stampLayout))
		if _, err := os.Lstat(path); err != nil {
			return path
		}
	}
}

func (s *shelf) hasRoom() bool { return len(s.waiting) < backlog }

func (s *shelf) put(sheet *analysis.Sheet) { s.waiting <- sheet }

func (s *shelf) start() {
	s.writer.Go(func() (failures error) {
		for sheet := range s.waiting {
			failures = errors.Join(failures, s.save(sheet.Profile()))
		}
		return failures
	})
}

func (s *shelf) finish() (Files, error) {
	close(s.ending)
	close(s.waiting)
	err := s.writer.Wait()
	if len(s.own) > 0 {
		s.files.First = s.own[0].path
	}
	return s.files, err
}

// save keeps trying for as long as the program runs.
func (s *shelf) save(p *profile.Profile) error {
	err := s.write(p)
	for isFirst := true; err != nil; isFirst = false {
		select {
		case <-s.ending:
			if err = s.write(p); err != nil {
				_, err = pprofout.Rescue(p, err)
			}
			return err
		default:
		}
		if isFirst {
			fmt.Fprintf(os.Stderr, "gpublame: %v. Periods are held in memory until they can be written.\n", err)
		}
		select {
		case <-s.ending:
		case <-time.After(retryAfter):
			err = s.write(p)
		}
	}
	return nil
}

func (s *shelf) write(p *profile.Profile) error {
	path := s.freeName(time.Unix(0, p.TimeNanos))
	file, err := outfile.Create(path)
	if err != nil {
		return err
	}
	defer file.Discard()
	if err := pprofout.Write(file, p); err != nil {
		return err
	}
	if err := file.Commit(); err != nil {
		return err
	}
	s.files.First, s.files.Last, s.files.Kept = cmp.Or(s.files.First, path), path, s.files.Kept+1
	if info, err := os.Lstat(path); err == nil && s.retain > 0 {
		s.own = append(s.own, ownFile{path, info})
	}
	for len(s.own) > s.retain {
		if s.own[0].remove() {
			s.files.Deleted++
		}
		s.own, s.files.Kept = s.own[1:], s.files.Kept-1
	}
	return nil
}

// remove leaves a file that has been changed. One that cannot be deleted does no harm.
func (f ownFile) remove() bool {
	info, err := os.Lstat(f.path)
	return err == nil && os.SameFile(info, f.info) && info.Size() == f.info.Size() && info.ModTime().Equal(f.info.ModTime()) && os.Remove(f.path) == nil
}
