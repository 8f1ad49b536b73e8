package harness

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
	"time"
)

// ProfileName is where record writes unless it is told otherwise.
const ProfileName = "gpublame.pb.gz"

const timeout = 2 * time.Minute

var crashReport = regexp.MustCompile(`WARNING: DATA RACE|\ngoroutine |ERROR: AddressSanitizer|\d: runtime error: `)

// Whichever test is first to need a library gets this line.
var compiling = regexp.MustCompile(`gpublame: compiling the .*\n`)

// Command is a program that will run on the simulation, in a temporary folder and
// a process group of its own, which is killed if it runs for two minutes or
// outlasts the test.
type Command struct {
	*exec.Cmd
	t              testing.TB
	ctx            context.Context
	timer          *time.Timer
	stdout, stderr bytes.Buffer
	emulated       bool
}

// Bare prepares a program to run without gpublame.
func Bare(t testing.TB, program string, arguments ...string) *Command {
	t.Helper()
	ctx, cancel := context.WithCancelCause(context.Background())
	t.Cleanup(func() { cancel(nil) })
	c := &Command{Cmd: exec.CommandContext(ctx, program, arguments...), t: t, ctx: ctx}
	c.timer = time.AfterFunc(timeout, func() { cancel(context.DeadlineExceeded) })
	c.Dir, c.Stdout, c.Stderr = t.TempDir(), &c.stdout, &c.stderr
	// By default the race detector sleeps for a second at exit.
	c.Env = append(append(os.Environ(), "GORACE=atexit_sleep_ms=0"), Simulation(t).Env()...)
	c.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	c.Cancel = func() error { return syscall.Kill(-c.Process.Pid, syscall.SIGKILL) }
	return c
}

// Gpublame prepares a gpublame command.
func Gpublame(t testing.TB, arguments ...string) *Command {
	t.Helper()
	return Bare(t, Binary(t), arguments...)
}

// Record prepares `gpublame record`; the arguments are its flags, then the program.
func Record(t testing.TB, arguments ...string) *Command {
	t.Helper()
	return Gpublame(t, append([]string{"record"}, arguments...)...)
}

// With adds NAME=VALUE settings to the environment.
func (c *Command) With(settings ...string) *Command {
	c.Env = append(c.Env, settings...)
	return c
}

// Within gives the command this long from now, in place of two minutes.
func (c *Command) Within(limit time.Duration) *Command {
	c.timer.Reset(limit)
	return c
}

// In chooses the folder to run in.
func (c *Command) In(folder string) *Command {
	c.Dir = folder
	return c
}

// WithoutSimulation leaves the program to the machine's own libraries.
func (c *Command) WithoutSimulation() *Command {
	return c.With("LD_LIBRARY_PATH=" + os.Getenv("LD_LIBRARY_PATH"))
}

// Result is what a command did.
type Result struct {
	Status         int            // -1 if a signal killed it
	Signal         syscall.Signal // 0 if it exited
	Stdout, Stderr string
	Dir            string
	Profile        *Profile // Dir's gpublame.pb.gz, or nil if there is none
}

func (r Result) String() string {
	return fmt.Sprintf("exit status %d, signal %d\nstdout:\n%s\nstderr:\n%s", r.Status, r.Signal, r.Stdout, r.Stderr)
}

// Start starts the command; Wait must follow.
func (c *Command) Start() *Command {
	c.t.Helper()
	c.emulate()
	if err := c.Cmd.Start(); err != nil {
		c.t.Fatal(err)
	}
	return c
}

// StartReading is Start for a test that reads stdout as it comes, until Wait.
func (c *Command) StartReading() *bufio.Reader {
	c.t.Helper()
	c.Stdout = nil
	stdout, err := c.StdoutPipe()
	if err != nil {
		c.t.Fatal(err)
	}
	c.Start()
	return bufio.NewReader(stdout)
}

// Wait returns when the command has ended, with any status. A timeout, a panic,
// a data race, a sanitizer's report or an invalid profile fails the test.
func (c *Command) Wait() Result {
	c.t.Helper()
	err := c.Cmd.Wait()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited || c.ctx.Err() != nil {
		c.t.Fatalf("%s: %v\nstdout:\n%s\nstderr:\n%s", c.Cmd, errors.Join(context.Cause(c.ctx), err), &c.stdout, &c.stderr)
	}
	result := Result{Status: c.ProcessState.ExitCode(), Stdout: c.stdout.String(), Stderr: compiling.ReplaceAllString(c.stderr.String(), ""), Dir: c.Dir}
	if status := c.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		result.Signal = status.Signal()
	}
	if crashReport.MatchString(result.Stderr) {
		c.t.Fatalf("%s: %v", c.Cmd, result)
	}
	if info, err := os.Stat(filepath.Join(c.Dir, ProfileName)); err == nil && info.Mode().IsRegular() {
		result.Profile = ReadProfile(c.t, filepath.Join(c.Dir, ProfileName))
	}
	if c.emulated {
		hideEmulator(&result)
	}
	return result
}

// Run is Start and Wait.
func (c *Command) Run() Result {
	c.t.Helper()
	return c.Start().Wait()
}

// Succeed is Run for a command that must exit with status 0.
func (c *Command) Succeed() Result {
	c.t.Helper()
	return c.succeeded(c.Run())
}

func (c *Command) succeeded(result Result) Result {
	c.t.Helper()
	if result.Status != 0 {
		c.t.Fatalf("%s: %v", c.Cmd, result)
	}
	return result
}
