package attribution_test

import (
	"maps"
	"testing"

	. "gpublame/attribution"
	"gpublame/attribution/event"
)

// wantPhases checks the phases of the rows that have some of a value.
func (s *scene) wantPhases(value func(Values) int64, want map[string]Phase) {
	s.Helper()
	got := map[string]Phase{}
	for _, row := range s.blameWithLoops().Rows {
		if value(row.Values) != 0 && row.Leaf.Kind != event.LaunchLatency {
			got[s.describe(row.Key)] = row.Phase
		}
	}
	if !maps.Equal(got, want) {
		s.Errorf("\n got %v\nwant %v", got, want)
	}
}

// rounds launches a kernel after each stretch of something else, and waits for it.
func (a actor) rounds(now *int64, count int, kernel string, length int64, site string, sample event.Sample) {
	for range count {
		for time := int64(2000); time < length; time += 4000 {
			a.sample(site, sample, *now+time)
		}
		*now += length
		a.launch(*now, streamA, kernel).ran(*now+5, *now+105)
		a.call("await_"+kernel, *now+5, *now+105, event.Call{Op: event.OpStreamSync, Stream: streamA})
		*now += 105
	}
}

func TestWhatComesBeforeAndAfterTheLoopIsOneOff(t *testing.T) {
	s, now, running := newScene(t), int64(0), event.Sample{State: event.Running}
	s.rounds(&now, 5, "upload", 8000, "read_weights", running)
	s.rounds(&now, 1, "step", 40_000, "compile", running)
	s.rounds(&now, 100, "step", 8000, "prepare", running)
	s.rounds(&now, 1, "save", 8000, "serialise", running)
	s.wantPhases(gpuIdle, map[string]Phase{"read_weights": OneOff, "compile": OneOff, "prepare": Repeating, "serialise": OneOff})
	s.wantPhases(syncs, map[string]Phase{"await_upload": OneOff, "await_step": Repeating, "await_save": OneOff})
	s.wantPhases(waitCause, map[string]Phase{"launch_upload upload": OneOff, "launch_step step": Repeating, "launch_save save": OneOff})
	if d := s.blameWithLoops().Devices[0]; d.RepeatingBusy != 101*100*us || d.RepeatingIdle != 100*8005*us {
		t.Errorf("got %+v, want 101 kernels and 100 gaps to repeat", d)
	}
}

func TestAThreadThatAlwaysWaitsInOnePlaceHasThePhaseOfWhatItWaitsFor(t *testing.T) {
	s, now := newScene(t), int64(0)
	worker := s.newProcess(event.NoTiming)
	serve := func(steps int, kernel, code string) {
		for range steps {
			worker.works(code, now+2000)
			s.rounds(&now, 1, kernel, 3000, "take", event.Sample{State: event.Blocked, OnPeer: true})
		}
	}
	serve(3, "fill", "initialise")
	s.rounds(&now, 1, "step", 40_000, "compile", event.Sample{State: event.Running})
	serve(100, "step", "decode")
	s.wantPhases(gpuIdle, map[string]Phase{"take [meanwhile] initialise blocked": OneOff, "compile": OneOff, "take [meanwhile] decode blocked": Repeating})
}

func TestOnlySlowStepsAtTheStartAreWarmUp(t *testing.T) {
	s, now, running := newScene(t), int64(0), event.Sample{State: event.Running}
	s.rounds(&now, 5, "step", 40_000, "autotune", running)
	s.rounds(&now, 25, "step", 3000, "prepare", running)
	s.rounds(&now, 1, "step", 40_000, "checkpoint", running)
	s.rounds(&now, 1, "step", 1_200_000, "sleep", event.Sample{State: event.Blocked})
	s.rounds(&now, 1, "step", 200_000, "await_upload", event.Sample{State: event.Blocked, OnPeer: true})
	s.rounds(&now, 25, "step", 3000, "prepare", running)
	s.wantPhases(gpuIdle, map[string]Phase{
		"autotune": OneOff, "prepare": Repeating, "checkpoint": Repeating, "sleep blocked": Repeating, "await_upload blocked": Repeating,
	})
}

