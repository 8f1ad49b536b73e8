package wrappers_test

import (
	"testing"

	"gpublame/internal/testkit/harness"
)

// The counters of arm64 processors run at 25 MHz to 1 GHz. qemu's moves once a microsecond.
func TestTheStopwatchKeepsTimeOnSlowAndFastCounters(t *testing.T) {
	read := func(path string) []byte { return harness.ReadFile(t, harness.Path(t, path)) }
	program := harness.CompileFiles(t, "stopwatch", map[string][]byte{
		"stopwatch.c": read("testdata/programs/cases/stopwatch.c"), "library.h": nil,
		"clock.h": read("wrappers/c/shared/clock.h"), "clock.inc": read("wrappers/c/shared/clock.c"),
	})
	for _, counter := range []struct {
		hertz, grainNs string
		mostReadings   float64 // of the clock, for each call
	}{{"25000000", "1", 0.05}, {"31250000", "1", 0.05}, {"1000000000", "1", 0.05}, {"3000000000", "1", 0.05}, {"62500000", "1000", 1}} {
		run := harness.Bare(t, program, counter.hertz, counter.grainNs).Succeed()
		if run.Printed(t, "early") > 200 || run.Printed(t, "late") > 0 || run.Printed(t, "share") > counter.mostReadings {
			t.Errorf("%+v: %s; want errors of at most 200 ns, all early", counter, run.Stdout)
		}
	}
}
