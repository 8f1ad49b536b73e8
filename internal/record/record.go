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
	"slices"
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
	"gpublame/internal/simulation"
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
	JobSize   int    // how many ranks the launcher has started, or 0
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

// session is a recording that is ready to start.
type session struct {
	Options
	program   target.Program
	files     *outputs
	periods   *service.Service
	library   string
	collector *collect.Collector
	toggle    chan os.Signal

	blame    *analysis.Analysis
	progress progress
	devices  []event.Device
}

// Run records a program. If the program ran there is a result, even with an
// error, which then says what could not be written.
func Run(options Options) (*Result, error) {
	s := &session{Options: options, toggle: make(chan os.Signal, 4), blame: analysis.New(attribution.CriticalPath)}
	defer s.close()
	if err := s.prepare(); err != nil {
		return nil, err
	}
	run := event.Run{
		Program: filepath.Base(s.Command[0]), Light: s.Light, JobSize: uint32(s.JobSize),
		StartUnixNs: time.Now().UnixNano(), Start: shared.Now(),
	}
	process, err := s.start()
	if err != nil {
		return nil, err
	}
	end := watchForEnd(process, s.library, s.collector)
	s.collect(&run, process.Pid(), end)
	result, err := s.commit(&run)
	if path := cmp.Or(result.Path, result.Periods.Last); end.hung && path != "" {
		fmt.Fprintf(os.Stderr, "gpublame: %s is stuck in a CUDA call. The profile is in %s, and it is safe to kill the job.\n", run.Program, path)
	}
	err = errors.Join(err, end.waiting.Wait())
	result.Outcome = end.outcome
	return result, err
}

func (s *session) prepare() (err error) {
	if s.program, err = target.Find(s.Command); err != nil {
		return err
	}
	if s.files, err = createOutputs(s.Options, s.program); err != nil {
		return err
	}
	if s.periods, err = service.New(s.Service, s.Output, shared.Now); err != nil {
		return err
	}
	if err := collect.CheckCUPTISetting(); err != nil {
		return err
	}
	tables := wrappers.Covering(s.List.Tables())
	if s.library, err = wrappers.BuildLibrary(tables); err != nil {
		return err
	}
	s.Window.Toggle = s.toggle
	target.Notify(s.toggle, s.toggleSignals()...)
	s.collector, err = collect.Listen(collect.Config{
		Tables: tables, List: s.List, Library: s.library, Window: s.Window, Light: s.Light,
		Boundaries: s.periods.BoundariesDue, OpenSince: s.periods.OpenSince, RankVariables: launcher.RankVariables(os.Getenv),
	})
	return err
}

func (s *session) close() {
	if s.collector != nil {
		s.collector.Close()
	}
	if s.periods != nil {
		s.periods.Close()
	}
	if s.files != nil {
		s.files.discard()
	}
}

// toggleSignals open and close the window, and are not passed on.
func (s *session) toggleSignals() []os.Signal {
	if s.Window.IsLimited() {
		return []os.Signal{syscall.SIGUSR2}
	}
	return nil
}

func (s *session) start() (*target.Process, error) {
	if s.TakesStdout {
		_ = unix.Dup3(unix.Stderr, unix.Stdout, 0)
	}
	s.program.HandOver = true
	process, err := s.program.Start(s.library, append(s.collector.Env(), s.Env...), s.toggleSignals())
	if err != nil {
		return nil, err
	}
	target.Notify(s.toggle, s.toggleSignals()...) // again, if one was inherited as ignored
	// A closed stderr loses the report, and must not change the exit status.
	signal.Ignore(syscall.SIGPIPE)
	s.files.begin()
	return process, nil
}

// collect emits every chunk of the run, and returns once that has ended.
func (s *session) collect(run *event.Run, pid int, end *ending) {
	s.emit(&recording.Chunk{Run: new(*run), Events: event.Batch{Step: s.Step}})
	s.periods.Begin(s.blame, run.Start)
	s.blame.NamePeriodsBy(s.collector.CatalogOfPeriod)

	drafts := &drafts{end: end, collector: s.collector, analysis: s.blame, files: s.files, periods: s.periods, isQuiet: s.Member.Rank > 0}
	drafts.start()
	s.collector.Run(pid, end.stop, func(chunk *recording.Chunk) {
		s.followProgress(&chunk.Events, end.toldAt.Load())
		s.emit(chunk)
		drafts.follow(chunk.Run)
	}, run)
	drafts.finish()

	end.describe(run, s.program, s.library)
	if stall, _ := s.progress.stall(end.toldAt.Load(), s.blame.AwaitedRequestAt); run.Notices.First(event.Hang).Length < stall.Length/2 {
		run.Notices.Add(stall)
	}
	if !end.hung && !s.isSimulated() {
		noteNeighbours(run, s.devices, patience(s.blame.DeviceTime()))
	}
	s.emit(&recording.Chunk{Run: run})
}

// followProgress must see a batch before the analysis does. The periods that a hang has held
// back are let go by the batch in which it ends, and are part of it.
func (s *session) followProgress(batch *event.Batch, toldAt int64) {
	s.progress.add(batch)
	hasEnded := slices.ContainsFunc(batch.Coverage, func(change event.CoverageChange) bool { return change.Coverage == event.Ended })
	if !hasEnded && (toldAt == 0 || batch.Watermark < toldAt) {
		return
	}
	if stall, since := s.progress.stall(toldAt, s.blame.AwaitedRequestAt); stall.Text != "" {
		s.blame.NoteInPeriodsAfter(since, stall)
	}
}

func (s *session) isSimulated() bool {
	return slices.ContainsFunc(s.devices, func(device event.Device) bool { return device.Name == simulation.DeviceName })
}

func (s *session) emit(chunk *recording.Chunk) {
	s.devices = append(s.devices, chunk.Catalog.Devices...)
	if chunk.Run != nil {
		chunk.Run.Simulated = s.isSimulated()
	}
	for i := range chunk.Catalog.Groups {
		group := &chunk.Catalog.Groups[i]
		group.Rank = s.Member.Label(group.Rank)
	}
	// After a stop, one pass over full rings brings more than a chunk may hold.
	for piece := range chunk.Pieces {
		s.files.keep(piece)
		s.blame.Add(piece)
	}
}

// commit writes all that can be written.
func (s *session) commit(run *event.Run) (*Result, error) {
	result := &Result{Run: s.blame.Run()}
	if !run.UsedCUDA {
		s.files.spareEarlierRun()
	}
	var profileErr, periodsErr error
	result.Path, profileErr = s.files.commitProfile(pprofout.Encode(result.Run))
	recordingErr := s.files.commitRecording()
	result.Periods, periodsErr = s.periods.Finish()
	result.Renamed = s.files.notices()
	return result, errors.Join(profileErr, recordingErr, periodsErr)
}
