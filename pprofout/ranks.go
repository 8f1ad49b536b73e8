package pprofout

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/google/pprof/profile"
)

const pooledComment = "pooled ranks: "

// RanksOf returns the rank labels of the samples that launch work.
func RanksOf(p *profile.Profile) []string {
	ranks := map[string]bool{}
	if launches := Column(p, TypeLaunches); launches >= 0 {
		for _, sample := range p.Sample {
			if rank := sample.Label[LabelRank]; sample.Value[launches] > 0 && len(rank) > 0 {
				ranks[rank[0]] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(ranks))
}

// PooledRanks counts the ranks of a merge that was too large to label them, and is 0 for any other profile.
func PooledRanks(p *profile.Profile) int {
	for _, comment := range p.Comments {
		if value, found := strings.CutPrefix(comment, pooledComment); found {
			count, _ := strconv.ParseUint(value, 10, 31)
			return int(count)
		}
	}
	return 0
}
