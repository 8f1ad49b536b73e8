package attribution_test

import (
	"testing"

	"gpublame/attribution/event"
)

// busyScene has a kernel that runs on stream A from 10 to 1000.
func busyScene(t *testing.T) actor {
	s := newScene(t)
	s.create(0, streamA, 0)
	s.launch(2, streamA, "heavy").ran(10, 1000)
	return s
}

func TestAFreeWaitsForTheWholeContext(t *testing.T) {
	s := busyScene(t)
	s.call("free_null", 20, 22, event.Call{Op: event.OpFree})
	s.call("free_at_once", 30, 32, event.Call{Op: event.OpFree, Handle: 0x1000})
	s.call("free", 100, 1020, event.Call{Op: event.OpFree, Handle: 0x1000})
	s.wantTime(wait, shares{"free heavy free": 900, "free [driver] free": 20, "free_at_once [driver] free": 2})
	s.wantCount(syncs, shares{"free free": 1, "free_at_once free": 1})
}

func TestWhichCopiesAreSyncPoints(t *testing.T) {
	for name, test := range map[string]struct {
		call event.Call
		want shares
	}{
		"blocking download":     {event.Call{Op: event.OpCopy, To: event.PinnedMemory}, shares{"copy blocking_copy": 1}},
		"blocking upload":       {event.Call{Op: event.OpCopy, From: event.PageableMemory, Bytes: 4}, shares{"copy blocking_copy": 1}},
		"within the device":     {event.Call{Op: event.OpCopy}, shares{}},
		"to pinned memory":      {event.Call{Op: event.OpCopyAsync, To: event.PinnedMemory}, shares{}},
		"to pageable memory":    {event.Call{Op: event.OpCopyAsync, To: event.PageableMemory, Bytes: 4}, shares{"copy pageable_copy": 1}},
		"small pageable upload": {event.Call{Op: event.OpCopyAsync, From: event.PageableMemory, Bytes: 2 << 20}, shares{}},
		"large pageable upload": {event.Call{Op: event.OpCopyAsync, From: event.PageableMemory, Bytes: 2<<20 + 1}, shares{"copy pageable_copy": 1}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.call("copy", 0, 10, test.call)
			s.wantCount(syncs, test.want)
		})
	}
}

func TestABlockingCopyWaitsForEarlierWorkAndForItself(t *testing.T) {
	s := busyScene(t)
	s.call("fetch", 100, 1015, event.Call{Op: event.OpCopy, Stream: event.LegacyStream, To: event.PinnedMemory, Bytes: 64}).copied(event.CopyDtoH, 1002, 1010)
	s.wantTime(wait, shares{"fetch heavy blocking_copy": 900, "fetch DtoH blocking_copy": 10, "fetch [driver] blocking_copy": 5})
	s.wantCount(copied, shares{"fetch DtoH": 64})
}

func TestASmallPageableUploadIsAWaitOnlyIfItBlocks(t *testing.T) {
	s := busyScene(t)
	upload := event.Call{Op: event.OpCopyAsync, Stream: streamA, From: event.PageableMemory, Bytes: 64}
	s.call("upload", 100, 1005, upload).copied(event.CopyHtoD, 1010, 1020)
	s.call("upload", 2000, 2010, upload).copied(event.CopyHtoD, 2015, 2020)
	s.wantTime(wait, shares{"upload heavy pageable_copy": 900, "upload [driver] pageable_copy": 5})
}

func TestASyncAtOnceAfterAHostCopyIsABlockingCopy(t *testing.T) {
	for name, test := range map[string]struct {
		to          event.Memory
		syncAt      int64
		stream      uint64
		thenLaunch  bool
		wantedCount string
	}{
		"at once":           {event.PinnedMemory, 155, streamA, false, "sync blocking_copy"},
		"too late":          {event.PinnedMemory, 156, streamA, false, "sync"},
		"another stream":    {event.PinnedMemory, 120, streamB, false, "sync"},
		"after a launch":    {event.PinnedMemory, 120, streamA, true, "sync"},
		"within the device": {event.DeviceMemory, 120, streamA, false, "sync"},
	} {
		t.Run(name, func(t *testing.T) {
			s := busyScene(t)
			s.call("item", 100, 105, event.Call{Op: event.OpCopyAsync, Stream: streamA, To: test.to}).copied(event.CopyDtoH, 1001, 1003)
			if test.thenLaunch {
				s.launch(110, streamC, "other").ran(120, 130)
			}
			s.sync(test.syncAt, 1005, test.stream)
			s.wantCount(syncs, shares{test.wantedCount: 1})
		})
	}
}

func TestALaunchIntoAFullQueueWaitsForTheWorkThatMadeRoom(t *testing.T) {
	s := busyScene(t)
	s.launch(10, streamA, "queued").ran(1001, 2000)
	s.slowLaunch(100, 1002, streamA, "light").ran(2001, 2010).noted(event.NoteQueueFull)
	s.wantTime(wait, shares{"launch_light heavy queue_full": 900, "launch_light [driver] queue_full": 2})
	s.wantCount(syncs, shares{})
}

