package analysis_test

import (
	"fmt"
	"io"
	"runtime"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"gpublame/attribution"
	"gpublame/internal/run/analysis"
	"gpublame/internal/testkit/madeup"
	"gpublame/pprofout"

	"gpublame/internal/testkit/harness"
)

// inPeriods replays a job with an edge after every so many chunks, and passes on what ends each period.
func inPeriods(t testing.TB, job madeup.Job, chunks int, each func(end func() *analysis.Snapshot)) {
	reader := madeup.Reopened(t, job.Record)
	a, count := analysis.New(attribution.CriticalPath), 0
	var part *analysis.Period
	for chunk := range reader.Chunks {
		if count++; count%chunks == 0 {
			chunk.Events.Boundaries = []int64{int64(count) * 10 * madeup.Ms}
		}
		if a.Add(chunk); count == 1 {
			a.OnBoundary(func(int64) {
				each(part.End)
				part = a.BeginPeriod()
			})
			part = a.BeginPeriod()
		}
	}
}

func TestMemoryDoesNotGrowWithTheNumberOfPeriods(t *testing.T) {
	harness.Slow(t)
	const every = 40
	var heap []uint64
	periods := 0
	inPeriods(t, madeup.Job{Threads: 1, Stacks: 50, Events: 1_000_000}, 2, func(end func() *analysis.Snapshot) {
		end()
		if periods++; periods%every == 0 {
			heap = append(heap, liveHeap())
		}
	})
	if n := len(heap); n < 4 || slices.Min(heap[n/2:]) > slices.Max(heap[:n/2])+64<<10 {
		t.Errorf("after each %d periods the heap has %v bytes", every, heap)
	}
}

func processorTime() time.Duration {
	var used unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &used)
	return time.Duration(used.Nano())
}

// BenchmarkPeriod gives the processor time that it takes to end and write a period in
// which every stack occurs, early and late in a run. docs/reference/speed.md has the results.
func BenchmarkPeriod(b *testing.B) {
	for _, stacks := range []int{2000, 50_000} {
		b.Run(fmt.Sprint(stacks, "_stacks"), func(b *testing.B) {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			var times []time.Duration
			for b.Loop() {
				inPeriods(b, madeup.Job{Threads: 1, Stacks: stacks, Events: 4_000_000}, 300, func(end func() *analysis.Snapshot) {
					began := processorTime()
					_ = pprofout.Write(io.Discard, pprofout.Encode(end().Run()))
					times = append(times, processorTime()-began)
				})
			}
			b.ReportMetric(float64(len(times)), "periods")
			b.ReportMetric(times[1].Seconds()*1000, "second-ms")
			b.ReportMetric(times[len(times)-1].Seconds()*1000, "last-ms")
		})
	}
}
