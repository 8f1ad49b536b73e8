package depgraph

import "slices"

// Forecast follows one graph from its start to its end, once for each of some sets
// of removed sites.
type Forecast struct {
	removals  []func(Site) bool
	earlier   []replayed // the segments that the next can reach
	recorded  int64
	predicted []int64
}

type replayed struct {
	first ID
	saved [][]int64 // by set
}

// NewForecast takes a function for each set, which says whether a site is in it.
func NewForecast(removals []func(Site) bool) *Forecast {
	return &Forecast{removals: removals, predicted: make([]int64, len(removals))}
}

// Add replays the graph's next segment.
func (f *Forecast) Add(d *Digest) {
	next := replayed{d.first, make([][]int64, len(f.removals))}
	for len(f.earlier) > 1 && isOutOfReach(f.earlier[1].first, d.first) {
		next.saved = f.earlier[0].saved
		f.earlier = slices.Delete(f.earlier, 0, 1)
	}
	removed := make([]bool, len(d.sites))
	for i, isRemoved := range f.removals {
		for j, site := range d.sites {
			removed[j] = isRemoved(site)
		}
		saved := slices.Grow(next.saved[i][:0], len(d.joins))[:len(d.joins)]
		for _, g := range d.given {
			saved[g.join] = g.of(f.earlier[len(f.earlier)-int(g.back)].saved[i])
		}
		d.run(saved, removed)
		recorded, predicted := d.end(saved)
		next.saved[i], f.recorded, f.predicted[i] = saved, max(f.recorded, recorded), max(f.predicted[i], predicted)
	}
	f.earlier = append(f.earlier, next)
}

// End returns when the graph ended, and when it would without each set.
func (f *Forecast) End() (recorded int64, predicted []int64) {
	return f.recorded, slices.Clone(f.predicted)
}
