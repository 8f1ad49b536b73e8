package attribution_test

import (
	"testing"

	. "gpublame/attribution"
	"gpublame/attribution/event"
)

func TestOnlyWhatHappensInTheWindowCounts(t *testing.T) {
	s := newScene(t)
	s.window(500, 2000)
	s.launch(0, streamA, "before").ran(10, 1000)
	s.works("outside", 50, 2600)
	s.sync(100, 1000, streamA)
	s.works("inside", 1050)
	s.launch(1100, streamA, "inside").ran(1110, 2500)
	s.syncDevice(1200, 2500)
	s.launch(2700, streamA, "after").ran(2710, 2800)
	s.wantTime(wait, shares{"sync before": 500, "sync_device inside": 800})
	s.wantCount(syncs, shares{"sync_device": 1})
	s.wantTime(gpuTime, shares{"launch_inside inside": 1390})
	s.wantTime(hostTime, shares{"inside": 4000})
	s.wantDevices(DeviceTotals{Device: 1, FirstStart: 1110, LastEnd: 2500, Busy: 1390})
}

func TestAGapCountsFromWhenTheWindowOpened(t *testing.T) {
	s := newScene(t)
	s.window(0, 200)
	s.window(9000, 9502)
	s.launch(0, streamA, "first").ran(10, 100)
	s.launch(9500, streamA, "next").ran(9510, 9600)
	s.wantTime(gpuIdle, shares{"launch_next [unsampled]": 505, "launch_next [latency]": 5})
}

func TestAWindowThatClosesAtABoundaryHasItsLastGap(t *testing.T) {
	s := newScene(t)
	s.window(0, 9000)
	s.run.Boundaries = []int64{9000 * us}
	s.launch(0, streamA, "first").ran(10, 100)
	s.sync(9000, 9002, streamA)
	s.launch(9500, streamA, "next").ran(9510, 9600)
	if idle := blameOf(CriticalPath, &s.run).Devices[0].Idle; idle != 8900*us {
		t.Errorf("the GPU idles for %d ns, want 8.9 ms", idle)
	}
}

func TestOverlappingSpansAreOne(t *testing.T) {
	s := newScene(t)
	s.window(100, 300)
	s.window(200, 400)
	s.window(400, 500)
	s.window(700, 800)
	s.sync(0, 1000, streamA)
	s.wantTime(wait, shares{"sync [unexplained]": 500})
	if got, want := s.blame().Window, (WindowTotals{Limited: true, Spans: 2, FirstOpen: 100 * us, LastClose: 800 * us, Open: 500 * us}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAfterAPauseAWaitMayBeForWorkThatWasNotSeen(t *testing.T) {
	s := newScene(t)
	s.launch(0, streamA, "old").ran(10, 100)
	s.record(10, streamA)
	s.cover(1000, event.Resumed)
	s.syncEvent(1100, 1500)
	s.sync(1600, 1602, streamA)
	s.launch(1700, streamA, "new").ran(1710, 1800)
	s.wantTime(waitCause, shares{"? [unknown]": 400, "sync [driver]": 2})
	s.wantDevices(DeviceTotals{Device: 1, FirstStart: 10, LastEnd: 1800, Busy: 180, Idle: 210, Unknown: 1400})
}

func TestAfterAPauseLateWorkWasBehindWorkThatWasNotSeen(t *testing.T) {
	s := newScene(t)
	s.cover(1000, event.Resumed)
	s.launch(1100, streamA, "new").ran(1700, 1800)
	s.sync(1200, 1800, streamA)
	s.wantTime(wait, shares{"sync [unknown]": 500, "sync new": 100})
}
