package record

import (
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"gpublame/attribution/event"
	"gpublame/internal/capture/collect"
	"gpublame/internal/record/service"
	"gpublame/internal/run/analysis"
	"gpublame/pprofout"
)

// This file writes drafts of the profile while the program runs, so that a SIGKILL for
// the whole job, which schedulers send some seconds after a SIGTERM, loses little.

const (
	draftEvery = 30 * time.Second
	// The calls and the GPU work from before a signal take this long to be counted.
	draftAfterSignal = 300 * time.Millisecond
	// A program that is stuck gets no draft at shorter intervals, since a second Ctrl-C brings the whole profile.
	stuckAfterWarning = 2 * time.Second
	// A call that has lasted this long is in a draft, as is one from before the program was told to end.
	longCall = 5 * time.Second
)

// scheduleDrafts calls due at intervals, which start again from a short one at each SIGTERM or other warning.
func scheduleDrafts(end *ending, oldestCall func() int64, due func(isTold bool)) {
	var toldAt, warnedAt int64
	interval, next := draftEvery, time.After(draftEvery)
	hurry := func() {
		// A stream of signals must not put the draft off.
		if interval > draftAfterSignal {
			interval, next = draftAfterSignal, time.After(draftAfterSignal)
		}
	}
	for {
		select {
		case <-end.stop:
			return
		case toldAt = <-end.terms:
			hurry()
		case warnedAt = <-end.warnings:
			hurry()
		case <-next:
			if toldAt != 0 || oldestCall() >= warnedAt || interval >= stuckAfterWarning {
				due(toldAt != 0)
			}
			interval = min(2*interval, draftEvery)
			next = time.After(interval)
		}
	}
}

// drafts takes each draft from the analysis, and writes it on a goroutine of its own.
type drafts struct {
	end       *ending
	collector *collect.Collector
	analysis  *analysis.Analysis
	files     *outputs
	periods   *service.Service
	isQuiet   bool // another rank has the terminal

	isDue, isTold atomic.Bool
	announced     bool
	writing       errgroup.Group
}

func (d *drafts) start() {
	d.writing.SetLimit(1)
	go scheduleDrafts(d.end, d.collector.OldestCall, func(isTold bool) {
		d.isTold.Store(isTold)
		d.isDue.Store(true)
		d.collector.AskForRun()
	})
}

// follow is told of the run in each chunk that the analysis has been given, which most lack.
func (d *drafts) follow(soFar *event.Run) {
	if soFar == nil || !d.isDue.Swap(false) || !soFar.UsedCUDA {
		return
	}
	notices := event.Notices{{Kind: event.Truncated, Text: "This profile was written while the program ran, and covers the run up to then."}}
	var stuck []event.Call
	var hang event.Notice
	for _, call := range d.collector.CallsInProgress() {
		length := time.Duration(call.End - call.Start)
		if length < longCall && (length < draftAfterSignal || call.Start > d.end.toldAt.Load()) {
			continue
		}
		if stuck = append(stuck, call.Call); length > hang.Length {
			text := fmt.Sprintf("%s had not returned after %.1f s, and nothing else since its start is counted.", call.Name, length.Seconds())
			hang = event.Notice{Kind: event.Hang, Text: text, Length: length}
		}
	}
	notices.Add(hang)
	d.periods.Draft(notices)
	if d.files.profile != nil {
		snapshot := d.analysis.SoFar(notices, stuck)
		d.writing.TryGo(func() error {
			d.write(snapshot)
			return nil
		})
	}
}

// write leaves a failure to the final profile, which has somewhere else to go.
func (d *drafts) write(snapshot *analysis.Snapshot) {
	file := d.files.profile
	isWritten := false
	err := file.Draft(func(out io.Writer) error {
		isWritten = true
		return pprofout.Write(out, pprofout.Encode(snapshot.Run()))
	})
	if isWritten && err == nil && !d.announced && (file.Tag() != "" || d.isTold.Load() && !d.isQuiet) {
		d.announced = true
		fmt.Fprintf(os.Stderr, "gpublame: the profile so far is in %s, and recording goes on.\n", event.Printable(file.Path()))
	}
}

// finish must come before the final profile.
func (d *drafts) finish() { _ = d.writing.Wait() }
