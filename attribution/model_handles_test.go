package attribution_test

import (
	"testing"

	"gpublame/attribution/event"
)

// In each of these a slow call is given an address that another thread has used and freed meanwhile.

func TestAGraphIsItsMakersOnceTheCallReturns(t *testing.T) {
	const otherExecutable = executable + 1
	for _, slow := range []event.Op{event.OpCaptureEnd, event.OpGraphCopy} {
		s := newScene(t)
		other := s.newThread()
		s.do(0, event.Call{Op: event.OpCaptureBegin, Stream: streamA})
		s.launch(10, streamA, "mine")
		other.do(0, event.Call{Op: event.OpCaptureBegin, Stream: streamB})
		other.launch(10, streamB, "theirs")
		if slow == event.OpCaptureEnd {
			s.call("other", 20, 40, event.Call{Op: slow, Stream: streamA, Other: graph})
			s.do(50, event.Call{Op: event.OpGraphCopy, Handle: graph, Other: executable})
		} else {
			s.do(16, event.Call{Op: event.OpCaptureEnd, Stream: streamA, Other: graph + 2})
			s.call("other", 20, 40, event.Call{Op: slow, Handle: graph + 2, Other: executable})
		}
		other.do(22, event.Call{Op: event.OpCaptureEnd, Stream: streamB, Other: graph})
		other.do(24, event.Call{Op: event.OpGraphCopy, Handle: graph, Other: otherExecutable})
		other.do(26, event.Call{Op: event.OpGraphCopy, Handle: graph, Other: executable})
		other.do(28, event.Call{Op: event.OpGraphDestroy, Handle: executable})
		other.do(30, event.Call{Op: event.OpGraphDestroy, Handle: graph})
		s.launchGraph(100).node(0, "mine", 110, 200)
		other.call("replay", 100, 105, event.Call{Op: event.OpGraphLaunch, Stream: streamB, Handle: otherExecutable}).node(0, "theirs", 110, 200)
		s.wantCount(launches, shares{"replay [captured] launch_mine mine": 1, "replay [captured] launch_theirs theirs": 1})
	}
}

func TestAStreamIsItsMakersOnceTheCallReturns(t *testing.T) {
	s := newScene(t)
	other := s.newThread()
	other.create(0, streamA, event.NonBlockingStream)
	s.call("other", 10, 30, event.Call{Op: event.OpStreamCreate, Other: streamA})
	other.do(20, event.Call{Op: event.OpStreamDestroy, Stream: streamA})
	s.launch(40, streamA, "blocking").ran(50, 300)
	s.sync(100, 300, event.LegacyStream)
	s.wantTime(wait, shares{"sync blocking": 200})
}

func TestPoolMemoryIsItsMakersOnceTheCallReturns(t *testing.T) {
	const memory = 0x1000
	s := newScene(t)
	other := s.newThread()
	other.do(0, event.Call{Op: event.OpAlloc, Stream: streamB, Other: memory})
	s.call("other", 10, 14, event.Call{Op: event.OpAlloc, Stream: streamA, Other: memory})
	other.do(11, event.Call{Op: event.OpRelease, Stream: streamB, Handle: memory})
	s.call("free", 20, 25, event.Call{Op: event.OpFree, Handle: memory})
	s.wantCount(syncs, shares{})
}
