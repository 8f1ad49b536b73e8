package depgraph

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// The reference works out the lead of every moment of the whole graph.
func TestDigestsForecastAsTheWholeGraphDoes(t *testing.T) {
	const moments, sites = 5 * reach, 4
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		var (
			g        Graph
			tracks   [3]Track
			removals []func(Site) bool
			sum      int64
		)
		for set := range 1 << sites {
			removals = append(removals, func(site Site) bool { return set>>site&1 != 0 })
		}
		forecast, saved, want := NewForecast(removals), make([][1 << sites]int64, 1, moments+1), make([]int64, 1<<sites)
		cause := func() Cause {
			far := []int{2, 2, 3, 40, 2 * reach}[random.IntN(2+int(seed)%4)]
			return Cause{g.Last() - min(g.Last(), ID(random.IntN(far))), random.Int64N(2) * (random.Int64N(1000) - 10)}
		}
		var last [len(tracks)]Event
		for id := ID(1); id <= moments; id++ {
			a, b, removal := cause(), cause(), Removal{Site: Site(random.IntN(sites)), Saves: random.Int64N(1000), Account: Account{Sum: &sum}}
			w, isRemovable := g.AddWait(a.From), random.IntN(30) == 0
			if g.Set(id, a, b); isRemovable {
				g.MakeRemovable(w, removal)
			}
			var lead [1 << sites]int64
			first, second := &saved[id-min(id-a.From, reach)], &saved[id-min(id-b.From, reach)]
			for set, isRemoved := range removals {
				if lead[set] = min(first[set]+a.Slack, second[set]+b.Slack); isRemovable && isRemoved(removal.Site) {
					lead[set] = first[set] + removal.Saves
				}
			}
			saved = append(saved, lead)
			track := random.IntN(len(tracks))
			last[track] = g.At(id, 1e6*int64(id))
			g.Extend(&tracks[track], last[track])
			if random.IntN(reach/3) != 0 && id < moments {
				continue
			}
			g.Cut(1)
			forecast.Add(g.Digest(nil))
			for _, end := range last {
				for set := range want {
					want[set] = max(want[set], end.Time-saved[end.ID][set])
				}
			}
			if _, got := forecast.End(); !slices.Equal(got, want) {
				t.Fatalf("seed %d, after %d moments: predicted %v, want %v", seed, id, got, want)
			}
		}
	}
}
