package wrappers_test

import (
	"testing"

	"gpublame/internal/harness"
)

// The counters of arm64 processors run at 25 MHz to 1 GHz.
func TestTheStopwatchKeepsTimeOnSlowAndFastCounters(t *testing.T) {
	read := func(path string) []byte { return harness.ReadFile(t, harness.Path(t, path)) }
	program := harness.CompileFiles(t, "stopwatch", map[string][]byte{
		"stopwatch.c": read("testdata/programs/cases/stopwatch.c"), "library.h": nil,
		"clock.h": read("wrappers/preload/clock.h"), "clock.inc": read("wrappers/preload/clock.c"),
	})
	for _, hertz := range []string{"25000000", "31250000", "1000000000", "3000000000"} {
		run := harness.Bare(t, program, hertz).Succeed()
		if run.Printed(t, "early") > 200 || run.Printed(t, "late") > 0 || run.Printed(t, "share") > 0.05 {
			t.Errorf("at %s Hz: %s; want errors of at most 200 ns, all early, and few readings of the clock", hertz, run.Stdout)
		}
	}
}
