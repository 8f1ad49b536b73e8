package attribution_test

import (
	"testing"

	"gpublame/attribution/event"
)

// deepScene has launched 600 kernels by 10 ms, with no GPU times.
func deepScene(t *testing.T) actor {
	s := untimedScene(t)
	for i := range int64(600) {
		s.launch(10*i, streamA, "tiny")
	}
	return s
}

func TestWithNoGPUTimesALongHeldLaunchFindsTheQueueFull(t *testing.T) {
	held, preempted := []event.State{event.Running, event.Running, event.Blocked}, []event.State{event.Running, event.Runnable, event.Runnable}
	for name, test := range map[string]struct {
		synced  bool
		kernel  string
		samples []event.State
		want    shares
	}{
		"held":                     {false, "tiny", held, shares{"launch_tiny [after tiny] queue_full": 12_000}},
		"preempted":                {false, "tiny", preempted, shares{}},
		"not sampled":              {false, "tiny", nil, shares{}},
		"loading a new kernel":     {false, "other", held, shares{}},
		"after the queue was seen": {true, "tiny", held, shares{"sync [after tiny]": 1}},
	} {
		t.Run(name, func(t *testing.T) {
			s := deepScene(t)
			if test.synced {
				s.sync(9000, 9001, streamA)
			}
			s.slowLaunch(10_000, 22_000, streamA, test.kernel)
			for i, state := range test.samples {
				s.sample("launching", event.Sample{State: state}, 12_000+4000*int64(i))
			}
			s.wantTime(wait, test.want)
		})
	}
}

func TestWithNoGPUTimesManyBrieflyHeldLaunchesFindTheQueueFull(t *testing.T) {
	for name, test := range map[string]struct {
		period     int64
		besidePeer bool
		want       shares
	}{
		"all the time":          {200, false, shares{"launch_tiny [after tiny] queue_full": 160 * 190}},
		"now and then":          {10_000, false, shares{}},
		"beside another thread": {200, true, shares{}},
	} {
		t.Run(name, func(t *testing.T) {
			s := deepScene(t)
			peer := s.newThread()
			for i := range int64(199) {
				start := 10_000 + i*test.period
				s.slowLaunch(start, start+190, streamA, "tiny")
				// The second sample settles it.
				if i%20 == 19 {
					s.works("launching", start+100)
				}
				if test.besidePeer {
					peer.launch(start+20, streamB, "tiny")
				}
			}
			s.wantTime(wait, test.want)
		})
	}
}

func TestSparseSamplesTakeLongerToShowAFullQueue(t *testing.T) {
	for period, want := range map[int64]shares{3900: {"launch_tiny [after tiny] queue_full": 12_000}, 11_900: {}} {
		s := deepScene(t)
		s.run.SamplePeriod = period * us
		s.slowLaunch(10_000, 22_000, streamA, "tiny")
		s.sample("launching", event.Sample{State: event.Running}, 12_000, 16_000, 20_000)
		s.wantTime(wait, want)
	}
}
