package attribution_test

import (
	"testing"

	"gpublame/attribution/event"
)

func TestACollectiveThatHangsIsKnownWithoutItsName(t *testing.T) {
	const reduce = "ncclDevKernel_AllReduce"
	for name, c := range map[string]struct {
		site, record string
		sync         event.Status
		want         string
	}{
		"by its stack's last launch": {"launch_" + reduce, "", event.Unfinished, reduce},
		"by the call":                {"main ncclAllGather ncclLaunchKernel cuLaunchKernel", "", event.Unfinished, "ncclAllGather"},
		"by a record with no times":  {"elsewhere", reduce, event.Unfinished, reduce},
		"another kernel":             {"elsewhere", "", event.Unfinished, ""},
		"a lost record":              {"launch_" + reduce, "", event.Succeeded, ""},
	} {
		s := newScene(t)
		s.launch(0, streamA, reduce).ran(10, 100)
		launch := s.call(c.site, 200, 205, event.Call{Op: event.OpKernel, Stream: streamA})
		if c.record != "" {
			launch.made(0, 0, event.Work{Kernel: event.KernelID(s.id(c.record))})
		}
		s.call("sync", 300, 2_000_000, event.Call{Op: event.OpContextSync, Status: c.sync})
		s.cover(3_000_000, event.Ended)
		var got string
		if stuck := s.blameWithLoops().Logs[0].Stuck; stuck != nil {
			got = stuck.Kernel
		}
		if got != c.want {
			t.Errorf("%s: it is stuck in %q, want %q", name, got, c.want)
		}
	}
}
