// Package trace runs a program under the tracing library, and writes a line for each of
// its CUDA calls. It drops none: a program that gets ahead of it is held up. Whatever can
// be checked is checked before the program starts.
package trace

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"gpublame/attribution/event"
	"gpublame/internal/capture/peers"
	"gpublame/internal/capture/shared"
	"gpublame/internal/capture/target"
	"gpublame/internal/platform/outfile"
	"gpublame/internal/present/screen"
	"gpublame/internal/trace/against"
	"gpublame/wrappers"
)

// Options say what to trace, and where to. A path that is empty is not used.
type Options struct {
	Command []string
	Tables  []wrappers.Table

	Output     string // else stderr
	JSON       bool
	Filter     Filter
	FailedOnly bool
	Summary    bool // in place of the lines

	Driver       string
	Capability   Capability
	ModuleFolder string
	Against      string
	// FailOnDifference turns the program's success into status 1 unless the runs agree.
	FailOnDifference bool
}

// Capability is a compute capability. The zero value is the device's own.
type Capability struct{ Major, Minor int }

// session is a trace that is ready to start.
type session struct {
	Options
	reader
	program    target.Program
	file       *outfile.File
	output     io.Writer
	comparison *against.Comparison
	driver     *driver
	library    string
}

// Run traces a program. If the program ran, the outcome is its own even with an error,
// which then says what could not be written.
func Run(options Options) (target.Outcome, error) {
	s := &session{Options: options, output: newSharedStderr()}
	defer s.close()
	if err := s.prepare(); err != nil {
		return target.Outcome{}, err
	}
	s.began = shared.Now()
	s.program.HandOver = true
	process, err := s.program.Start(s.preloads(), s.settings(), nil)
	if err != nil {
		return target.Outcome{}, err
	}
	// A closed output loses the trace, and must not end the program or change its status.
	signal.Ignore(syscall.SIGPIPE)
	// A log that would replace another waits for its first line.
	if s.file != nil && len(s.file.Displaced()) == 0 {
		_ = s.file.Reveal() // a failure comes back with the first write
	}
	s.openLog()

	var outcome target.Outcome
	var unseen target.Unseen
	var group errgroup.Group
	ended := make(chan struct{})
	group.Go(func() (err error) {
		defer close(ended)
		outcome, err = process.Wait()
		// An output that is stuck must not make gpublame deaf for good.
		time.AfterFunc(time.Second, func() { signal.Reset(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT) })
		return err
	})
	group.Go(func() error {
		unseen = target.FindUnseen(s.library, ended)
		return nil
	})
	s.readUntil(ended)
	err = errors.Join(group.Wait(), s.finishOutputs())
	s.conclude(outcome, unseen)
	if s.comparison != nil && !s.compare() && s.FailOnDifference && outcome.Succeeded() {
		outcome = target.Exited(1)
	}
	return outcome, err
}

func (s *session) prepare() (err error) {
	if s.program, err = target.Find(s.Command); err != nil {
		return err
	}
	if err := s.Filter.check(wrappers.Numbered(s.Tables)); err != nil {
		return err
	}
	if s.Driver != "" {
		if s.driver, err = chooseDriver(s.Driver, &s.Tables[0]); err != nil {
			return err
		}
	}
	if s.Against != "" {
		if s.comparison, err = against.Read(s.Against, s.Filter.keeps); err != nil {
			return err
		}
	}
	if err := s.createOutputs(); err != nil {
		return err
	}
	built := wrappers.Covering(s.Tables)
	if s.library, err = wrappers.BuildTraceLibrary(built); err != nil {
		return err
	}
	s.functions, s.failedOnly, s.kernels = newFunctions(built, syntax{s.JSON}, s.Filter), s.FailedOnly, map[string][]byte{}
	if s.peers, err = peers.Listen(); err == nil {
		// A process that waits for room learns from this that its reader lives.
		s.peers.AnnounceCUDA(true)
	}
	return err
}

func (s *session) createOutputs() (err error) {
	if s.Output != "" {
		for _, input := range [][2]string{{s.program.Path, "the program to be traced"}, {s.Against, "the log to compare with"}, {s.Driver, "the driver"}} {
			if input[0] != "" && outfile.SamePath(s.Output, input[0]) {
				return fmt.Errorf("cannot write to %s: it is %s", s.Output, input[1])
			}
		}
		if s.Against != "" && outfile.Displaces(s.Output, s.Against) {
			return fmt.Errorf("cannot write to %s: the present file would replace %s, the log to compare with", s.Output, s.Against)
		}
		if s.file, err = outfile.Create(s.Output, outfile.TraceLog); err != nil {
			return err
		}
		s.output = revealing{s.file}
	}
	if s.ModuleFolder != "" {
		s.modules, err = openModuleFolder(s.ModuleFolder)
	}
	return err
}

