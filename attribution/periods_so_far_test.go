package attribution_test

import (
	"reflect"
	"testing"

	"pgregory.net/rapid"

	. "gpublame/attribution"
	"gpublame/attribution/event"
)

func TestALookAtTheBlameSoFarLeavesNoTrace(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawSchedule(t, allFeatures)
		batches := delivery{batches: 6}.cut(&s.run, s.Rand)
		if rapid.Bool().Draw(t, "has periods") {
			batches[0].Boundaries = drawBoundarys(t, &s.run)
		}
		engine := New(CriticalPath)
		for _, batch := range batches {
			engine.Add(batch)
			engine.SoFar()
		}
		if got, want := engine.Finish(), blameOf(CriticalPath, batches...); !reflect.DeepEqual(got, want) {
			t.Fatalf("after the looks the run is\n%+v\nand without them\n%+v", got, want)
		}
	})
}

func TestTheBlameSoFarHasAllThatTheWatermarkIsWellPast(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawSchedule(t, allFeatures)
		engine := New(CriticalPath)
		period := engine.BeginPeriod()
		engine.Add(&s.run)
		engine.Add(&event.Batch{Watermark: 1 << 50})
		whole := blameOf(CriticalPath, &s.run)
		for _, draft := range []*Blame{engine.SoFar(), period.SoFar()} {
			checkBooks(t, draft)
			for i, value := range []func(Values) int64{gpuIdle, gained, wait, waitCause, gpuTime, hostTime, syncs, launches, copied} {
				if got, want := total(draft, value), total(whole, value); got != want {
					t.Fatalf("value %d is %d so far, and %d in the end", i, got, want)
				}
			}
		}
	})
}
