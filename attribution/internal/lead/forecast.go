package lead

import "slices"

// Forecast follows one graph from its start to its end, once for each of some sets
// of removed sites.
type Forecast struct {
	removals  []func(Site) bool
	earlier   []replayed // the stretches that the next can reach
	recorded  int64
	predicted []int64
}

type replayed struct {
	first ID
	leads [][]int64 // by set
}

// NewForecast takes a function for each set, which says whether a site is in it.
func NewForecast(removals []func(Site) bool) *Forecast {
	return &Forecast{removals: removals, predicted: make([]int64, len(removals))}
}

// Add replays the graph's next stretch.
func (f *Forecast) Add(d *Digest) {
	next := replayed{d.first, make([][]int64, len(f.removals))}
	for len(f.earlier) > 1 && isOutOfReach(f.earlier[1].first, d.first) {
		next.leads = f.earlier[0].leads
		f.earlier = slices.Delete(f.earlier, 0, 1)
	}
	removed := make([]bool, len(d.sites))
	for i, isRemoved := range f.removals {
		for place, site := range d.sites {
			removed[place] = isRemoved(site)
		}
		leads := slices.Grow(next.leads[i][:0], len(d.knots))[:len(d.knots)]
		for _, g := range d.given {
			leads[g.knot] = g.of(f.earlier[len(f.earlier)-int(g.back)].leads[i])
		}
		d.run(leads, removed)
		recorded, predicted := d.end(leads)
		next.leads[i], f.recorded, f.predicted[i] = leads, max(f.recorded, recorded), max(f.predicted[i], predicted)
	}
	f.earlier = append(f.earlier, next)
}

// End returns when the graph ended, and when it would without each set.
func (f *Forecast) End() (recorded int64, predicted []int64) {
	return f.recorded, slices.Clone(f.predicted)
}
