// Package record runs a program under the preloaded library, and writes its
// profile. Whatever can be checked is checked before the program starts.
package record

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/google/pprof/profile"
	"golang.org/x/sync/errgroup"

	"gpublame/attribution"
	"gpublame/internal/analysis"
	"gpublame/internal/cbuild"
	"gpublame/internal/collect"
	"gpublame/internal/recording"
	"gpublame/internal/target"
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
	List      *skiplist.List
	Window    collect.Window
	Light     bool
	Simulated bool
}

// Result is a finished run.
type Result struct {
	Profile *profile.Profile
	Path    string // where the profile is, if it was saved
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
	if err := collect.CheckCUPTISetting(); err != nil {
		return nil, err
	}
	tables := options.List.Tables()
	library, err := wrappers.BuildLibrary(tables)
	if err != nil {
		return nil, err
	}
	var kept []os.Signal
	toggle := make(chan os.Signal, 4)
	if options.Window.IsLimited() {
		kept, options.Window.Toggle = []os.Signal{syscall.SIGUSR2}, toggle
		signal.Notify(toggle, kept...)
	}
	collector, err := collect.Listen(collect.Config{Tables: tables, List: options.List, Library: library, Window: options.Window, Light: options.Light})
	if err != nil {
		return nil, err
	}
	defer collector.Close()

	run := pprofout.Run{
		Program: filepath.Base(options.Command[0]), Light: options.Light, Simulated: options.Simulated,
		StartUnixNs: time.Now().UnixNano(), Start: collect.Now(),
	}
	program.HandOver = true
	process, err := program.Start(library, append(collector.Env(), options.Env...), kept)
	if err != nil {
		return nil, err
	}
	for _, number := range kept {
		signal.Notify(toggle, number) // again, if it was inherited as ignored
	}
	files.begin()

	blame := analysis.New(attribution.CriticalPath)
	emit := func(chunk *recording.Chunk) {
		files.keep(chunk)
		blame.Add(chunk)
	}
	emit(&recording.Chunk{Run: new(run)})

	var outcome target.Outcome
	var end int64
	var hung bool
	var strays []string
	var obstacles []target.Obstacle
	var waiting, watching errgroup.Group
	exited, stop := make(chan struct{}), make(chan struct{})
	waiting.Go(func() (err error) {
		defer close(exited)
		outcome, err = process.Wait()
		return err
	})
	watching.Go(func() error {
		defer close(stop)
		hung, end = awaitHang(process.EndRequests(), collector.OldestCall, exited), collect.Now()
		return nil
	})
	watching.Go(func() error {
		strays, obstacles = target.Strays(library, stop)
		return nil
	})
	collector.Run(stop, emit, &run)
	_ = watching.Wait()
	run.End = end
	if hung {
		run.Notices = append(run.Notices, run.Program+" was told to end, but stayed in a CUDA call, so the recording ends there.")
	} else {
		run.Notices = append(run.Notices, endNotices(outcome, run)...)
	}
	run.Notices = append(run.Notices, confinementNotices(program, obstacles, library, run.UsedCUDA)...)
	if len(strays) > 0 {
		run.Losses = append(run.Losses, pprofout.Loss{Count: int64(len(strays)), What: "programs loaded the CUDA driver, but could not be recorded: " + listOf(strays) +
			". That happens without LD_PRELOAD, as under env -i, or in another network namespace. Put gpublame record inside that command."})
	}
	emit(&recording.Chunk{Run: &run})

	result := &Result{Profile: blame.Profile()}
	result.Path, err = files.commitProfile(result.Profile)
	err = errors.Join(err, files.commitRecording())
	if hung && result.Path != "" {
		fmt.Fprintf(os.Stderr, "gpublame: %s is stuck in a CUDA call. The profile is in %s, and it is safe to kill the job.\n", run.Program, result.Path)
	}
	err = errors.Join(err, waiting.Wait())
	result.Outcome = outcome
	return result, err
}

func endNotices(outcome target.Outcome, run pprofout.Run) []string {
	var notices []string
	if name := outcome.Signal(); name != "" {
		notices = append(notices, fmt.Sprintf("%s was killed by %s.", run.Program, name))
	}
	if survivors := target.Survivors(); len(survivors) > 0 {
		notices = append(notices, "Still running, and no longer recorded: "+listOf(survivors)+".")
	}
	return notices
}

// confinementNotices names each program that could not be preloaded, once.
func confinementNotices(program target.Program, seen []target.Obstacle, library string, usedCUDA bool) []string {
	if own, found := program.Obstacle(); found {
		// While it ran it had the name of its file, not of a link, or only the start of that.
		file, _ := filepath.EvalSymlinks(program.Path)
		seen = append([]target.Obstacle{own}, slices.DeleteFunc(seen, func(o target.Obstacle) bool {
			return strings.HasPrefix(own.Name, o.Name) || o.Name == filepath.Base(file)
		})...)
	}
	var barred, notices []string
	for i, obstacle := range seen {
		isNew := !slices.ContainsFunc(seen[:i], func(earlier target.Obstacle) bool { return earlier.Name == obstacle.Name })
		if isNew && (!usedCUDA || obstacle.MayHideCUDA()) {
			barred = append(barred, obstacle.Name+" "+string(obstacle.Cause))
		}
	}
	if len(barred) > 0 {
		notices = append(notices, listOf(barred)+", so gpublame's library could not be loaded into it, and its CUDA calls cannot be seen.")
	}
	if notice := cbuild.Notice(library); notice != "" {
		notices = append(notices, notice)
	}
	return notices
}

func listOf(names []string) string {
	const most = 8
	if len(names) > most {
		names = append(names[:most], fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(names, ", ")
}