func TestAFullQueueIsRecognisedWithoutANote(t *testing.T) {
	for depth, want := range map[int64]shares{499: {}, 500: {"launch_light heavy queue_full": 4000, "launch_light [driver] queue_full": 2}} {
		s := newScene(t)
		s.launch(0, streamA, "heavy").ran(10, 9000)
		for i := range depth {
			s.launch(10+6*i, streamA, "queued").ran(9010+10*i, 9015+10*i)
		}
		s.slowLaunch(5000, 9002, streamA, "light").ran(20000, 20010)
		s.wantTime(wait, want)
	}
}

func TestAnyCallThatOutlastsEarlierWorkIsAWait(t *testing.T) {
	for op, reason := range map[event.Op]string{event.OpModule: "module_load", event.OpRelease: "free", event.OpOther: "other", event.OpContextDestroy: "other"} {
		s := busyScene(t)
		s.call("slow", 100, 1200, event.Call{Op: op})
		s.wantTime(wait, shares{"slow heavy " + reason: 900, "slow [driver] " + reason: 200})
		s.wantCount(syncs, shares{})
	}
}

func TestALaunchThatLoadsItsModuleCanBeAWait(t *testing.T) {
	s := busyScene(t)
	s.slowLaunch(100, 1200, streamB, "lazy").ran(1205, 1300).noted(event.NoteModuleLoad)
	s.wantTime(wait, shares{"launch_lazy heavy module_load": 900, "launch_lazy [driver] module_load": 200})
}

func TestALaunchThatWaitsForItsOwnKernel(t *testing.T) {
	s := newScene(t)
	s.slowLaunch(0, 505, streamA, "heavy").ran(10, 500)
	s.wantTime(wait, shares{"launch_heavy [latency] other": 10, "launch_heavy heavy other": 490, "launch_heavy [driver] other": 5})
}

func TestALaunchThatReturnsAWhileAfterItsKernelIsAWaitOnlyIfTheOneBeforeDidToo(t *testing.T) {
	s := newScene(t)
	s.launch(0, streamA, "usual").ran(10, 100)
	s.slowLaunch(200, 8500, streamA, "preempted").ran(210, 8210)
	s.wantTime(wait, shares{})
	s.slowLaunch(9000, 17_110, streamA, "blocking").ran(9010, 17_010)
	s.wantTime(wait, shares{"launch_blocking blocking other": 8000, "launch_blocking [latency] other": 10, "launch_blocking [driver] other": 100})
}

func TestACallThatIsMerelySlowIsHostTime(t *testing.T) {
	for name, test := range map[string]struct {
		op         event.Op
		start, end int64
	}{
		"on an idle GPU":                     {event.OpModule, 2000, 9000},
		"that returns before the work ends":  {event.OpModule, 100, 900},
		"that goes on long after the work":   {event.OpModule, 100, 2000},
		"that never waits":                   {event.OpAlloc, 100, 1005},
		"a submission that is not prompt":    {event.OpEventRecord, 100, 1200},
		"too short to tell from a quick one": {event.OpOther, 960, 1005},
	} {
		t.Run(name, func(t *testing.T) {
			s := busyScene(t)
			s.call("slow", test.start, test.end, event.Call{Op: test.op, Stream: streamA})
			s.works("slow", test.start+20)
			s.wantTime(wait, shares{})
			s.wantTime(hostTime, shares{"slow": 4000})
		})
	}
}

func TestACallBehindAnotherThreadsNamesTheHolder(t *testing.T) {
	s := busyScene(t)
	s.call("fetch", 100, 1012, event.Call{Op: event.OpCopyAsync, Stream: streamA, To: event.PageableMemory}).copied(event.CopyDtoH, 1002, 1010)
	s.newThread().slowLaunch(400, 1020, streamB, "light").ran(1025, 1030)
	s.newThread().call("query", 900, 1015, event.Call{Op: event.OpStreamPoll, Stream: streamC})
	s.wantTime(wait, shares{
		"fetch heavy pageable_copy": 900, "fetch DtoH pageable_copy": 10, "fetch [driver] pageable_copy": 2,
		"launch_light [meanwhile] fetch heavy driver_lock": 600, "launch_light [meanwhile] fetch DtoH driver_lock": 10,
		"launch_light [meanwhile] fetch [driver] driver_lock": 10,
		"query [meanwhile] fetch heavy driver_lock":           100, "query [meanwhile] fetch DtoH driver_lock": 10,
		"query [meanwhile] fetch [driver] driver_lock": 5,
	})
}

func TestAHolderMayReturnAfterTheCallThatItHeld(t *testing.T) {
	s := newScene(t)
	s.call("load", 100, 120_000, event.Call{Op: event.OpOther})
	held := s.newThread()
	held.call("allocate", 200, 100_200, event.Call{Op: event.OpAlloc})
	held.works("afterwards", 105_000, 110_000)
	s.wantTime(wait, shares{"allocate [meanwhile] load [driver] driver_lock": 100_000})
}

