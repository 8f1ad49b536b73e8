package main

import (
	"regexp"
	"slices"
	"strconv"
	"testing"

	"gpublame/internal/harness"
)

// secondsOf reads the time that a workload gives for its measured part.
func secondsOf(t testing.TB, run harness.Result) float64 {
	t.Helper()
	match := regexp.MustCompile(`seconds=([\d.]+)`).FindStringSubmatch(run.Stdout)
	if match == nil {
		t.Fatal("no time was printed: ", run)
	}
	seconds, _ := strconv.ParseFloat(match[1], 64)
	return seconds
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// BenchmarkOverheadOnHardware runs each workload alone and recorded, in turn, and
// reports the time that recording adds. It fails if a record is lost.
func BenchmarkOverheadOnHardware(b *testing.B) {
	needGPU(b)
	native, script := nvcc(b, "testdata/gpu/overhead.cu", "-O2"), harness.Path(b, "testdata/gpu/overhead.py")
	for _, command := range [][]string{
		{native, "storm"}, {native, "pingpong"}, {native, "graph"}, {native, "threads"}, {native, "coarse"},
		{"python3", script, "decode"}, {"python3", script, "train"},
	} {
		name := command[len(command)-1]
		b.Run(name, func(b *testing.B) {
			var bare, added []float64
			var kernels int64
			for b.Loop() {
				alone := secondsOf(b, runOnGPU(b, command).Succeed())
				run := recordOnGPU(b, command...).Succeed()
				bare, added = append(bare, alone), append(added, 100*(secondsOf(b, run)/alone-1))
				p := run.Profile
				if kernels = p.Totals.Kernels; kernels == 0 || p.Sum("launches", "unknown")+p.Sum("launches", "truncated") != 0 || lostRecords(p) {
					b.Errorf("the profile is incomplete: %v", run)
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(bare), "bare-s")
			b.ReportMetric(median(added), "added-%")
			b.ReportMetric(slices.Min(added), "least-%")
			b.ReportMetric(slices.Max(added), "most-%")
			b.ReportMetric(float64(kernels), "kernels")
		})
	}
}
