package e2e

import (
	"testing"

	"gpublame/internal/testkit/harness"
)

func TestABatchScriptsOwnRankHidesNoLocalRank(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	script := `LOCAL_RANK=0 "$0" after & LOCAL_RANK=1 "$0" after & FLUX_TASK_RANK=2 LOCAL_RANK=0 "$0" after; wait`
	p := harness.Record(t, "sh", "-c", script, family(t)).With("SLURM_JOB_ID=7", "SLURM_PROCID=0", "SLURM_NTASKS=8").Succeed().Profile
	wantLaunches(t, p, map[string]int64{"": 27, "rank=r0": 9, "rank=r1": 9, "rank=r2": 9})
}
