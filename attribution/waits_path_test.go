package attribution_test

import (
	"testing"

	. "gpublame/attribution"
	"gpublame/attribution/event"
)

func TestAWaitIsSharedAlongItsStream(t *testing.T) {
	s := newScene(t)
	s.launch(0, streamA, "heavy").ran(20, 620)
	s.launch(10, streamA, "light").ran(622, 820)
	s.sync(16, 823, streamA)
	s.wantTime(wait, shares{"sync [latency]": 4, "sync heavy": 600, "sync light": 200, "sync [driver]": 3})
	s.wantTime(waitCause, shares{"launch_heavy [latency]": 4, "launch_heavy heavy": 600, "launch_light light": 200, "sync [driver]": 3})
	s.wantTime(gpuTime, shares{"launch_heavy heavy": 600, "launch_light light": 198})
	s.wantCount(launches, shares{"launch_heavy heavy": 1, "launch_light light": 1})
	s.wantCount(syncs, shares{"sync": 1})
}

func TestAKernelIsBlamedOnlyWhileTheThreadWaits(t *testing.T) {
	s := newScene(t)
	s.launch(0, streamA, "heavy").ran(10, 900)
	s.sync(400, 900, streamA)
	s.wantTime(wait, shares{"sync heavy": 500})
}

func TestASyncPointCountsEvenWhenNothingIsPending(t *testing.T) {
	s := newScene(t)
	s.launch(0, streamA, "done").ran(10, 20)
	s.sync(100, 102, streamA)
	s.wantTime(wait, shares{"sync [driver]": 2})
	s.wantCount(syncs, shares{"sync": 1})
}

func TestWorkThatOnlyRanAtTheSameTimeGetsNothing(t *testing.T) {
	s := newScene(t)
	s.launch(0, streamB, "bystander").ran(10, 1000)
	s.launch(10, streamA, "light").ran(20, 300)
	s.sync(20, 300, streamA)
	s.syncDevice(310, 1000)
	s.wantTime(wait, shares{"sync light": 280, "sync_device bystander": 690})
}

func TestADeviceSyncIsBlamedOnTheStreamThatEndsLast(t *testing.T) {
	s := newScene(t)
	s.launch(0, streamA, "heavy").ran(10, 800)
	s.launch(10, streamB, "light").ran(20, 300)
	s.syncDevice(20, 800)
	s.wantTime(wait, shares{"sync_device heavy": 780})
}

func TestThePathCrossesAnEventWait(t *testing.T) {
	s := newScene(t)
	s.launch(0, streamA, "heavy").ran(10, 600)
	s.record(10, streamA)
	s.launch(20, streamB, "early").ran(30, 100)
	s.awaitEvent(30, streamB)
	s.launch(40, streamB, "light").ran(605, 800)
	s.sync(50, 800, streamB)
	s.wantTime(wait, shares{"sync heavy": 550, "sync light": 200})
}

func TestAnEventCoversOnlyTheWorkBeforeIt(t *testing.T) {
	s := newScene(t)
	s.launch(0, streamA, "heavy").ran(10, 400)
	s.record(10, streamA)
	s.launch(20, streamA, "later").ran(401, 900)
	s.syncEvent(30, 403)
	s.wantTime(wait, shares{"sync_event heavy": 370, "sync_event [driver]": 3})
}

func TestAnEventStandsForItsLatestRecordAtTheTimeOfUse(t *testing.T) {
	s := newScene(t)
	s.launch(0, streamA, "first").ran(10, 900)
	s.record(10, streamA)
	s.awaitEvent(20, streamC)
	s.launch(30, streamB, "second").ran(40, 500)
	s.record(40, streamB)
	s.syncEvent(100, 500)
	s.sync(600, 900, streamC)
	s.wantTime(wait, shares{"sync_event second": 400, "sync first": 300})
}

