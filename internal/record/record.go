// Package record runs a program under the preloaded library, and writes its
// profile. Whatever can be checked is checked before the program starts.
package record

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/google/pprof/profile"
	"golang.org/x/sync/errgroup"

	"gpublame/attribution"
	"gpublame/internal/analysis"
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
	tables := wrappers.Tables()
	library, err := wrappers.BuildLibrary(tables)
	if err != nil {
		return nil, err
	}
	var kept []os.Signal
	if options.Window.IsLimited() {
		toggle := make(chan os.Signal, 4)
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
	process, err := program.Start(library, append(collector.Env(), options.Env...), kept)
	if err != nil {
		return nil, err
	}

	blame := analysis.New(attribution.CriticalPath)
	emit := func(chunk *recording.Chunk) {
		files.keep(chunk)
		blame.Add(chunk)
	}
	emit(&recording.Chunk{Run: new(run)})

	var result Result
	var end int64
	var group errgroup.Group
	ended := make(chan struct{})
	group.Go(func() (err error) {
		defer close(ended)
		result.Outcome, err = process.Wait()
		end = collect.Now()
		return err
	})
	collector.Run(ended, emit, &run)
	if err := group.Wait(); err != nil {
		return nil, err
	}
	run.End = end
	run.Notices = append(run.Notices, closingNotices(program, result.Outcome, run)...)
	emit(&recording.Chunk{Run: &run})

	result.Profile = blame.Profile()
	return &result, errors.Join(files.commitProfile(result.Profile), files.commitRecording())
}

func closingNotices(program target.Program, outcome target.Outcome, run pprofout.Run) []string {
	var notices []string
	if name := outcome.Signal(); name != "" {
		notices = append(notices, fmt.Sprintf("%s was killed by %s.", run.Program, name))
	}
	if obstacle := program.Obstacle(); obstacle != "" && !run.UsedCUDA {
		notices = append(notices, fmt.Sprintf("%s %s, so gpublame's library could not be loaded into it, and its CUDA calls cannot be seen.", run.Program, obstacle))
	}
	if survivors := target.Survivors(); len(survivors) > 0 {
		const most = 8
		if len(survivors) > most {
			survivors = append(survivors[:most], fmt.Sprintf("and %d more", len(survivors)-most))
		}
		notices = append(notices, "Still running, and no longer recorded: "+strings.Join(survivors, ", ")+".")
	}
	return notices
}
