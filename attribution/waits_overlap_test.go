package attribution_test

import (
	"testing"

	. "gpublame/attribution"
	"gpublame/attribution/event"
)

func TestOverlapSplitsEachMomentAmongAllThatRan(t *testing.T) {
	s := newScene(t)
	s.policy = Overlap
	s.launch(0, streamA, "light").ran(110, 710)
	s.launch(10, streamB, "bystander").ran(310, 5000)
	s.onDevice(2).launch(20, streamC, "elsewhere").ran(410, 710)
	s.newProcess(event.FullTiming).launch(0, streamA, "theirs").ran(10, 900)
	s.sync(100, 710, streamA)
	s.wantTime(wait, shares{"sync [driver]": 10, "sync light": 200 + 50 + 100, "sync bystander": 50 + 100, "sync elsewhere": 100})
}

func TestOverlapKeepsMissingWorkUnknown(t *testing.T) {
	s := newScene(t)
	s.policy = Overlap
	s.launch(0, streamA, "lost")
	s.launch(10, streamB, "bystander").ran(20, 900)
	s.sync(100, 700, streamA)
	s.wantTime(wait, shares{"sync [unknown]": 600})
}
