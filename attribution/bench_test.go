package attribution_test

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	. "gpublame/attribution"
	"gpublame/attribution/event"
)

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// reportRate gives millions of events in a second of CPU time, which includes making the
// events and collecting garbage. The target is 3. run returns how many it fed.
func reportRate(b *testing.B, run func() (events int)) {
	events, began := 0, cpuTime(b)
	for b.Loop() {
		events += run()
	}
	b.ReportMetric(float64(events)/1e6/(cpuTime(b)-began).Seconds(), "Mevents/s")
}

// BenchmarkEngine should not depend on how long the watermark holds events back.
func BenchmarkEngine(b *testing.B) {
	for _, test := range []struct {
		name   string
		policy Policy
		timed  bool
		start  workload
	}{
		{"one-stream", CriticalPath, true, neverSyncs},
		{"ping-pong", CriticalPath, true, pingPong},
		{"64-streams", CriticalPath, true, manyStreams},
		{"graph-chain", CriticalPath, true, largeGraph(1)},
		{"graph-16-branches", CriticalPath, true, largeGraph(16)},
		{"1000-threads", CriticalPath, true, manyThreads},
		{"100-threads-one-stream", CriticalPath, true, crowdedStream},
		{"idle-device", CriticalPath, true, idleDevice},
		{"untimed-ping-pong", CriticalPath, false, pingPong},
		{"untimed-64-streams", CriticalPath, false, manyStreams},
		{"overlap-64-streams", Overlap, true, manyStreams},
	} {
		for _, period := range []time.Duration{1, 200 * time.Millisecond} {
			b.Run(fmt.Sprintf("%s/held-%dms", test.name, period.Milliseconds()), func(b *testing.B) {
				reportRate(b, func() int {
					engine := New(test.policy)
					f := newFeeder(engine.Add, test.timed, 500)
					f.period = int64(period)
					f.feed(test.start(f), 10_000_000)
					engine.Finish()
					return f.events
				})
			})
		}
	}
}

// BenchmarkWhatIf replays as many removals at once as the search for waits does.
func BenchmarkWhatIf(b *testing.B) {
	const removals = 66
	change := Change{Removals: slices.Repeat([]map[event.StackID]bool{{1000: true}}, removals)}
	for name, start := range map[string]workload{"ping-pong": pingPong, "64-streams": manyStreams} {
		b.Run(name, func(b *testing.B) {
			reportRate(b, func() int {
				model := NewWhatIf(change)
				f := newFeeder(model.Add, true, 500)
				f.feed(start(f), 10_000_000)
				model.Finish()
				return f.events
			})
		})
	}
}

// BenchmarkLoops is the worst case for finding them: launches from 500 lines, in a random order.
func BenchmarkLoops(b *testing.B) {
	reportRate(b, func() int {
		engine := New(CriticalPath)
		engine.FindLoops(workloadCatalog(3000))
		f := newFeeder(engine.Add, true, 500)
		f.feed(pingPong(f), 10_000_000)
		engine.Finish()
		return f.events
	})
}
