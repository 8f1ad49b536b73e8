package attribution_test

import (
	"testing"

	"gpublame/attribution/event"
)

func TestAGraphThatIsTimedWholeGetsTheNodesThatItShowed(t *testing.T) {
	a := newScene(t)
	launch := func(time int64, flags uint32) madeCall {
		return a.call("launch_graph", time, time+5, event.Call{Op: event.OpGraphLaunch, Handle: 7, Flags: flags})
	}
	launch(0, event.ShowsNodes).node(0, "short", 10, 110).node(1, "long", 110, 410)
	// CUPTI has overwritten all but its first time with those of a later launch.
	launch(1000, event.LosesNodes).node(0, "short", 1010, 2210).node(1, "long", 2210, 2810)
	launch(2000, 0).made(2010, 2810, event.Work{Kind: event.WholeGraph})
	blame, got := a.blame(), map[string]int64{}
	for _, row := range blame.Rows {
		if row.GPUTime > 0 {
			got[a.names[row.Leaf.Kernel-1]] += row.GPUTime / us
		}
	}
	if d := blame.Devices[0]; got["short"] != 100+100+200 || got["long"] != 300+300+600 || d.Idle != 1200*us || blame.Kernels != 6 {
		t.Errorf("the kernels took %v us, %d ran, and the device is %+v", got, blame.Kernels, d)
	}
}
