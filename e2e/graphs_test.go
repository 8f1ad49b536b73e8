package e2e

import (
	"testing"

	"gpublame/internal/testkit/harness"
)

//gpublame:also sanitizers
func TestLargeGraphsKeepTheirNodesAndCapturedStacks(t *testing.T) {
	t.Parallel()
	// Besides 100 launches a thread: 5 of a graph with a host node, and 5 of one with two nodes.
	for name, large := range map[string]int64{"mixed": 105, "threads": 205} {
		p := harness.Record(t, cases(t, "graphs"), name).Succeed().Profile
		wantSum(t, p, "launches", "capture_heavy heavy", large+5)
		wantSum(t, p, "launches", "capture_light light", large*399+5)
		if len(p.Totals.Losses) > 0 {
			t.Errorf("%s lost %v", name, p.Totals.Losses)
		}
	}
}

func TestGraphsRunUnharmedOnHardware(t *testing.T) {
	needGPU(t)
	program := nvcc(t, "testdata/gpu/graphs.cu", "-O2")
	for _, name := range []string{"mixed", "update", "threads", "again", "queued"} {
		run := recordOnGPU(t, program, name).Succeed()
		wantSum(t, run.Profile, "launches", "count", int64(run.Printed(t, "kernels")))
	}
}
