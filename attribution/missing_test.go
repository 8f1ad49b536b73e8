package attribution_test

import (
	"testing"

	. "gpublame/attribution"
	"gpublame/attribution/event"
)

func TestAKernelWithNoRecordIsUnknownAndNeverIdle(t *testing.T) {
	s := newScene(t)
	s.launch(0, streamA, "first").ran(10, 100)
	s.launch(10, streamA, "lost")
	s.launch(20, streamA, "third").ran(700, 800)
	s.sync(50, 800, streamA)
	s.wantTime(waitCause, shares{"launch_first first": 50, "launch_lost [unknown]": 600, "launch_third third": 100})
	s.wantDevices(DeviceTotals{Device: 1, FirstStart: 10, LastEnd: 800, Busy: 190, Unknown: 600})
	if got := s.blame(); got.UntimedLaunches != 1 || got.Kernels != 2 {
		t.Errorf("%d launches have no times and %d kernels a record, want 1 and 2", got.UntimedLaunches, got.Kernels)
	}
}

func TestARecordWithNoTimesIsCountedOnceUnderItsName(t *testing.T) {
	s := newScene(t)
	s.launch(0, streamA, "untimed").ran(0, 0)
	s.sync(50, 800, streamA)
	s.wantTime(wait, shares{"sync [unknown]": 750})
	s.wantCount(launches, shares{"launch_untimed untimed": 1})
}

func TestTheDeviceIsIdleAgainOnceLostWorkIsSeenToBeOver(t *testing.T) {
	for name, observe := range map[string]func(actor){
		"stream sync": func(s actor) { s.sync(300, 500, streamA) },
		"device sync": func(s actor) { s.syncDevice(300, 500) },
		"event sync":  func(s actor) { s.record(250, streamA); s.syncEvent(300, 500) },
		"glance":      func(s actor) { s.ask("glance", streamA, event.Succeeded, 499) },
		"its end":     func(s actor) { s.cover(500, event.Ended) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.launch(0, streamB, "first").ran(10, 100)
			other := s.newProcess(event.PartialTiming)
			other.launch(200, streamA, "lost")
			observe(other)
			s.launch(895, streamB, "last").ran(910, 1000)
			s.wantDevices(DeviceTotals{Device: 1, FirstStart: 10, LastEnd: 1000, Busy: 180, Idle: 100 + 410, Unknown: 300})
		})
	}
}

func TestASyncDoesNotVouchForALaunchThatRacedWithIt(t *testing.T) {
	s := untimedScene(t)
	other := s.newThread()
	other.launch(10, streamA, "heavy")
	s.syncDevice(12, 14)
	other.sync(100, 900, streamA)
	s.wantTime(wait, shares{"sync_device [after heavy]": 2, "sync [after heavy]": 800})
}

func TestACopyWithNoRecordIsLostOnlyIfRecordsMayBeMissing(t *testing.T) {
	for coverage, want := range map[event.Coverage]string{event.FullTiming: "sync [driver]", event.PartialTiming: "sync [unknown]"} {
		s := newScene(t)
		s.cover(1, coverage)
		s.do(10, event.Call{Op: event.OpCopyAsync, Stream: streamA})
		s.sync(100, 300, streamA)
		s.wantTime(wait, shares{want: 200})
	}
}

func TestWorkWhoseLaunchWasNotSeenStillExplainsAWait(t *testing.T) {
	s := newScene(t)
	s.launch(0, streamA, "first").ran(10, 20)
	s.orphan("stray", 200, 500)
	s.sync(100, 502, streamA)
	s.wantTime(waitCause, shares{"sync [unknown]": 100, "? stray": 300, "sync [driver]": 2})
	s.wantTime(gpuIdle, shares{"? [unknown]": 180})
	if got := s.blame().UnmatchedWork; got != 1 {
		t.Errorf("%d records are unmatched, want 1", got)
	}
}

func TestALaunchWhoseNoteIsLostCountsOnce(t *testing.T) {
	s := newScene(t)
	s.orphan("stray", 10, 20)
	s.launch(100, streamA, "heavy")
	s.orphan("heavy", 110, 200)
	s.orphan("stray", 300, 310)
	s.wantCount(launches, shares{"launch_heavy [unknown]": 1, "? stray": 2})
	s.wantTime(gpuTime, shares{"? heavy": 90, "? stray": 20})
}

func TestARunThatCouldTimeWorkIsTimedWithoutAny(t *testing.T) {
	if !newScene(t).blame().Timed {
		t.Error("the run is not timed")
	}
}

func TestWithNoTimingAWaitEndsInTheLastWorkThatItCovers(t *testing.T) {
	s := untimedScene(t)
	s.launch(0, streamB, "bystander")
	s.launch(10, streamA, "heavy")
	s.launch(20, streamA, "light")
	s.sync(100, 300, streamA)
	s.syncDevice(400, 1000)
	s.sync(1100, 1102, streamB)
	s.call("fetch", 1200, 1210, event.Call{Op: event.OpCopy, To: event.PageableMemory})
	s.launchGraph(1300)
	s.sync(1310, 1400, streamA)
	s.wantTime(waitCause, shares{
		"launch_light [after light]": 200, "launch_bystander [after bystander]": 600, "sync [driver]": 2,
		"fetch [after DtoH] blocking_copy": 10, "replay [after graph]": 90,
	})
	if got := s.blame(); got.Timed || len(got.Devices) > 0 || got.UntimedLaunches > 0 || total(got, gpuIdle) > 0 || total(got, launches) != 5 {
		t.Errorf("want 5 launches, and nothing timed, idle or lost: %+v", got)
	}
}

func TestWithNoTimingEachThreadWaitsForTheLastWorkBeforeItsSync(t *testing.T) {
	s := untimedScene(t)
	s.launch(0, streamA, "first")
	s.sync(10, 1000, streamA)
	other := s.newThread()
	other.launch(20, streamA, "second")
	other.sync(30, 1010, streamA)
	s.wantTime(wait, shares{"sync [after first]": 990, "sync [after second]": 980})
}

func TestACallThatNeverReturnedWaitsToTheEnd(t *testing.T) {
	for op, want := range map[event.Op]string{event.OpStreamSync: "hang [unknown]", event.OpCopy: "hang [unknown] blocking_copy", event.OpOther: "hang [unknown] other"} {
		s := newScene(t)
		s.launch(0, streamA, "endless")
		s.call("hang", 100, 9000, event.Call{Op: op, Stream: streamA, Status: event.Unfinished})
		s.cover(9000, event.Ended)
		s.wantTime(wait, shares{want: 8900})
	}
}

func TestACallThatCameAfterItsWatermarkStillAddsUp(t *testing.T) {
	s := newScene(t)
	s.launch(0, streamA, "first").ran(10, 100)
	s.launch(10, streamA, "second").ran(101, 200)
	timely := s.run
	timely.Watermark = 100 * ms
	s.sync(50, 202, streamA)
	got := shares{}
	for _, row := range blameOf(CriticalPath, &timely, &event.Batch{Calls: s.run.Calls[2:]}).Rows {
		got[s.describe(row.Key)] += row.Wait
	}
	if got["sync [unknown]"] != 51*us || got["sync second"] != 99*us || got["sync [driver]"] != 2*us {
		t.Errorf("got %v, want 51 µs unknown, 99 on the second kernel and 2 in the driver", got)
	}
}
