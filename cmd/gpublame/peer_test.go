package main

import (
	"path/filepath"
	"testing"

	"gpublame/internal/harness"
)

func TestAProfilerWithItsOwnCUPTIGetsAllItsRecords(t *testing.T) {
	second := harness.WriteFile(t, t.TempDir(), "libcupti.so", harness.ReadFile(t, filepath.Join(harness.Simulation(t).CUPTI, "libcupti.so.13")))
	run := harness.Record(t, compileLocal(t, "peer", []string{"peer.c"}, "-ldl"), second).Succeed()
	if run.Stdout != "3\n" {
		t.Errorf("the profiler got %q records, want 3", run.Stdout)
	}
	wantNotice(t, run.Profile, "a profiler of its own")
	// The kernel that was running at the handover is not lost.
	if err := run.Profile.Check(harness.Answer{SampleType: "gpu_time", Words: "before_peer work", Want: 20}); err != nil {
		t.Error(err)
	}
}