func TestContextEventsOrderWholeContexts(t *testing.T) {
	s := newScene(t)
	s.launch(0, streamA, "producer").ran(10, 500)
	s.do(10, event.Call{Op: event.OpContextEventRecord, Handle: cudaEvent})
	second := s.onDevice(2)
	second.do(20, event.Call{Op: event.OpContextEventWait, Handle: cudaEvent})
	second.launch(30, streamB, "consumer").ran(505, 600)
	second.sync(100, 600, streamB)
	s.wantTime(wait, shares{"sync producer": 400, "sync consumer": 100})
}

func TestTheLegacyStreamAndBlockingStreamsWaitForEachOther(t *testing.T) {
	s := newScene(t)
	s.create(0, streamA, 0)
	s.create(2, streamB, event.NonBlockingStream)
	s.create(4, streamC, 0)
	s.launch(10, streamA, "blocking").ran(20, 300)
	s.launch(20, streamB, "free_running").ran(30, 301)
	s.launch(30, event.LegacyStream, "legacy").ran(302, 500)
	s.launch(40, streamC, "after").ran(502, 600)
	s.sync(100, 600, streamC)
	s.wantTime(wait, shares{"sync blocking": 200, "sync legacy": 200, "sync after": 100})
}

func TestASyncOnTheLegacyStreamWaitsForBlockingStreams(t *testing.T) {
	s := newScene(t)
	s.create(0, streamA, 0)
	s.launch(10, streamA, "blocking").ran(20, 300)
	s.launch(20, streamB, "free_running").ran(30, 301)
	s.sync(100, 302, event.LegacyStream)
	s.wantTime(wait, shares{"sync blocking": 200, "sync [driver]": 2})
}

func TestEachThreadHasItsOwnPerThreadStream(t *testing.T) {
	s := newScene(t)
	s.launch(0, event.PerThreadStream, "mine").ran(10, 300)
	s.newThread().launch(10, event.PerThreadStream, "theirs").ran(20, 301)
	s.sync(100, 302, event.PerThreadStream)
	s.launch(310, event.LegacyStream, "legacy").ran(320, 500)
	s.launch(320, event.PerThreadStream, "mine").ran(501, 600)
	s.sync(400, 600, event.PerThreadStream)
	s.wantTime(wait, shares{"sync mine": 300, "sync [driver]": 2, "sync legacy": 100})
}

func TestAHostFunctionTakesTheTimeThatNoKernelExplains(t *testing.T) {
	for op, leaf := range map[event.Op]string{event.OpHostFunction: "[host function]", event.OpStreamOperation: "[stream operation]"} {
		s := newScene(t)
		s.launch(0, streamA, "before").ran(10, 100)
		s.call("enqueue", 10, 15, event.Call{Op: op, Stream: streamA})
		s.launch(20, streamA, "after").ran(700, 800)
		s.call("enqueue", 30, 35, event.Call{Op: op, Stream: streamA})
		s.sync(50, 1000, streamA)
		s.wantTime(waitCause, shares{"launch_before before": 50, "enqueue " + leaf: 800, "launch_after after": 100})
		s.wantTime(gpuIdle, shares{"enqueue " + leaf: 600})
	}
}

func TestABlockingCopyBehindAHostFunctionBlamesIt(t *testing.T) {
	s := newScene(t)
	s.call("enqueue", 0, 5, event.Call{Op: event.OpHostFunction, Stream: event.LegacyStream})
	s.call("fetch", 10, 520, event.Call{Op: event.OpCopy, Stream: event.LegacyStream, To: event.PinnedMemory}).copied(event.CopyDtoH, 510, 520)
	s.wantTime(wait, shares{"fetch [host function] blocking_copy": 500, "fetch DtoH blocking_copy": 10})
}

func TestAHostFunctionOnAnotherStreamIsNotBlamedForASlowWakeUp(t *testing.T) {
	s := newScene(t)
	s.call("enqueue", 0, 5, event.Call{Op: event.OpHostFunction, Stream: streamB})
	s.launch(10, streamA, "heavy").ran(20, 5000)
	s.syncDevice(100, 5080)
	s.wantTime(wait, shares{"sync_device heavy": 4900, "sync_device [driver]": 80})
}