func TestAHolderNeedNotWaitForTheGPU(t *testing.T) {
	s := newScene(t)
	s.call("allocate", 0, 1000, event.Call{Op: event.OpAlloc})
	s.newThread().slowLaunch(400, 1005, streamB, "light").ran(1010, 1020)
	s.wantTime(wait, shares{"launch_light [meanwhile] allocate [driver] driver_lock": 605})
}

func TestASyncDoesNotHoldTheDriver(t *testing.T) {
	s := busyScene(t)
	s.sync(100, 1000, streamA)
	s.newThread().call("allocate", 400, 1005, event.Call{Op: event.OpAlloc})
	s.wantTime(wait, shares{"sync heavy": 900})
}

func TestThreeNotReadyAnswersAreAPoll(t *testing.T) {
	s := busyScene(t)
	s.ask("poll", streamA, event.NotReady, 100, 400, 700)
	s.ask("poll", streamA, event.Succeeded, 1004)
	s.works("between_answers", 500)
	s.wantTime(wait, shares{"poll heavy poll": 900, "poll [driver] poll": 5})
	s.wantTime(hostTime, shares{})
	s.wantCount(syncs, shares{})
}

func TestAPollThatGivesUpEndsAtItsLastAnswer(t *testing.T) {
	s := busyScene(t)
	s.ask("poll", streamA, event.NotReady, 100, 200, 299)
	s.wantTime(wait, shares{"poll heavy poll": 200})
}

func TestThePathOfAnUnfinishedWaitLeadsThroughLaterWork(t *testing.T) {
	s := newScene(t)
	other := s.newThread()
	other.launch(0, streamB, "hog").ran(10, 20_000)
	s.launch(10, streamA, "light").ran(40_005, 40_100)
	s.ask("poll", streamA, event.NotReady, 100, 200, 299)
	other.launch(15_000, streamB, "later_hog").ran(20_001, 40_000)
	other.works("prepare", 5000, 10_000)
	s.wantTime(wait, shares{"poll hog poll": 200})
}

func TestGlancesAreNoWait(t *testing.T) {
	for name, glance := range map[string]func(actor){
		"two answers": func(s actor) {
			s.ask("glance", streamA, event.NotReady, 100, 200)
			s.ask("glance", streamA, event.Succeeded, 9001)
		},
		"far apart": func(s actor) { s.ask("glance", streamA, event.NotReady, 100, 2102, 4104, 6106) },
		"two sites": func(s actor) {
			s.ask("here", streamA, event.NotReady, 100, 200)
			s.ask("there", streamA, event.NotReady, 300, 400)
		},
		"two handles": func(s actor) {
			s.ask("glance", streamA, event.NotReady, 100, 200)
			s.ask("glance", streamB, event.NotReady, 300)
		},
		"work between": func(s actor) {
			s.ask("glance", streamA, event.NotReady, 100, 200)
			s.launch(250, streamB, "more").ran(260, 270)
			s.ask("glance", streamA, event.NotReady, 300, 400)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.launch(0, streamA, "heavy").ran(10, 9000)
			glance(s)
			s.wantTime(wait, shares{})
		})
	}
}

func TestPollsOfTwoHandlesCountTheirTimeOnce(t *testing.T) {
	s := busyScene(t)
	s.launch(10, streamB, "light").ran(20, 600)
	s.ask("poll", streamA, event.NotReady, 100, 200)
	s.ask("poll", streamB, event.NotReady, 300, 400, 500)
	s.ask("poll", streamB, event.Succeeded, 600)
	s.ask("poll", streamA, event.NotReady, 700)
	s.ask("poll", streamA, event.Succeeded, 1000)
	s.wantTime(wait, shares{"poll heavy poll": 900, "poll [driver] poll": 1})
}

func TestALongPollIsWhole(t *testing.T) {
	s := newScene(t)
	s.launch(0, streamA, "heavy").ran(10, 2_500_000)
	for time := int64(1000); time < 2_500_000; time += 1000 {
		s.ask("poll", streamA, event.NotReady, time)
	}
	s.ask("poll", streamA, event.Succeeded, 2_500_000)
	s.wantTime(wait, shares{"poll heavy poll": 2_499_000, "poll [driver] poll": 1})
}

func TestAPollOfAnEventBehindAHostFunction(t *testing.T) {
	s := newScene(t)
	s.call("enqueue", 0, 5, event.Call{Op: event.OpHostFunction, Stream: streamA})
	s.record(10, streamA)
	s.launch(20, streamA, "later").ran(450, 900)
	for _, time := range []int64{100, 200, 399} {
		s.call("poll", time, time+1, event.Call{Op: event.OpEventPoll, Handle: cudaEvent, Status: event.NotReady})
	}
	s.call("poll", 499, 500, event.Call{Op: event.OpEventPoll, Handle: cudaEvent})
	s.wantTime(wait, shares{"poll [host function] poll": 300, "poll [driver] poll": 100})
}
