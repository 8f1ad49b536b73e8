// Package record runs a program under the preloaded library, and writes its
// profile. Whatever can be checked is checked before the program starts.
package record

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/capture/collect"
	"gpublame/internal/capture/shared"
	"gpublame/internal/capture/target"
	"gpublame/internal/record/launcher"
	"gpublame/internal/record/service"
	"gpublame/internal/recording"
	"gpublame/internal/run"
	"gpublame/internal/run/analysis"
	"gpublame/pprofout"
	"gpublame/skiplist"
	"gpublame/wrappers"
)

// Options say what to record, and where to.
type Options struct {
	Command   []string
	Env       []string // added to the program's environment
	Output    string
	Keep      string // where to save the recording too, if anywhere
	KeepLimit int64  // the recording ends at so many bytes; 0 for no limit
	List      *skiplist.List
	Window    collect.Window
	Service   service.Options
	Member    launcher.Member
	Light     bool
	Step      string // the function or range that is a step, if the user says
	Simulated bool
	JobSize   int // how many ranks the launcher has started, or 0
	// TakesStdout says that a file goes there, so the program's own output goes to stderr.
	TakesStdout bool
}

// Result is a finished run.
type Result struct {
	Run     *run.Run
	Path    string // where the profile is, if it was saved
	Periods service.Files
	Renamed []string // says which files have other names than were asked for, and why
	Outcome target.Outcome
}

// Run records a program. If the program ran there is a result, even with an
// error, which then says what could not be written.
func Run(options Options) (*Result, error) {
	program, err := target.Find(options.Command)
	if err != nil {
		return nil, err
	}
	files, err := createOutputs(options, program)
	if err != nil {
		return nil, err
	}
	defer files.discard()
	periods, err := service.New(options.Service, options.Output, shared.Now)
	if err != nil {
		return nil, err
	}
	defer periods.Close()
	if err := collect.CheckCUPTISetting(); err != nil {
		return nil, err
	}
	tables := wrappers.Covering(options.List.Tables())
	library, err := wrappers.BuildLibrary(tables)
	if err != nil {
		return nil, err
	}
	var kept []os.Signal
	toggle := make(chan os.Signal, 4)
	if options.Window.IsLimited() {
		kept, options.Window.Toggle = []os.Signal{syscall.SIGUSR2}, toggle
		target.Notify(toggle, kept...)
	}
	collector, err := collect.Listen(collect.Config{
		Tables: tables, List: options.List, Library: library, Window: options.Window, Light: options.Light,
		Boundaries: periods.BoundariesDue, OpenSince: periods.OpenSince, RankVariables: launcher.RankVariables(os.Getenv),
	})
	if err != nil {
		return nil, err
	}
	defer collector.Close()

	run := event.Run{
		Program: filepath.Base(options.Command[0]), Light: options.Light, Simulated: options.Simulated, JobSize: uint32(options.JobSize),
		StartUnixNs: time.Now().UnixNano(), Start: shared.Now(),
	}
	if options.TakesStdout {
		_ = unix.Dup3(unix.Stderr, unix.Stdout, 0)
	}
	program.HandOver = true
	process, err := program.Start(library, append(collector.Env(), options.Env...), kept)
	if err != nil {
		return nil, err
	}
	for _, number := range kept {
		target.Notify(toggle, number) // again, if it was inherited as ignored
	}
	// A closed stderr loses the report, and must not change the exit status.
	signal.Ignore(syscall.SIGPIPE)
	files.begin()

	blame := analysis.New(attribution.CriticalPath)
	drafts := &drafts{collector: collector, analysis: blame, files: files, periods: periods, isQuiet: options.Member.Rank > 0}
	var devices []event.Device
	emit := func(chunk *recording.Chunk) {
		devices = append(devices, chunk.Catalog.Devices...)
		for i := range chunk.Catalog.Groups {
			group := &chunk.Catalog.Groups[i]
			group.Rank = options.Member.Label(group.Rank)
		}
		// After a stop, one pass over full rings brings more than a chunk may hold.
		for piece := range chunk.Pieces {
			files.keep(piece)
			blame.Add(piece)
		}
	}
	emit(&recording.Chunk{Run: new(run), Events: event.Batch{Step: options.Step}})
	periods.Begin(blame, run.Start)
	blame.NamePeriodsBy(collector.CatalogOfPeriod)

	end := watchForEnd(process, library, collector.OldestCall)
	drafts.start(end)
	collector.Run(end.stop, func(chunk *recording.Chunk) {
		emit(chunk)
		drafts.follow(chunk.Run)
	}, &run)
	drafts.finish()
	end.describe(&run, program, library)
	if !end.hung && !options.Simulated {
		noteNeighbours(&run, devices, patience(blame.DeviceTime()))
	}
	emit(&recording.Chunk{Run: &run})

	result := &Result{Run: blame.Run()}
	if !run.UsedCUDA {
		files.spareEarlierRun()
	}
	result.Path, err = files.commitProfile(pprofout.Encode(result.Run))
	err = errors.Join(err, files.commitRecording(), periods.Finish(&result.Periods))
	result.Renamed = files.notices()
	if path := cmp.Or(result.Path, result.Periods.Last); end.hung && path != "" {
		fmt.Fprintf(os.Stderr, "gpublame: %s is stuck in a CUDA call. The profile is in %s, and it is safe to kill the job.\n", run.Program, path)
	}
	err = errors.Join(err, end.waiting.Wait())
	result.Outcome = end.outcome
	return result, err
}
