// Package launcher tells from the environment whether this process is one of a
// job's ranks, and gives it file names that no other rank has.
package launcher

import (
	_ "embed"
	"slices"
	"strconv"

	"gpublame/internal/platform/listfile"
)

// Member is a process as one of its job's ranks. The zero value is a job of one.
type Member struct {
	Rank     int
	Size     int  // 0 if the launcher does not say
	HasPeers bool // other ranks run the same command
}

// variables is a row of launchers.txt.
type variables struct {
	rank, size, local string
	// Only a launcher sets it, so rank 0 with no size is one of several too.
	trusted bool
}

//go:embed launchers.txt
var table string

var torch, launchers = readTable()

func readTable() (first variables, rest []variables) {
	var rows []variables
	for _, line := range listfile.Entries(table) {
		words := listfile.Words(line)
		rows = append(rows, variables{rank: words[0], size: words[1], local: words[2], trusted: words[3] == "always"})
	}
	return rows[0], rows[1:]
}

// RankVariables lists those from which the processes of a run take their rank labels, best first.
// One that they inherit from a job of one, such as a batch script, tells none of them apart.
func RankVariables(getenv func(string) string) []string {
	var names, inherited []string
	for _, launcher := range append([]variables{torch}, launchers...) {
		if getenv(launcher.rank) != "" && !launcher.read(getenv).HasPeers {
			inherited = append(inherited, launcher.rank)
		} else {
			names = append(names, launcher.rank)
		}
	}
	return slices.Concat(names, []string{torch.local}, inherited)
}

// Find reads the environment through getenv.
func Find(getenv func(string) string) Member {
	var outer Member
	isAlone := false
	for _, launcher := range launchers {
		// A launcher that says that it has one rank knows better than one that gives no size.
		member := launcher.read(getenv)
		if member.HasPeers && (member.Size > 0 || !isAlone) {
			outer = member
			break
		}
		isAlone = isAlone || launcher.trusted && member.Size == 1
	}
	inner := torch.read(getenv)
	switch {
	case !inner.HasPeers:
		return outer
	case outer.HasPeers && getenv("GROUP_WORLD_SIZE") == "1":
		// Each outer rank has started a torchrun of its own, which counts from 0.
		return Member{Rank: outer.Rank*inner.Size + inner.Rank, Size: outer.Size * inner.Size, HasPeers: true}
	case outer.HasPeers && getenv("TORCHELASTIC_RUN_ID") == "" && (getenv(torch.local) == "" || outer.Size >= inner.Size):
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
	// Nested launchers may repeat each other's numbers.
	if getenv("GROUP_WORLD_SIZE") == "1" {
		return m.Rank
	}
	candidates := launchers
	if torch.read(getenv) == m {
		candidates = append([]variables{torch}, launchers...)
	}
	for _, launcher := range candidates {
		if local, err := strconv.ParseUint(getenv(launcher.local), 10, 31); err == nil {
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
