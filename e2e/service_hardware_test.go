package e2e

import (
	"slices"
	"testing"
	"time"

	"gpublame/attribution/event"
	"gpublame/internal/testkit/harness"
)

func TestALiveServerOnHardware(t *testing.T) {
	needGPU(t)
	for name, flags := range map[string][]string{"full": nil, "light": {"--light"}} {
		parallel(t, name, func(t *testing.T) {
			s := startService(t, recordOnGPU(t, slices.Concat([]string{"--listen", "0", "--every", "1s", "--keep", "run.rec"}, flags,
				[]string{"python3", harness.Path(t, "testdata/gpu/service.py")})...).Within(90*time.Second))
			for s.fetch(t, "?seconds=0.5")().Sum("syncs", "do_GET step") < 2 {
			}
			began := time.Now()
			p := s.fetch(t, "?seconds=2")()
			t.Logf("a fetch of 2 s took %v\n%q\nwait:\n%s\ngpu_idle:\n%s", time.Since(began), p.Comments, p.Dump("wait", ""), p.Dump("gpu_idle", ""))
			syncs, waited := p.Sum("syncs", "do_GET step"), p.Sum("wait", "do_GET step")
			// Requests are 20 ms apart, and each takes 2 ms or more.
			if p.Totals.Wall != 2*time.Second || syncs < 20 || syncs > 100 || waited < syncs*1e6 || waited > 1e9 || p.Totals.Notices.Has(event.Lagging) {
				t.Errorf("the profile has %d syncs, and %d ns of waits", syncs, waited)
			}
			if name == "full" {
				d, paused := p.Totals.Devices[0], p.Sum("gpu_idle", "phase=pause")
				if d.Busy+d.Idle != p.Totals.Wall || p.Sum("wait", "gpu") < waited/2 || paused < int64(d.Idle)/2 {
					t.Errorf("the device has %+v, and %d ns of pauses", d, paused)
				}
			}
			run := s.stop()
			periods := wantPeriodsToAddUp(t, run.Dir)
			if t.Logf("%d periods\n%s", len(periods), run.Stderr); run.Status != 0 || len(periods) < 3 {
				t.Errorf("exit status %d", run.Status)
			}
		})
	}
}

// The real CUPTI holds back the records of a kernel that has not ended.
func TestAHangOnHardware(t *testing.T) {
	needGPU(t)
	run := recordOnGPU(t, "--every", "0.5", "--keep", "run.rec", cases(t, "service"), "hang", "4500").Succeed()
	wantHangInPeriods(t, run)
}