func TestWarmUpStepsCountAsUsualOnes(t *testing.T) {
	for name, warmUp := range map[string]func(looper){
		"a slow kernel": func(p looper) { p.kernel("main:2", 300_000) },
		"more kernels":  func(p looper) { p.repeat(30, func(p looper) { p.kernel("main:2", 10_000) }) },
		"compiling":     func(p looper) { p.kernel("main:2", 10_000); p.compute("main:2 compile:1", 300_000) },
		"slow loading":  func(p looper) { p.kernel("main:2", 10_000); p.compute("main:4 load:1", 300_000) },
	} {
		p := newLooper(t)
		for step := range 12 {
			if p.upload("main:1", 10); step < 3 {
				warmUp(p)
			} else {
				p.kernel("main:2", 10_000)
			}
			p.await("main:3")
			p.compute("main:4 load:1", 12_000)
		}
		blame := p.blameWithLoops()
		// No work follows the last step's loading.
		d, l := blame.Devices[0], blame.Loops[0]
		if l.WarmUp != 3 || (d.RepeatingBusy+ms/2)/ms != 120 || d.RepeatingIdle < 120*ms || d.RepeatingIdle > 135*ms {
			t.Errorf("%s: %d steps of warm-up leave %+v, want 12 kernels of 10 ms and 11 gaps of 12 ms", name, l.WarmUp, d)
		}
	}
}

func TestLongWaitsForNobodyAwaitRequests(t *testing.T) {
	s, now := newScene(t), int64(0)
	s.rounds(&now, 4, "step", 200_000, "next_line", event.Sample{State: event.Blocked, OnPeer: true})
	s.rounds(&now, 4, "step", 200_000, "next_batch", event.Sample{State: event.Blocked, OnPeer: true})
	s.rounds(&now, 3, "step", 30_000, "short_wait", event.Sample{State: event.Blocked, OnPeer: true})
	s.rounds(&now, 3, "step", 200_000, "read_file", event.Sample{State: event.Blocked})
	worker := s.newProcess(event.NoTiming)
	for time := now; time < now+800_000; time += 4000 {
		worker.works("decode", time)
	}
	s.rounds(&now, 4, "step", 200_000, "take", event.Sample{State: event.Blocked, OnPeer: true})
	s.wantPhases(gpuIdle, map[string]Phase{
		"next_line blocked": AwaitingRequest, "next_batch blocked": Repeating, "short_wait blocked": Repeating, "read_file blocked": Repeating,
		"take [meanwhile] decode blocked": Repeating,
	})
}

func TestOneWakeOfAListenerMakesNoServer(t *testing.T) {
	s, now := newScene(t), int64(0)
	s.run.Samples = append(s.run.Samples, event.Sample{Thread: s.newThread().thread, State: event.Blocked, OnPeer: true, OnRequest: true, Wakes: 1})
	s.rounds(&now, 16, "step", 8000, "take", event.Sample{State: event.Blocked, OnPeer: true})
	s.wantPhases(gpuIdle, map[string]Phase{"take blocked": Repeating})
	if s.blameWithLoops().Loops[0].Serves {
		t.Error("its steps are taken for requests")
	}
}

func TestAQueueIsOfRequestsIfAListenerWakesAsOften(t *testing.T) {
	for every, want := range map[int]Phase{1: AwaitingRequest, 20: Repeating} {
		s, now := newScene(t), int64(0)
		for i := range 100 {
			if i%every == 0 {
				s.wakeListener(now, true)
			}
			s.rounds(&now, 1, "step", 8000, "take", event.Sample{State: event.Blocked, OnPeer: true})
		}
		s.wantPhases(gpuIdle, map[string]Phase{"take blocked": want})
		if l := s.blameWithLoops().Loops[0]; l.Serves != (want == AwaitingRequest) || l.Serves != (l.Median() == 105*us) {
			t.Errorf("with a wake in %d: the median is %d, and Serves is %t", every, l.Median(), l.Serves)
		}
	}
}

func TestAWaitWhileTheListenerIsAtWorkIsNoPause(t *testing.T) {
	s, now := newScene(t), int64(0)
	for range 100 {
		s.wakeListener(now, true)
		s.rounds(&now, 1, "step", 8000, "ask_for_data", event.Sample{State: event.Blocked, OnPeer: true, ListenerAway: true})
	}
	s.wantPhases(gpuIdle, map[string]Phase{"ask_for_data blocked": Repeating})
	if s.blameWithLoops().Loops[0].Serves {
		t.Error("its steps are taken for requests")
	}
}

// wakeListener tells of a thread outside CUDA that a client, or else a broker, has woken.
func (a actor) wakeListener(time int64, isClient bool) {
	a.run.Samples = append(a.run.Samples, event.Sample{Time: time * us, Thread: a.thread, State: event.Blocked, OnPeer: true, OnRequest: isClient, Wakes: 1})
}

