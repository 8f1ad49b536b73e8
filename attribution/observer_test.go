package attribution_test

import (
	"testing"

	. "gpublame/attribution"
	"gpublame/attribution/event"
)

type notebook struct {
	calls []ObservedCall
	work  []ObservedWork
	waits []ObservedWait
}

func (n *notebook) ObserveCall(call ObservedCall) { n.calls = append(n.calls, call) }
func (n *notebook) ObserveWork(work ObservedWork) { n.work = append(n.work, work) }
func (n *notebook) ObserveSample(ObservedSample)  {}
func (n *notebook) ObserveWait(wait ObservedWait) { n.waits = append(n.waits, wait) }

func TestAnObserverCanLinkAWaitToItsWorkAndThatToItsLaunch(t *testing.T) {
	s := newScene(t)
	s.launch(0, streamA, "heavy").ran(10, 600)
	s.launch(10, streamB, "bystander").ran(20, 900)
	s.sync(100, 602, streamA)
	s.orphan("stray", 1000, 1100)
	var seen notebook
	engine := New(CriticalPath)
	engine.Observe(&seen)
	engine.Add(&s.run)
	engine.Finish()
	if len(seen.calls) != 3 || len(seen.work) != 3 || len(seen.waits) != 1 {
		t.Fatalf("want 3 calls, 3 pieces of work and a wait: %+v", seen)
	}
	if w := seen.waits[0]; w.Call != seen.calls[2].ID || w.Last != seen.work[0].ID || w.Start != 100*us || w.End != 602*us || w.Reason != event.Explicit {
		t.Errorf("the wait is not the third call's, for the first work: %+v", seen)
	}
	if w := seen.work[1]; w.Launch != seen.calls[1].ID || s.describe(w.Key) != "launch_bystander bystander" || w.End != 900*us || seen.work[2].Launch != 0 {
		t.Errorf("the work is not the second call's, then an orphan: %+v", seen)
	}
}
