package launcher

import "testing"

func TestRanksOnOneHostDifferInTheirLocalRank(t *testing.T) {
	const step = "SLURM_PROCID=9 SLURM_STEP_NUM_TASKS=16 SLURM_LOCALID=1 "
	for settings, want := range map[string]int{
		"SLURM_LOCALID=1":         0,
		step:                      1,
		"PMI_RANK=11 PMI_SIZE=16": 11,
		step + "OMPI_COMM_WORLD_RANK=11 OMPI_COMM_WORLD_SIZE=16 OMPI_COMM_WORLD_LOCAL_RANK=3": 3,
		step + "TORCHELASTIC_RUN_ID=none RANK=12 WORLD_SIZE=32 LOCAL_RANK=4":                  4,
		step + "TORCHELASTIC_RUN_ID=none RANK=1 WORLD_SIZE=2 LOCAL_RANK=1 GROUP_WORLD_SIZE=1": 19,
	} {
		if got := Find(environment(settings)).LocalRank(environment(settings)); got != want {
			t.Errorf("with %q, LocalRank = %d, want %d", settings, got, want)
		}
	}
}