func TestABrokerBringsRequestsUnlessTheProgramTrains(t *testing.T) {
	for name, test := range map[string]struct {
		waitsIn, kernel string
		wakes           uint32 // of the launching thread
		isHandedOn      bool
		want            Phase
	}{
		"on its port":                     {"main receive", "infer", 1, false, AwaitingRequest},
		"in its library":                  {"main rd_kafka_consumer_poll", "infer", 0, false, AwaitingRequest},
		"through another thread":          {"main take", "infer", 0, true, AwaitingRequest},
		"on any other socket":             {"main receive", "infer", 0, false, Repeating},
		"inside a loader":                 {"main next_batch rd_kafka_consumer_poll", "infer", 1, false, Repeating},
		"training, on its port":           {"main receive", "adam", 1, false, Repeating},
		"training, in its library":        {"main rd_kafka_consumer_poll", "adam", 0, false, Repeating},
		"training through another thread": {"main take", "adam", 0, true, Repeating},
	} {
		t.Run(name, func(t *testing.T) {
			s, now := newScene(t), int64(0)
			for range 100 {
				if test.isHandedOn {
					s.wakeListener(now, false)
				}
				s.rounds(&now, 1, test.kernel, 8000, test.waitsIn, event.Sample{State: event.Blocked, OnPeer: true, Wakes: test.wakes})
			}
			s.wantPhases(gpuIdle, map[string]Phase{test.waitsIn + " blocked": test.want})
			if l := s.blameWithLoops().Loops[0]; l.Serves != (test.want == AwaitingRequest) {
				t.Errorf("Serves is %t", l.Serves)
			}
		})
	}
}

func TestWhatAWorkerProcessSendsIsNoRequest(t *testing.T) {
	s, now := newScene(t), int64(0)
	s.rounds(&now, 100, "infer", 8000, "receive", event.Sample{State: event.Blocked, OnPeer: true, Wakes: 1})
	worker := s.newProcess(event.NoTiming)
	for time := int64(0); time < now; time += 4000 {
		worker.works("decode", time)
	}
	s.wantPhases(gpuIdle, map[string]Phase{"receive [meanwhile] decode blocked": Repeating})
}

func TestWhatARequestBlocksOnIsNoPause(t *testing.T) {
	for _, isHandedOn := range []bool{false, true} {
		s, now := newScene(t), int64(0)
		for range 100 {
			if isHandedOn {
				s.wakeListener(now, true)
				s.sample("await", event.Sample{State: event.Blocked, OnPeer: true}, now+2000)
			} else {
				s.sample("await", event.Sample{State: event.Blocked, OnPeer: true, OnRequest: true, Wakes: 1}, now+2000)
			}
			now += 4000
			s.rounds(&now, 1, "step", 8000, "look_up", event.Sample{State: event.Blocked, OnPeer: !isHandedOn})
		}
		s.wantPhases(gpuIdle, map[string]Phase{"await blocked": AwaitingRequest, "look_up blocked": Repeating})
	}
}

func TestThreadsThatAListenerStartsAreRequests(t *testing.T) {
	for _, listens := range []bool{true, false} {
		p := newLooper(t)
		p.repeat(30, func(each looper) {
			if each.actor = p.newThread(); listens {
				p.wakeListener(p.clock.host, true)
			}
			each.step()
		})
		if l := p.blameWithLoops().Loops[0]; l.Serves != listens || l.Steps != 30 {
			t.Errorf("with a listener %t: %d steps, and Serves is %t", listens, l.Steps, l.Serves)
		}
	}
}

func TestAWaitSaysWhenOnlyTheDefaultStreamMadeItDepend(t *testing.T) {
	for explicit, want := range map[bool]Via{false: ViaDefaultStream, true: Directly} {
		s := busyScene(t)
		if explicit {
			s.record(20, streamA)
			s.awaitEvent(30, event.LegacyStream)
		}
		s.call("fetch", 100, 1010, event.Call{Op: event.OpCopy, Stream: event.LegacyStream, To: event.PinnedMemory}).copied(event.CopyDtoH, 1002, 1010)
		if heavy, own := s.rowOf(wait, "fetch heavy blocking_copy"), s.rowOf(wait, "fetch DtoH blocking_copy"); heavy.Via != want || own.Via != Directly {
			t.Errorf("with an event wait %v: the kernel is via %d and the copy via %d, want %d and %d", explicit, heavy.Via, own.Via, want, Directly)
		}
		if cause := s.rowOf(waitCause, "launch_heavy heavy blocking_copy"); cause.Waiter != event.StackID(s.id("fetch")) {
			t.Errorf("the waiter is stack %d, want that of fetch", cause.Waiter)
		}
	}
}

func TestADeviceWideCallSaysWhenItWaitedForAnotherThreadsStream(t *testing.T) {
	for stream, want := range map[uint64]Via{streamA: Directly, streamB: ViaWholeDevice} {
		s := newScene(t)
		s.launch(0, streamA, "mine").ran(10, 20)
		s.newThread().launch(30, stream, "theirs").ran(40, 900)
		s.call("free", 100, 900, event.Call{Op: event.OpFree, Handle: 0x1000})
		if got := s.rowOf(wait, "free theirs free").Via; got != want {
			t.Errorf("on stream %#x it is via %d, want %d", stream, got, want)
		}
	}
}
