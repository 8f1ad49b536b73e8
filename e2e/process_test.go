package e2e

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"gpublame/internal/testkit/harness"
)

// These start, signal and watch processes, for the tests of any file.

// startUntil starts a command, and returns once it has printed a line.
func startUntil(t *testing.T, command *harness.Command, want string) {
	t.Helper()
	if got, err := command.StartReading().ReadString('\n'); got != want+"\n" {
		t.Fatalf("the program printed %q, %v; want %q", got, err, want)
	}
}

// startAndFindPID starts a command whose first line ends in pid=NUMBER. What it prints
// later can be read from rest, until Wait.
func startAndFindPID(t *testing.T, command *harness.Command) (pid int, rest *bufio.Reader) {
	t.Helper()
	lines := command.StartReading()
	line, _ := lines.ReadString('\n')
	_, number, _ := strings.Cut(strings.TrimSpace(line), "pid=")
	pid, err := strconv.Atoi(number)
	if err != nil {
		t.Fatalf("the program printed %q, and no pid: %v", line, command.Wait())
	}
	return pid, lines
}

// startWithInput is startAndFindPID for a program that runs until its input is closed.
func startWithInput(t *testing.T, command *harness.Command) (pid int, input io.WriteCloser, output *bufio.Reader) {
	input, err := command.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	pid, output = startAndFindPID(t, command)
	return pid, input, output
}

func pipe(t *testing.T) (reader, writer *os.File) {
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = reader.Close(), writer.Close() })
	return reader, writer
}

func send(t *testing.T, pid int, signal syscall.Signal) {
	t.Helper()
	if err := syscall.Kill(pid, signal); err != nil {
		t.Fatalf("cannot send %v to %d: %v", signal, pid, err)
	}
}

// eventually fails the test unless something comes true within half a minute.
func eventually(t *testing.T, what string, isTrue func() bool) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); !isTrue(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

// procStatus returns a line of /proc/PID/status, or nothing if the process has gone.
func procStatus(pid int, name string) string {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, value, _ := strings.Cut(string(status), "\n"+name+":")
	value, _, _ = strings.Cut(value, "\n")
	return strings.TrimSpace(value)
}

// statusMB reads a size from /proc/PID/status; it is 0 once the process has ended.
func statusMB(pid int, name string) float64 {
	kilobytes, _ := strconv.ParseFloat(strings.TrimSuffix(procStatus(pid, name), " kB"), 64)
	return kilobytes / 1024
}

func isStopped(pid int) bool { return strings.HasPrefix(procStatus(pid, "State"), "T") }

func awaitFile(t *testing.T, path string) {
	t.Helper()
	eventually(t, path+" was there", func() bool {
		_, err := os.Stat(path)
		return err == nil
	})
}