func (s *session) close() {
	if s.file != nil {
		s.file.Discard()
	}
	if s.peers != nil {
		s.peers.Close()
	}
}

// preloads puts the chosen driver last, so that the user's own interposers still come before it.
func (s *session) preloads() string {
	if s.driver == nil {
		return s.library
	}
	return strings.Join(slices.DeleteFunc([]string{s.library, os.Getenv("LD_PRELOAD"), s.driver.preload}, func(path string) bool { return path == "" }), ":")
}

func (s *session) settings() []string {
	roles := make([]byte, len(s.functions)-1)
	for i := range roles {
		// Any of a chosen driver's functions may be missing.
		f := &s.functions[i+1]
		chosen := slices.ContainsFunc(s.Tables, func(table wrappers.Table) bool { return table.Name == f.forms.table.Name })
		if chosen && f.isNeeded() || s.driver != nil && f.forms.table.Kind == wrappers.Driver {
			roles[i] = shared.RoleNote
		} else {
			roles[i] = shared.RoleSkip
		}
	}
	flag := func(on bool) string { return map[bool]string{true: "1"}[on] }
	settings := append(s.peers.Env(roles),
		"GPUBLAME_CONTROL="+strconv.Itoa(shared.ControlRecord), "GPUBLAME_DRIVER=",
		"GPUBLAME_DUMP_MODULES="+flag(s.modules != nil),
		"GPUBLAME_DIGESTS="+flag(s.comparison != nil || !s.Summary && !s.FailedOnly),
		"GPUBLAME_MAJOR="+strconv.Itoa(s.Capability.Major), "GPUBLAME_MINOR="+strconv.Itoa(s.Capability.Minor))
	if s.driver != nil {
		settings = append(settings, s.driver.settings()...)
	}
	if slices.ContainsFunc(s.Tables, func(table wrappers.Table) bool { return table.Kind == wrappers.Injected }) {
		settings = append(settings, s.peers.InjectNVTX(s.library)...)
	}
	return settings
}

func (s *session) openLog() {
	var outputs []io.Writer
	if !s.Summary && (s.file != nil || s.comparison == nil) {
		outputs = append(outputs, s.output)
	}
	if s.comparison != nil {
		outputs = append(outputs, s.comparison)
	}
	if len(outputs) > 0 {
		s.log = newLog(outputs)
	}
}

func (s *session) finishOutputs() (err error) {
	if s.log != nil {
		err = s.log.close()
	}
	if s.file != nil {
		if s.madeNoCall() && len(s.file.Displaced()) > 0 {
			s.file.Divert(outfile.NoCUDA)
		}
		err = cmp.Or(err, unlessUnread(s.file.Reveal()))
	}
	if s.Summary {
		_, summaryErr := s.output.Write(summarize(s.functions, syntax{s.JSON}))
		err = errors.Join(err, unlessUnread(summaryErr))
	}
	if s.modules != nil {
		err = errors.Join(err, s.modules.err)
	}
	return err
}

// madeNoCall is false under a filter, which hides the calls that it leaves out.
func (s *session) madeNoCall() bool { return !s.sawProcess && len(s.Filter) == 0 }

// conclude writes to stderr what the lines cannot say.
func (s *session) conclude(outcome target.Outcome, unseen target.Unseen) {
	name := filepath.Base(s.Command[0])
	notices := slices.Concat(s.notices(), outcome.Notices(name, "traced").Texts(), s.program.ConfinementNotices(unseen, s.library, s.sawProcess))
	if len(unseen.Strays) > 0 {
		notices = append(notices, "Not traced, for want of LD_PRELOAD or of gpublame's network namespace: "+target.ListOf(unseen.Strays)+".")
	}
	switch shown := slices.ContainsFunc(s.functions, func(f function) bool { return f.tally.Calls > 0 }); {
	case shown || len(notices) > 0:
	case s.madeNoCall():
		notices = append(notices, name+" made no CUDA call.")
	case !s.FailedOnly:
		notices = append(notices, "No call matched the filter. If the runtime is linked statically, as nvcc does by default, only the driver's calls are seen.")
	}
	if s.modules != nil {
		notices = append(notices, fmt.Sprintf("Saved %s in %s.", screen.Count(int64(len(s.modules.saved)), "module"), s.ModuleFolder))
	}
	if s.file != nil && s.file.Notice() != "" {
		notices = append(notices, s.file.Notice())
	}
	var text strings.Builder
	for _, notice := range notices {
		fmt.Fprintln(&text, "gpublame:", event.Printable(notice))
	}
	_, _ = io.WriteString(newSharedStderr(), text.String())
}

// compare writes to stderr how the runs compare, and reports whether they agree.
func (s *session) compare() bool {
	report, agree := s.comparison.Report(screen.Of(os.Stderr).Width)
	_, _ = fmt.Fprintln(newSharedStderr(), "gpublame:", strings.Join(report, "\n"))
	return agree
}
