// Package target runs the recorded program as a shell would: it gets the same
// descriptors and signals, and its end becomes gpublame's own.
package target

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Exit statuses for gpublame's own failures, as env uses them.
const (
	StatusFailed    = 125
	StatusCannotRun = 126
	StatusNotFound  = 127
)

// StartError says why a program could not be started.
type StartError struct {
	Status int
	Cause  error
}

func (e *StartError) Error() string { return e.Cause.Error() }
func (e *StartError) Unwrap() error { return e.Cause }

// Program is a command line whose executable has been found.
type Program struct {
	Path      string
	Arguments []string // from its name on
	// HandOver leaves stdin, stdout and other inherited descriptors to the program
	// alone, once it has started.
	HandOver bool
}

// Find looks the program up as a shell would.
func Find(arguments []string) (Program, error) {
	name := arguments[0]
	path, err := exec.LookPath(name)
	switch {
	case err == nil || errors.Is(err, exec.ErrDot):
		return Program{Path: path, Arguments: arguments}, nil
	case errors.Is(err, exec.ErrNotFound):
		hint := ""
		if info, err := os.Stat(name); err == nil && !info.IsDir() {
			hint = fmt.Sprintf("; for the file in this folder, write ./%s", name)
		}
		return Program{}, &StartError{StatusNotFound, fmt.Errorf("cannot run %q: no such command in PATH%s", name, hint)}
	}
	return Program{}, startError(name, err)
}

func startError(name string, err error) error {
	status := StatusCannotRun
	if errors.Is(err, fs.ErrNotExist) {
		status = StatusNotFound
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	}
	return &StartError{status, fmt.Errorf("cannot run %q: %w", name, err)}
}

// Process is a running program.
type Process struct {
	pid     int
	signals *relay
}

// Start runs the program with a library preloaded ahead of any others, and with
// settings added to its environment. Signals other than those kept are passed on;
// ask for those afterwards, since an inherited one is ignored until then.
func (p Program) Start(library string, settings []string, kept []os.Signal) (*Process, error) {
	preload := strings.TrimSuffix("LD_PRELOAD="+library+":"+os.Getenv("LD_PRELOAD"), ":")
	// An AddressSanitizer program refuses to start unless its runtime is first.
	sanitizer := strings.TrimSuffix("ASAN_OPTIONS=verify_asan_link_order=0:"+os.Getenv("ASAN_OPTIONS"), ":")
	environment := (&exec.Cmd{Env: slices.Concat(os.Environ(), settings, inherited.settings(), []string{preload, sanitizer})}).Environ()

	// Orphans stay our descendants, so that they can still be sampled and named.
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	signals := newRelay(kept)
	signals.catch(^inherited.ignored)
	signals.callWitness()
	pid, err := inherited.forkExec(p.Path, p.Arguments, environment)
	if errors.Is(err, syscall.ENOEXEC) && isText(p.Path) {
		pid, err = inherited.forkExec("/bin/sh", append([]string{"sh", p.Path}, p.Arguments[1:]...), environment)
	}
	if err != nil {
		signal.Stop(signals.caught)
		signals.witness.stop()
		if errors.Is(err, fs.ErrNotExist) {
			return nil, &StartError{StatusNotFound, fmt.Errorf("cannot run %q: its interpreter was not found", p.Arguments[0])}
		}
		return nil, startError(p.Arguments[0], err)
	}
	// The program may come to handle those too.
	signals.catch(inherited.ignored)
	// Go cannot catch it, and gpublame must outlive one that is meant for the program.
	swapAction(firstRealTime, &action{handler: ignoreHandler})
	if p.HandOver {
		releaseDescriptors()
	}
	go signals.relayTo(pid)
	return &Process{pid: pid, signals: signals}, nil
}

// Pid is the program's.
func (p *Process) Pid() int { return p.pid }

// isText tells a script with no #! line, which a shell would run, from a binary.
func isText(path string) bool {
	start := startOf(path)
	return start != nil && !slices.Contains(start, 0)
}

// Wait returns when the program has ended.
func (p *Process) Wait() (Outcome, error) {
	defer p.signals.stopRelaying()
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WUNTRACED|unix.WCONTINUED, nil)
		if err != nil && !errors.Is(err, unix.EINTR) {
			return Outcome{}, fmt.Errorf("cannot wait for the program: %w", err)
		}
		if pid != p.pid {
			continue
		}
		if status.Exited() || status.Signaled() {
			return Outcome{status}, nil
		}
		p.signals.changes <- status
	}
}

// EndRequests tells of each signal that may ask the program to end, if it is sent through gpublame, or with it.
func (p *Process) EndRequests() <-chan syscall.Signal { return p.signals.requests }
