// Package launcher tells from the environment whether this process is one of a
// job's ranks, and gives it file names that no other rank has.
package launcher

import "strconv"

// Member is a process as one of its job's ranks. The zero value is a job of one.
type Member struct {
	Rank     int
	Size     int  // 0 if the launcher does not say
	HasPeers bool // other ranks run the same command
}

// variables are those in which a launcher gives a process's rank and the job's size.
type variables struct {
	rank, size string
	// Only a launcher sets it, so rank 0 with no size is one of several too.
	trusted bool
}

// The MPIs come first, since they start their own daemons through the schedulers.
var launchers = []variables{
	{rank: "OMPI_COMM_WORLD_RANK", size: "OMPI_COMM_WORLD_SIZE", trusted: true},
	{rank: "MV2_COMM_WORLD_RANK", size: "MV2_COMM_WORLD_SIZE", trusted: true},
	{rank: "PMI_RANK", size: "PMI_SIZE", trusted: true},
	{rank: "PALS_RANKID", trusted: true},
	{rank: "FLUX_TASK_RANK", size: "FLUX_JOB_SIZE"},
	// A batch script has SLURM_PROCID and SLURM_NTASKS too, but is no step.
	{rank: "SLURM_PROCID", size: "SLURM_STEP_NUM_TASKS"},
	{rank: "PMIX_RANK", size: "SLURM_STEP_NUM_TASKS", trusted: true},
}

var torch = variables{rank: "RANK", size: "WORLD_SIZE"}

// Find reads the environment through getenv.
func Find(getenv func(string) string) Member {
	var outer Member
	for _, launcher := range launchers {
		// Open MPI sets PMIX_RANK too, and knows better whether it is alone.
		if launcher.rank == "PMIX_RANK" && getenv(launchers[0].rank) != "" {
			continue
		}
		if member := launcher.read(getenv); member.HasPeers {
			outer = member
			break
		}
	}
	inner := torch.read(getenv)
	switch {
	case !inner.HasPeers:
		return outer
	case outer.HasPeers && getenv("GROUP_WORLD_SIZE") == "1":
		// Each outer rank has started a torchrun of its own, which counts from 0.
		return Member{Rank: outer.Rank*inner.Size + inner.Rank, Size: outer.Size * inner.Size, HasPeers: true}
	case outer.HasPeers && getenv("TORCHELASTIC_RUN_ID") == "" && (getenv("LOCAL_RANK") == "" || outer.Size >= inner.Size):
		// Cluster operators set RANK once for a whole node.
		return outer
	}
	return inner
}

// LocalRank returns a number that no other rank of the job on this host has.
func (m Member) LocalRank(getenv func(string) string) int {
	if !m.HasPeers {
		return 0
	}
	names := []string{"OMPI_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "PALS_LOCAL_RANKID", "FLUX_TASK_LOCAL_ID", "SLURM_LOCALID"}
	// Nested launchers may repeat each other's numbers.
	if getenv("GROUP_WORLD_SIZE") == "1" {
		return m.Rank
	}
	if torch.read(getenv) == m {
		names = append([]string{"LOCAL_RANK"}, names...)
	}
	for _, name := range names {
		if local, err := strconv.ParseUint(getenv(name), 10, 31); err == nil {
			return int(local)
		}
	}
	return m.Rank
}

func (v variables) read(getenv func(string) string) Member {
	rank, err := strconv.ParseUint(getenv(v.rank), 10, 31)
	if err != nil {
		return Member{}
	}
	size, err := strconv.ParseUint(getenv(v.size), 10, 31)
	if err != nil || size <= rank {
		size = 0
	}
	return Member{Rank: int(rank), Size: int(size), HasPeers: rank > 0 || size > 1 || size == 0 && v.trusted}
}
