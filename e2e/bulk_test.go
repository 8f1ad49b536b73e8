package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"gpublame/internal/capture/shared"
	"gpublame/internal/testkit/harness"
)

func cpuSeconds(state *os.ProcessState) float64 {
	return (state.UserTime() + state.SystemTime()).Seconds()
}

// BenchmarkLargeDWARF records a program with 1.1 GB of DWARF in 900 units, whose
// stacks pass through one of them, some, or all. The target for memory is 300 MB.
func BenchmarkLargeDWARF(b *testing.B) {
	const units = 900
	folder, simulation := b.TempDir(), harness.Simulation(b)
	source := func(name string) string { return harness.Path(b, "e2e/testdata", name) }
	for _, command := range [][]string{
		{"c++", "-std=c++17", "-O2", "-g", "-c", source("bulk_unit.cc")},
		{"cc", "-O2", "-g", "-I" + simulation.Include, "-c", source("bulk.c")},
		slices.Concat([]string{"c++", "-o", "bulk", "bulk.o"}, slices.Repeat([]string{"bulk_unit.o"}, units), simulation.LinkDriver()),
	} {
		harness.Bare(b, command[0], command[1:]...).In(folder).Succeed()
	}
	// Saving the profile would wait for the program to reach the disk.
	syscall.Sync()
	for _, used := range []int{1, 30, units} {
		b.Run(fmt.Sprintf("%d units", used), func(b *testing.B) {
			var cpu, afterExit, megabytes float64
			for b.Loop() {
				command := harness.Record(b, filepath.Join(folder, "bulk"), strconv.Itoa(units/used))
				run := command.Timed()
				afterExit += float64(shared.Now())/1e9 - run.Printed(b, "ended_ms")/1e3
				cpu, megabytes = cpu+cpuSeconds(command.ProcessState), float64(command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss>>10)
				// Only DWARF knows of the inlined function.
				if got := run.Profile.Sum("launches", "stage for_each"); got != int64(24*used) {
					b.Fatalf("%d launches have their inlined frames, want %d", got, 24*used)
				}
			}
			b.ReportMetric(cpu/float64(b.N), "cpu-s")
			b.ReportMetric(afterExit/float64(b.N), "s-after-exit")
			b.ReportMetric(megabytes, "MB")
		})
	}
}

// BenchmarkFirstBuild records with an empty cache. The target is 5 s.
func BenchmarkFirstBuild(b *testing.B) {
	var cpu float64
	for b.Loop() {
		command := harness.Record(b, "true").With("GPUBLAME_CACHE=" + filepath.Join(b.TempDir(), "cache"))
		command.Timed()
		cpu += cpuSeconds(command.ProcessState)
	}
	b.ReportMetric(cpu/float64(b.N), "cpu-s")
}
