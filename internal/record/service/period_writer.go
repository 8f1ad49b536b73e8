package service

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/google/pprof/profile"
	"golang.org/x/sync/errgroup"

	"gpublame/internal/platform/outfile"
	"gpublame/internal/run/analysis"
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

// periodWriter writes periods to files, on a goroutine of its own, and deletes the oldest.
type periodWriter struct {
	output string
	retain int

	waiting chan periodFile
	ending  chan struct{}
	writing errgroup.Group

	open  *outfile.File // of the period that is being written, or of which there is a draft
	files Files
	own   []ownFile // those that may have to be deleted, oldest first
}

type periodFile struct {
	*analysis.Snapshot
	isDraft bool
}

// ownFile tells a file from one that has since been put in its place.
type ownFile struct {
	path string
	info os.FileInfo
}

func newPeriodWriter(output string, retain int) *periodWriter {
	// The last period finds room even if the others have none.
	return &periodWriter{output: output, retain: retain, waiting: make(chan periodFile, backlog+1), ending: make(chan struct{})}
}

// freeName names a period by its start, so that names sort by time, across restarts too.
func (w *periodWriter) freeName(start time.Time) string {
	for ; ; start = start.Add(time.Millisecond) {
		path := outfile.Tagged(w.output, start.UTC().Format(stampLayout))
		if _, err := os.Lstat(path); err != nil {
			return path
		}
	}
}

func (w *periodWriter) hasRoom() bool { return len(w.waiting) < backlog }

func (w *periodWriter) isIdle() bool { return len(w.waiting) == 0 }

func (w *periodWriter) put(snapshot *analysis.Snapshot) { w.waiting <- periodFile{Snapshot: snapshot} }

func (w *periodWriter) start() {
	w.writing.Go(func() (failures error) {
		for period := range w.waiting {
			if p := pprofout.Encode(period.Run()); period.isDraft {
				_ = w.draft(p) // the whole period is still to come
			} else {
				failures = errors.Join(failures, w.save(p))
			}
		}
		return failures
	})
}

func (w *periodWriter) finish() (Files, error) {
	close(w.ending)
	close(w.waiting)
	err := w.writing.Wait()
	if len(w.own) > 0 {
		w.files.First = w.own[0].path
	}
	return w.files, err
}

// save keeps trying for as long as the program runs.
func (w *periodWriter) save(p *profile.Profile) error {
	defer w.closeFile()
	err := w.write(p)
	for isFirst := true; err != nil; isFirst = false {
		select {
		case <-w.ending:
			if err = w.write(p); err != nil {
				_, err = pprofout.Rescue(p, err)
			}
			return err
		default:
		}
		if isFirst {
			fmt.Fprintf(os.Stderr, "gpublame: %v. Periods are held in memory until they can be written.\n", err)
		}
		select {
		case <-w.ending:
		case <-time.After(retryAfter):
			err = w.write(p)
		}
	}
	return nil
}

// draft puts a period in its file, in place of any earlier draft.
func (w *periodWriter) draft(p *profile.Profile) (err error) {
	if w.open == nil {
		if w.open, err = outfile.Create(w.freeName(time.Unix(0, p.TimeNanos)), outfile.Fresh); err != nil {
			return err
		}
	}
	return w.open.Draft(func(out io.Writer) error { return pprofout.Write(out, p) })
}

func (w *periodWriter) closeFile() {
	if w.open != nil {
		w.open.Discard()
	}
	w.open = nil
}

func (w *periodWriter) write(p *profile.Profile) error {
	if err := w.draft(p); err != nil {
		return err
	}
	path := w.open.Path()
	w.files.First, w.files.Last, w.files.Kept = cmp.Or(w.files.First, path), path, w.files.Kept+1
	if info, err := os.Lstat(path); err == nil && w.retain > 0 {
		w.own = append(w.own, ownFile{path, info})
	}
	for len(w.own) > w.retain {
		if w.own[0].remove() {
			w.files.Deleted++
		}
		w.own, w.files.Kept = w.own[1:], w.files.Kept-1
	}
	return nil
}

// remove leaves a file that has been changed. One that cannot be deleted does no harm.
func (f ownFile) remove() bool {
	return outfile.IsUnchanged(f.path, f.info) && os.Remove(f.path) == nil
}
