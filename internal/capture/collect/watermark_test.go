package collect

import "testing"

const second = 1_000_000_000

func wantAdvance(t *testing.T, clock *watermarkClock, now, natural int64, events int, want int64) {
	t.Helper()
	if got, forced := clock.advance(now, natural, events); got != want || forced != (want != natural) {
		t.Errorf("advance(%d, %d, %d) = %d, forced = %t; want %d", now, natural, events, got, forced, want)
	}
}

func TestTheWatermarkWaitsForALongCallWhileFewEventsAreHeld(t *testing.T) {
	var clock watermarkClock
	wantAdvance(t, &clock, 2*second, second, maxHeldEvents-1, second)
	wantAdvance(t, &clock, 3*second, second, 1, second)
	wantAdvance(t, &clock, 3600*second, second, 0, second)
}

func TestTheWatermarkIsForcedOnlyAsFarAsItMust(t *testing.T) {
	var clock watermarkClock
	wantAdvance(t, &clock, 2*second, second, 10, second)
	wantAdvance(t, &clock, 3*second, second, 10, second)
	wantAdvance(t, &clock, 4*second, second, maxHeldEvents-10, 2*second-watermarkMargin)
	wantAdvance(t, &clock, 5*second, second, 11, 4*second-watermarkMargin)
}

func TestEventsBehindTheWatermarkAreNotHeld(t *testing.T) {
	var clock watermarkClock
	for now := int64(2 * second); now < 1000*second; now += second {
		wantAdvance(t, &clock, now, now-second, maxHeldEvents/2, now-second)
	}
	if len(clock.passes) > 2 {
		t.Errorf("the clock remembers %d passes, want at most 2", len(clock.passes))
	}
}

func TestTheIssuedWatermarkNeverGoesBack(t *testing.T) {
	var clock watermarkClock
	clock.issue(5)
	clock.issue(3)
	if clock.issued != 5 {
		t.Errorf("issued = %d, want 5", clock.issued)
	}
}
