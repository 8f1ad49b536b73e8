package attribution_test

import (
	"testing"

	"gpublame/attribution/event"
)

func TestSlowQueriesAreAWaitOnlyIfTheThreadSleepsBetweenThem(t *testing.T) {
	blocked := event.Sample{State: event.Blocked}
	for name, c := range map[string]struct {
		pause func(s actor, from int64)
		want  int64
	}{
		"asleep":         {func(s actor, from int64) { s.sample("nanosleep", blocked, from+3000, from+7000) }, 25_000 - 100},
		"working":        {func(s actor, from int64) { s.works("decode", from+3000, from+7000) }, 0},
		"reading a file": {func(s actor, from int64) { s.sample("read", blocked, from+3000, from+7000) }, 0},
		"half working":   {func(s actor, from int64) { s.works("decode", from+3000); s.sample("nanosleep", blocked, from+7000) }, 0},
		"on a peer": {func(s actor, from int64) {
			s.sample("select", event.Sample{State: event.Blocked, OnPeer: true}, from+3000)
		}, 0},
	} {
		s := newScene(t)
		s.launch(1, streamA, "heavy").ran(10, 25_000)
		for _, time := range []int64{100, 10_100, 20_100} {
			s.ask("poll", streamA, event.NotReady, time)
			c.pause(s, time)
		}
		s.ask("poll", streamA, event.Succeeded, 30_100)
		var waited int64
		for _, row := range s.blameWithLoops().Rows {
			waited += row.Wait
		}
		if waited != c.want*us {
			t.Errorf("%s: it waited %d µs, want %d", name, waited/us, c.want)
		}
	}
}

func TestAMonitorThatSleepsBetweenItsQueriesDoesNotWait(t *testing.T) {
	s := newScene(t)
	s.launch(1, streamA, "heavy").ran(10, 45_000)
	monitor := s.newThread()
	for _, time := range []int64{100, 10_100, 20_100, 30_100} {
		monitor.ask("poll", streamA, event.NotReady, time)
		monitor.sample("nanosleep", event.Sample{State: event.Blocked}, time+3000, time+7000)
	}
	for _, row := range s.blameWithLoops().Rows {
		if row.Wait > 0 {
			t.Errorf("it waited: %+v", row)
		}
	}
}
