package attribution_test

import (
	"reflect"
	"testing"

	"pgregory.net/rapid"

	. "gpublame/attribution"
	"gpublame/attribution/event"
)

// costs says that the recorder took some microseconds around each call.
func (s *scene) costs(each uint32) {
	for i := range s.run.Calls {
		s.run.Calls[i].Cost = max(each*us, 1)
	}
}

func (s *scene) wantSlowed(wantMs int64) {
	s.Helper()
	s.wantAbout("the program alone", s.blame().Devices[0].Slowed, wantMs)
}

// Of the 5 ms between a sync and the next launch, 1 ms is the recorder's. What it takes before the sync is hidden.
func (a actor) costlySteps() {
	for step := range int64(101) {
		start := 13_000 * step
		a.launch(start, 0, "kernel").ran(start+10, start+8000)
		a.sync(start+1005, start+8003, 0)
		a.do(start+8010, event.Call{})
	}
	a.costs(1000)
}

func TestGainIsThatOfTheProgramAlone(t *testing.T) {
	a := newScene(t)
	a.costlySteps()
	a.wantSlowed(100)
	a.wantGains(shares{"sync": 400})
	a.wantSaved(Change{}, 400, "sync")
	a.wantSaved(Change{}, 0)
	a.wantSaved(Change{Kernels: map[event.KernelID]float64{event.KernelID(a.id("kernel")): 2}}, 404)
}

func TestOnlyTheRecordersCostInTheWindowCounts(t *testing.T) {
	a := newScene(t)
	a.window(13_000*50, 13_000*60)
	a.costlySteps()
	a.wantSlowed(10)
}

func TestABusyGPUHidesTheRecordersCost(t *testing.T) {
	a := newScene(t)
	for i := range int64(100) {
		a.launch(2000*i, 0, "kernel").ran(10+5000*i, 10+5000*(i+1))
	}
	a.costs(1000)
	a.wantSlowed(0)
}

func TestASlowGraphLaunchIsTheRecordersDoing(t *testing.T) {
	a := newScene(t)
	for step := range int64(101) {
		start := 1500 * step
		launch := a.call("launch_graph", start, start+360, event.Call{Op: event.OpGraphLaunch})
		for node := range int64(400) {
			launch.node(uint32(node), "kernel", start+290+3*node, start+293+3*node)
		}
		a.sync(start+361, start+1495, 0)
	}
	a.costs(0)
	// 286 us before the first node, and 0.2 us on each.
	a.wantSlowed(37)
	a.wantAbout("the sync", total(a.blame(), gain), 1)
}

func TestAThirdOfRebuildingAGraphIsTheRecordersDoing(t *testing.T) {
	a := newScene(t)
	for step := range int64(101) {
		start := 2000 * step
		a.call("destroy", start, start+300, event.Call{Op: event.OpGraphDestroy})
		a.call("instantiate", start+300, start+900, event.Call{Op: event.OpGraphCopy})
		a.launch(start+900, 0, "kernel").ran(start+910, start+1990)
		a.sync(start+905, start+1995, 0)
	}
	a.costs(0)
	a.wantSlowed(30)
}

func TestTheRecordersCostIsTheSameHoweverTheEventsCome(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawSchedule(t, allFeatures)
		for i := range s.run.Calls {
			s.run.Calls[i].Cost = 1 + s.Uint32N(20*us)
		}
		engine := New(CriticalPath)
		for _, batch := range (delivery{batches: 6}).cut(&s.run, s.Rand) {
			engine.Add(batch)
			engine.SoFar()
		}
		if got, want := engine.Finish(), blameOf(CriticalPath, &s.run); !reflect.DeepEqual(got, want) {
			t.Fatalf("in batches the run is\n%+v\nand at once\n%+v", got, want)
		}
	})
}
