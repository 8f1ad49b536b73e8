package lead

import "slices"

// Forecast follows one graph from its start to its end, once for each of some sets
// of removed sites.
type Forecast struct {
	removals  []func(Site) bool
	earlier   [][]int64 // the leads that the next stretch can reach
	recorded  int64
	predicted []int64
}

// NewForecast takes a function for each set, which says whether a site is in it.
func NewForecast(removals []func(Site) bool) *Forecast {
	return &Forecast{removals: removals, earlier: make([][]int64, len(removals)), predicted: make([]int64, len(removals))}
}

func (f *Forecast) replay(s *stretch) {
	sites := s.placeSites()
	leads, removed := make([]int64, reach+len(s.moments)), make([]bool, len(sites))
	for i, isRemoved := range f.removals {
		for place, site := range sites {
			removed[place] = isRemoved(site)
		}
		copy(leads[reach-len(f.earlier[i]):], f.earlier[i])
		s.run(leads, removed)
		recorded, predicted := s.end(leads)
		f.recorded, f.predicted[i] = max(f.recorded, recorded), max(f.predicted[i], predicted)
		kept := min(reach, len(f.earlier[i])+len(s.moments))
		f.earlier[i] = append(f.earlier[i][:0], leads[len(leads)-kept:]...)
	}
}

// End returns when the graph ended, and when it would without each set.
func (f *Forecast) End() (recorded int64, predicted []int64) {
	return f.recorded, slices.Clone(f.predicted)
}