func TestWorkOfAnotherThreadIsChargedToItsLaunch(t *testing.T) {
	s := newScene(t)
	other := s.newThread()
	other.launch(0, streamA, "theirs").ran(10, 500)
	s.sync(100, 500, streamA)
	if waited, caused := s.rowOf(wait, "sync theirs"), s.rowOf(waitCause, "launch_theirs theirs"); waited.Group != 1 || caused.Group != 2 {
		t.Errorf("the wait is in group %d and its cause in %d, want 1 and 2", waited.Group, caused.Group)
	}
}

func TestALaunchThatRacedWithASyncIsBlamedOnlyIfItWasWaitedFor(t *testing.T) {
	s := newScene(t)
	other := s.newThread()
	other.launch(0, streamA, "first").ran(10, 300)
	other.launch(98, streamA, "lost_the_race").ran(301, 900)
	s.sync(100, 302, streamA)
	s.sync(1000, 1500, streamA)
	other.launch(1001, streamA, "won_the_race").ran(1010, 1500)
	s.wantTime(wait, shares{"sync first": 200, "sync [driver]": 2, "sync [latency]": 10, "sync won_the_race": 490})
}

func TestThePathCrossesDevices(t *testing.T) {
	s := newScene(t)
	s.launch(0, streamA, "producer").ran(10, 500)
	s.record(10, streamA)
	second := s.onDevice(2)
	second.awaitEvent(20, streamB)
	second.launch(30, streamB, "consumer").ran(505, 600)
	s.launch(40, streamA, "bystander").ran(501, 900)
	second.syncDevice(100, 600)
	s.wantTime(wait, shares{"sync_device producer": 400, "sync_device consumer": 100})
	if producer, consumer := s.rowOf(wait, "sync_device producer"), s.rowOf(wait, "sync_device consumer"); producer.Device != 1 || consumer.Device != 2 {
		t.Errorf("the work is on devices %d and %d, want 1 and 2", producer.Device, consumer.Device)
	}
}

func TestProcessesDoNotShareHandles(t *testing.T) {
	s := newScene(t)
	s.launch(0, streamA, "mine").ran(10, 300)
	s.newProcess(event.FullTiming).launch(10, streamA, "theirs").ran(20, 301)
	s.sync(100, 302, streamA)
	s.wantTime(wait, shares{"sync mine": 200, "sync [driver]": 2})
}

func TestLateWorkIsBlamedOnWhatEndedJustBefore(t *testing.T) {
	for name, test := range map[string]struct {
		hogEnds, lightStarts int64
		want                 shares
	}{
		"contention":        {700, 705, shares{"sync hog": 590, "sync light": 200}},
		"still draining":    {710, 700, shares{"sync hog": 600, "sync light": 190}},
		"long last wave":    {800, 700, shares{"sync hog": 690, "sync light": 100}},
		"ran on long after": {880, 700, shares{"sync [unexplained]": 590, "sync light": 200}},
		"ended long before": {650, 700, shares{"sync [unexplained]": 590, "sync light": 200}},
		"not late":          {125, 130, shares{"sync [latency]": 20, "sync light": 770}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.newProcess(event.FullTiming).launch(0, streamB, "hog").ran(10, test.hogEnds)
			s.launch(100, streamA, "light").ran(test.lightStarts, 900)
			s.sync(110, 900, streamA)
			s.wantTime(wait, test.want)
		})
	}
}

func TestAnUploadThatReturnsBeforeItStartsIsHeldUpByEarlierWork(t *testing.T) {
	s := newScene(t)
	s.launch(0, event.LegacyStream, "heavy").ran(10, 600)
	s.call("upload", 20, 606, event.Call{Op: event.OpCopy, Stream: event.LegacyStream, From: event.PageableMemory}).copied(event.CopyHtoD, 607, 608)
	s.wantTime(wait, shares{"upload heavy blocking_copy": 580, "upload HtoD blocking_copy": 6})
}

