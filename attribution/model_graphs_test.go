package attribution_test

import (
	"testing"

	"gpublame/attribution/event"
)

func (a actor) launchGraph(time int64) madeCall {
	return a.call("replay", time, time+5, event.Call{Op: event.OpGraphLaunch, Stream: streamA, Handle: executable})
}

// instantiate ends a capture, and keeps only the executable graph.
func (a actor) instantiate(time int64, stream uint64) {
	a.do(time, event.Call{Op: event.OpCaptureEnd, Stream: stream, Other: graph})
	a.do(time+2, event.Call{Op: event.OpGraphCopy, Handle: graph, Other: executable})
	a.do(time+4, event.Call{Op: event.OpGraphDestroy, Handle: graph})
}

func TestOnlyTheLongestBranchOfAGraphIsBlamed(t *testing.T) {
	s := newScene(t)
	s.launch(0, streamA, "before").ran(10, 100)
	s.launchGraph(10).node(0, "root", 101, 200).node(1, "short", 201, 300).node(2, "long", 202, 700).node(3, "join", 699, 800)
	s.sync(50, 800, streamA)
	s.wantTime(waitCause, shares{"launch_before before": 50, "replay root": 100, "replay long": 500, "replay join": 100})
	s.wantCount(launches, shares{"launch_before before": 1, "replay root": 1, "replay short": 1, "replay long": 1, "replay join": 1})
}

func TestANodeIsShownWithTheStackThatCapturedIt(t *testing.T) {
	s := newScene(t)
	s.do(0, event.Call{Op: event.OpCaptureBegin, Stream: streamA})
	s.launch(10, streamA, "root")
	s.record(20, streamA)
	s.awaitEvent(30, streamB)
	s.launch(40, streamB, "forked")
	s.launch(50, streamA, "replaced")
	s.instantiate(60, streamA)
	s.launchGraph(100).node(0, "root", 110, 200).node(1, "forked", 200, 300).node(2, "other", 300, 400)
	s.launch(110, streamB, "plain").ran(120, 130)
	s.wantCount(launches, shares{
		"replay [captured] launch_root root": 1, "replay [captured] launch_forked forked": 1, "replay other": 1, "launch_plain plain": 1,
	})
	if lost := s.blame().UntimedLaunches; lost != 0 {
		t.Errorf("%d launches have no times, want 0", lost)
	}
}

func TestAllocationsInACaptureAreNodes(t *testing.T) {
	for _, stream := range []uint64{streamA, event.PerThreadStream} {
		s := newScene(t)
		s.do(0, event.Call{Op: event.OpCaptureBegin, Stream: stream})
		s.do(10, event.Call{Op: event.OpAlloc, Stream: stream})
		s.launch(20, stream, "first")
		s.do(30, event.Call{Op: event.OpRelease, Stream: stream})
		s.do(32, event.Call{Op: event.OpAlloc, Stream: event.LegacyStream}) // cuMemAlloc has no stream
		s.newThread().do(34, event.Call{Op: event.OpAlloc, Stream: event.PerThreadStream})
		s.launch(40, stream, "second")
		s.instantiate(50, stream)
		s.launchGraph(100).node(1, "first", 110, 200).node(3, "second", 200, 300)
		s.wantCount(launches, shares{"replay [captured] launch_first first": 1, "replay [captured] launch_second second": 1})
	}
}

func TestACapturedCopyIsNoSyncPoint(t *testing.T) {
	s := newScene(t)
	s.do(0, event.Call{Op: event.OpCaptureBegin, Stream: streamA})
	s.call("fetch", 10, 15, event.Call{Op: event.OpCopyAsync, Stream: streamA, To: event.PageableMemory})
	s.wantCount(syncs, shares{})
}

func TestACaptureThatFailsStillEnds(t *testing.T) {
	s := untimedScene(t)
	s.do(2, event.Call{Op: event.OpCaptureBegin, Stream: streamA})
	s.do(10, event.Call{Op: event.OpCaptureEnd, Stream: streamA, Status: event.Failed})
	s.launch(20, streamA, "real")
	s.wantCount(launches, shares{"launch_real [after real]": 1})
}
