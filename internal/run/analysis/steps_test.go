package analysis_test

import (
	"bytes"
	"fmt"
	"runtime"
	"testing"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/run/analysis"
	"gpublame/internal/testkit/madeup"
	"gpublame/pprofout"
)

func liveHeap() uint64 {
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	return memory.HeapAlloc
}

// BenchmarkSteps gives the most memory that an analysis holds at 20 points of a run, and the size of
// its profile. Neither should grow with the steps. docs/reference/speed.md has the results.
func BenchmarkSteps(b *testing.B) {
	for _, kind := range []string{"training", "server"} {
		for steps := int64(1000); steps <= 10_000_000; steps *= 10 {
			b.Run(fmt.Sprint(kind, "/", steps), func(b *testing.B) {
				for b.Loop() {
					before, a := liveHeap(), analysis.New(attribution.CriticalPath)
					var most uint64
					var syncs int64
					for chunk := range (madeup.Endless{Steps: steps, Serves: kind == "server"}).Chunks {
						a.Add(chunk)
						for _, call := range chunk.Events.Calls {
							if call.Op != event.OpStreamSync {
								continue
							}
							if syncs++; syncs%(steps/20) == 0 {
								most = max(most, liveHeap())
							}
						}
					}
					b.ReportMetric(float64(most-before)/1e6, "held-MB")
					var profile bytes.Buffer
					r := a.Run()
					if err := pprofout.Write(&profile, pprofout.Encode(r)); err != nil {
						b.Fatal(err)
					}
					if len(r.Loops) != 1 || r.Loops[0].Steps+r.Loops[0].WarmUp != steps {
						b.Errorf("got %d loops, %.200v, want one of %d steps", len(r.Loops), fmt.Sprintf("%+v", r.Loops), steps)
					}
					b.ReportMetric(float64(profile.Len())/1e3, "profile-kB")
				}
			})
		}
	}
}
