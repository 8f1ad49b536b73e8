package harness

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// Slow skips a test under -short, which is for the checks that take milliseconds and that no load can spoil.
func Slow(t testing.TB) {
	t.Helper()
	if testing.Short() {
		t.Skip("it is too slow for -short")
	}
}

// Retry gives a check of times a second attempt, since one stall of the machine can spoil it.
// More would let a check that often fails pass; see docs/contributing/testing.md for what to do in their place.
func Retry(t testing.TB, attempt func() error) {
	t.Helper()
	Slow(t)
	first := attempt()
	if first == nil {
		return
	}
	if second := attempt(); second != nil {
		t.Errorf("both attempts failed:\n%v\n%v", first, second)
	} else {
		t.Logf("passed at attempt 2, after:\n%v", first)
	}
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
