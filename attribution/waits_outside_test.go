package attribution_test

import (
	"testing"

	"gpublame/attribution/event"
)

var onPeer = event.Sample{State: event.Blocked, OnPeer: true}

func (a actor) callBack(time int64, stream uint64) {
	a.call("callback", time, time+5, event.Call{Op: event.OpHostFunction, Stream: stream})
}

// Each round has a kernel of 8 ms, a wait for it, and 5 ms on the host.
func TestAThreadThatGoesOnWhenItsWorkEndsWasWaitingForIt(t *testing.T) {
	for name, await := range map[string]func(s, watcher actor, at int64){
		"a callback": func(s, _ actor, at int64) {
			s.callBack(at+5, streamA)
			s.sample("await", onPeer, at+3000, at+7000)
		},
		"another thread's sync": func(s, watcher actor, at int64) {
			s.call("record", at+5, at+10, event.Call{Op: event.OpEventRecord, Stream: streamA, Handle: cudaEvent})
			watcher.syncEvent(at+20, at+8010)
			s.sample("await", onPeer, at+3000, at+7000)
		},
		"another thread's poll": func(s, watcher actor, at int64) {
			s.do(at+9, event.Call{})
			watcher.ask("poll", streamA, event.NotReady, at+1000, at+2500, at+4000, at+5500, at+7000)
			watcher.ask("poll", streamA, event.Succeeded, at+8009)
			s.sample("await", onPeer, at+3000, at+7000)
		},
		"a spin": func(s, _ actor, at int64) {
			s.do(at+9, event.Call{})
			s.sample("await", event.Sample{State: event.Running, Spins: true}, at+3000, at+7000)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			watcher := s.newThread()
			for at := int64(100); at < 130_000; at += 13_000 {
				s.launch(at, streamA, "heavy").ran(at+10, at+8010)
				await(s, watcher, at)
				s.works("parse", at+11_000)
			}
			s.do(130_100, event.Call{})
			if got := s.rowOf(wait, "await heavy outside_cuda").Wait; got != 80*ms {
				t.Errorf("the thread waited %d ns for its kernels, want 80 ms", got)
			}
			s.wantTime(hostTime, shares{"parse": 40_000})
			s.wantGains(shares{"await": 50})
			s.wantSaved(s.fasterKernel("heavy", 2), 40)
		})
	}
}

func TestWaitsTooShortToBeSampledCountOnceOneHasBeen(t *testing.T) {
	s := newScene(t)
	for at := int64(100); at < 20_000; at += 2000 {
		s.launch(at, streamA, "heavy").ran(at+10, at+1010)
		s.callBack(at+5, streamA)
	}
	s.sample("await", onPeer, 2600)
	s.do(20_100, event.Call{})
	s.wantTime(wait, shares{"await heavy outside_cuda": 9000})
}

func TestASampleOnTheWayIntoAWaitDoesNotHideIt(t *testing.T) {
	s := newScene(t)
	for at := int64(100); at < 20_000; at += 2000 {
		s.launch(at, streamA, "heavy").ran(at+10, at+1010)
		s.callBack(at+5, streamA)
	}
	s.sample("await", onPeer, 600)
	s.works("dispatch", 18_310)
	s.do(20_100, event.Call{})
	s.wantTime(wait, shares{"await heavy outside_cuda": 9800})
}

func TestAThreadThatBlocksForSomethingElseIsNotWaitingForItsWork(t *testing.T) {
	for name, round := range map[string]func(s, other actor, at int64){
		"nothing tells it of the end": func(s, _ actor, at int64) { s.sample("await", onPeer, at+3000, at+7000) },
		"it stays blocked": func(s, _ actor, at int64) {
			s.callBack(at+5, streamA)
			s.sample("await", onPeer, at+3000, at+7000, at+10_000)
		},
		"it goes on before the end": func(s, _ actor, at int64) {
			s.callBack(at+5, streamA)
			s.sample("await", onPeer, at+3000)
			s.works("parse", at+7000)
		},
		"it blocks only once the work is over": func(s, _ actor, at int64) {
			s.callBack(at+5, streamA)
			s.sample("await", onPeer, at+8100)
		},
		"it sleeps": func(s, _ actor, at int64) {
			s.callBack(at+5, streamA)
			s.sample("await", event.Sample{State: event.Blocked}, at+3000, at+7000)
		},
		"the thread that it waits for launches kernels": func(s, other actor, at int64) {
			other.launch(at+100, streamB, "light").ran(at+110, at+200)
			other.syncDevice(at+300, at+8012)
			s.sample("await", onPeer, at+3000, at+7000)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			other := s.newThread()
			for at := int64(100); at < 130_000; at += 13_000 {
				s.launch(at, streamA, "heavy").ran(at+10, at+8010)
				round(s, other, at)
				s.works("parse", at+11_000)
			}
			for _, row := range s.blame().Rows {
				if row.Reason == event.OutsideCUDA {
					t.Errorf("%s has %+v", s.describe(row.Key), row.Values)
				}
			}
		})
	}
}
