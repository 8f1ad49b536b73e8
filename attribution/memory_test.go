package attribution_test

import (
	"fmt"
	"runtime"
	"testing"

	. "gpublame/attribution"

	"gpublame/internal/testkit/harness"
)

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestMemoryStaysFlat(t *testing.T) {
	harness.Slow(t)
	// Buffers grow until they have met their peak, so the run is doubled until that
	// adds nothing. The allowance is less than a word for each round of the workloads
	// that make and destroy things.
	const shortest, longest, allowance = 100_000, 6_400_000, 32 << 10
	for _, test := range []struct {
		name   string
		policy Policy
		start  workload
	}{
		{"never syncs", CriticalPath, neverSyncs},
		{"never syncs, overlap", Overlap, neverSyncs},
		{"always finds the queue full", CriticalPath, fullQueue},
		{"ping-pong", CriticalPath, pingPong},
		{"many streams", CriticalPath, manyStreams},
		{"idle device", CriticalPath, idleDevice},
		{"endless poll", CriticalPath, endlessPoll},
		{"threads, streams, events and graphs come and go", CriticalPath, comingAndGoing},
		{"contexts come and go", CriticalPath, contextsComingAndGoing},
		{"processes come and go", CriticalPath, processesComingAndGoing},
		{"the window opens and closes", CriticalPath, openingAndClosing},
		{"records are lost", CriticalPath, losingRecords},
	} {
		for _, timed := range []bool{true, false} {
			t.Run(fmt.Sprintf("%s, timed %v", test.name, timed), func(t *testing.T) {
				engine := New(test.policy)
				f := newFeeder(engine.Add, timed, 3)
				round := test.start(f)
				f.feed(round, shortest)
				heap := []int64{0, liveHeap()}
				for heap[len(heap)-1]-heap[len(heap)-2] > allowance {
					if f.events > longest {
						t.Fatalf("each doubling of the run grew the heap: %v bytes", heap[1:])
					}
					f.feed(round, f.events)
					heap = append(heap, liveHeap())
				}
				checkBooks(t, engine.Finish())
			})
		}
	}
}
