package e2e

import (
	"math"
	"slices"
	"strconv"
	"testing"

	"gpublame/internal/testkit/harness"
)

// BenchmarkCall gives the time that the library adds to a call on the instant
// simulation, by the program's own clock. The targets are 3 ns for a skipped
// call, 40 ns for a flagged one, and 700 ns for a deep launch.
func BenchmarkCall(b *testing.B) {
	const calls = 500_000
	const noCUPTI = "GPUBLAME_CUPTI=none"
	program := cases(b, "calls")
	deep := []string{"python3", harness.Path(b, "e2e/testdata/deep.py"), library(b, "deep")}
	for _, call := range []struct {
		name, setting  string
		flags, command []string
	}{
		{"skipped", noCUPTI, nil, []string{program, "repeat_skipped"}},
		{"flagged", noCUPTI, nil, []string{program, "repeat_flagged"}},
		{"light launch", noCUPTI, []string{"--light"}, []string{program, "repeat_launch"}},
		{"launch", noCUPTI, nil, []string{program, "repeat_launch"}},
		{"deep launch", noCUPTI, nil, deep},
		{"launch with CUPTI", "GPUBLAME_CUPTI=", nil, []string{program, "repeat_launch"}},
	} {
		b.Run(call.name, func(b *testing.B) {
			command := append(slices.Clone(call.command), strconv.Itoa(calls))
			bareMs, recordedMs := math.Inf(1), math.Inf(1)
			for b.Loop() {
				bareMs = min(bareMs, harness.Bare(b, command[0], command[1:]...).With("GPUBLAME_SIM_INSTANT=1").Timed().Printed(b, "calls"))
				run := harness.Record(b, append(call.flags, command...)...).With("GPUBLAME_SIM_INSTANT=1", call.setting).Timed()
				if p := run.Profile; lostRecords(p) || p.Sum("launches", "truncated") != 0 {
					b.Fatalf("losses = %v", p.Totals.Losses)
				}
				recordedMs = min(recordedMs, run.Printed(b, "calls"))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(bareMs*1e6/calls, "bare-ns/call")
			b.ReportMetric((recordedMs-bareMs)*1e6/calls, "added-ns/call")
		})
	}
}

// BenchmarkCollector gives the launches, with their GPU records, that gpublame
// takes from ring to profile in a second of processor time. The target is a million.
func BenchmarkCollector(b *testing.B) {
	const launches = 1_000_000
	program := cases(b, "calls")
	harness.Record(b, "true").Succeed() // builds the library
	var ownMs float64
	for b.Loop() {
		command := harness.Record(b, program, "repeat_launch", strconv.Itoa(launches)).With("GPUBLAME_SIM_INSTANT=1")
		run := command.Timed()
		if got := run.Profile.Totals.Kernels; got != launches+1 {
			b.Fatalf("got %d kernels, want %d; losses = %v", got, launches+1, run.Profile.Totals.Losses)
		}
		// A process's usage includes that of the children it waited for.
		ownMs += (command.ProcessState.UserTime()+command.ProcessState.SystemTime()).Seconds()*1e3 - run.Printed(b, "process_cpu")
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(b.N)*launches/ownMs*1e3, "launches/cpu-s")
}

func BenchmarkStartUp(b *testing.B) {
	program := cases(b, "stacks", "-ldl")
	for b.Loop() {
		b.StopTimer()
		command := harness.Record(b, program, "short_lived")
		b.StartTimer()
		command.Succeed()
	}
}
