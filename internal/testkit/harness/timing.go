package harness

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// Retry fails the test only if every attempt does. It is for checks of times,
// which a busy machine can spoil.
func Retry(t testing.TB, attempts int, attempt func() error) {
	t.Helper()
	var failures []error
	for i := range attempts {
		err := attempt()
		if err == nil {
			if i > 0 {
				t.Logf("passed at attempt %d, after:\n%v", i+1, errors.Join(failures...))
			}
			return
		}
		failures = append(failures, fmt.Errorf("attempt %d: %w", i+1, err))
	}
	t.Errorf("all attempts failed:\n%v", errors.Join(failures...))
}

// Timed is Succeed for a run whose times will be checked. Where the user may, as
// root may, it gets the processors ahead of the machine's other work.
func (c *Command) Timed() Result {
	c.t.Helper()
	return c.succeeded(c.TimedToAnyEnd())
}

// TimedToAnyEnd is Timed for a command that may end with any status.
func (c *Command) TimedToAnyEnd() Result {
	c.t.Helper()
	const niceness = -10
	c.Start()
	_ = syscall.Setpriority(syscall.PRIO_PGRP, c.Process.Pid, niceness)
	// Some kernels share processors among sessions first.
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/autogroup", c.Process.Pid), []byte("-20"), 0)
	return c.Wait()
}

// Printed returns the last number that the program printed as NAME=NUMBER.
func (r Result) Printed(t testing.TB, name string) float64 {
	t.Helper()
	var text string
	for field := range strings.FieldsSeq(r.Stdout) {
		if value, ok := strings.CutPrefix(field, name+"="); ok {
			text = value
		}
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil {
		t.Fatalf("the program printed no number for %s: %v", name, r)
	}
	return number
}
