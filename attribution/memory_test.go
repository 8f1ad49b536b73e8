package attribution_test

import (
	"encoding/json"
	"fmt"
	"runtime"
	"testing"

	. "gpublame/attribution"
	"gpublame/attribution/event"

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

// workloadCatalog has each of the workloads' stacks at a line of its own in one function.
func workloadCatalog(stacks int64) *event.Catalog {
	catalog := &event.Catalog{Locations: []event.Location{{Lines: []event.Line{{Function: "cuLaunchKernel"}}}, {Lines: []event.Line{{Function: "_start"}}}}}
	for line := range stacks {
		catalog.Locations = append(catalog.Locations, event.Location{Lines: []event.Line{{Function: "main", File: "app.py", Line: line + 1}}})
		catalog.Stacks = append(catalog.Stacks, event.Stack{Locations: []event.LocationID{1, event.LocationID(line + 3), 2}})
	}
	return catalog
}

func TestMemoryAndLoopsStayFlatOverManySteps(t *testing.T) {
	harness.Slow(t)
	engine := New(CriticalPath)
	engine.FindLoops(workloadCatalog(3000))
	f := newFeeder(engine.Add, true, 3)
	round := pingPong(f)
	// By then the history of launches is full.
	f.feed(round, 1_000_000)
	before := liveHeap()
	f.feed(round, 2_000_000)
	if grown := liveHeap() - before; grown > 256<<10 {
		t.Errorf("the heap grew by %d bytes", grown)
	}
	found := engine.Finish().Loops
	if text, err := json.Marshal(found); err != nil || len(found) == 0 || found[0].Steps < 100_000 || len(text) > 32<<10 {
		t.Errorf("got %d bytes of JSON and %v for %s", len(text), err, describeLoops(found))
	}
}