func TestABlockingCopyIsHeldUpByCopiesButNotByKernels(t *testing.T) {
	s := newScene(t)
	upload := event.Call{Op: event.OpCopyAsync, Stream: streamB, From: event.PinnedMemory}
	s.call("prefetch", 0, 5, upload).copied(event.CopyHtoD, 10, 500)
	s.launch(10, streamC, "bystander").ran(20, 501)
	s.call("upload", 100, 600, event.Call{Op: event.OpCopy, Stream: event.LegacyStream, From: event.PinnedMemory}).copied(event.CopyHtoD, 502, 600)
	s.wantTime(waitCause, shares{"prefetch HtoD blocking_copy": 400, "upload HtoD blocking_copy": 100})
}

func TestAReusedStreamHandleStartsAfresh(t *testing.T) {
	s := newScene(t)
	s.create(0, streamA, event.NonBlockingStream)
	s.launch(10, streamA, "old").ran(20, 900)
	s.do(20, event.Call{Op: event.OpStreamDestroy, Stream: streamA})
	s.create(30, streamA, event.NonBlockingStream)
	s.launch(40, streamA, "new").ran(50, 300)
	s.sync(100, 300, streamA)
	s.syncDevice(400, 900)
	s.wantTime(wait, shares{"sync new": 200, "sync_device old": 500})
	if before, after := s.rowOf(launches, "launch_old old"), s.rowOf(launches, "launch_new new"); before.Stream != 3 || after.Stream != 3 {
		t.Errorf("the streams' labels are %d and %d, want 3 for both", before.Stream, after.Stream)
	}
}

func TestStreamsBeyondTheLabelsShareOne(t *testing.T) {
	s := newScene(t)
	for i := range int64(126) {
		s.create(2*i, 0x1000+uint64(i), event.NonBlockingStream)
	}
	s.launch(300, 0x1000+125, "last").ran(310, 320)
	s.launch(400, streamA, "extra").ran(410, 420)
	if last, extra := s.rowOf(launches, "launch_last last"), s.rowOf(launches, "launch_extra extra"); last.Stream != 128 || extra.Stream != OtherStreams {
		t.Errorf("the streams' labels are %d and %d, want 128 and %d", last.Stream, extra.Stream, OtherStreams)
	}
}

func TestAReusedEventHandleStartsAfresh(t *testing.T) {
	s := newScene(t)
	s.launch(0, streamA, "old").ran(10, 900)
	s.record(10, streamA)
	s.do(20, event.Call{Op: event.OpEventDestroy, Handle: cudaEvent})
	s.syncEvent(100, 102)
	s.wantTime(wait, shares{"sync_event [driver]": 2})
}

func TestAResetOfAnotherDeviceLeavesTheCurrentContextAlone(t *testing.T) {
	s := newScene(t)
	s.launch(0, streamA, "first").ran(10, 500)
	s.record(10, streamA)
	s.do(20, event.Call{Op: event.OpContextDestroy})
	s.launch(30, streamA, "second").ran(501, 900)
	s.syncEvent(100, 500)
	s.wantTime(wait, shares{"sync_event first": 400})
}

func TestADestroyedContextTakesItsWorkWithIt(t *testing.T) {
	s := newScene(t)
	s.launch(0, streamA, "first").ran(10, 20)
	s.launch(30, streamA, "lost")
	s.do(99, event.Call{Op: event.OpContextDestroy})
	s.sync(200, 202, streamA)
	s.launch(300, streamA, "second").ran(310, 320)
	s.wantTime(wait, shares{"sync [driver]": 2})
	s.wantDevices(DeviceTotals{Device: 1, FirstStart: 10, LastEnd: 320, Busy: 20, Idle: 10 + 210, Unknown: 70})
}
