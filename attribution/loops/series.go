package loops

import "slices"

// Series is the times of steps in their order. Once there are too many, each point stands
// for several: point i has the steps whose number, shifted right by Shift, is First+i.
type Series struct {
	First  int64   `json:"first,omitempty"`
	Shift  uint8   `json:"shift,omitempty"`
	Points []Point `json:"points"`
}

// Point is a count of steps, the sum of their times, and the longest.
type Point [3]int64

// Count is how many steps the point has.
func (p Point) Count() int64 { return p[0] }

// Mean is the time of one of the point's steps, or 0 if it has none.
func (p Point) Mean() int64 { return p[1] / max(p[0], 1) }

// Longest is the time of the point's longest step.
func (p Point) Longest() int64 { return p[2] }

func (p *Point) add(more Point) { p[0], p[1], p[2] = p[0]+more[0], p[1]+more[1], max(p[2], more[2]) }

// StepAt returns the number of a point's first step.
func (s Series) StepAt(point int) int64 { return (s.First + int64(point)) << s.Shift }

func (s *Series) add(number int64, steps Point) {
	if i := number>>s.Shift - s.First; uint64(i) < uint64(len(s.Points)) {
		s.Points[i].add(steps)
		return
	}
	if len(s.Points) == 0 {
		s.First = number >> s.Shift
	}
	for max(number>>s.Shift+1, s.First+int64(len(s.Points)))-min(number>>s.Shift, s.First) > mostPoints {
		s.halve()
	}
	at := number >> s.Shift
	if at < s.First {
		s.Points, s.First = slices.Insert(s.Points, 0, make([]Point, s.First-at)...), at
	}
	for at-s.First >= int64(len(s.Points)) {
		s.Points = append(s.Points, Point{})
	}
	s.Points[at-s.First].add(steps)
}

func (s *Series) halve() {
	old, odd := s.Points, int(s.First%2)
	s.First, s.Shift, s.Points = s.First/2, s.Shift+1, make([]Point, (len(old)+odd+1)/2, cap(old))
	for i, point := range old {
		s.Points[(i+odd)/2].add(point)
	}
}

// With returns the series of the steps of both.
func (s Series) With(more Series) Series {
	sum := Series{Shift: max(s.Shift, more.Shift)}
	for _, from := range []Series{s, more} {
		for i, point := range from.Points {
			if point[0] > 0 {
				sum.add(max(from.StepAt(i), 0), point)
			}
		}
	}
	return sum
}

// Drift returns the usual time of a step in the first fifth of the series and in the last,
// if steps get clearly and steadily slower in between.
func (s Series) Drift() (first, last int64, drifts bool) {
	const fifths, fewestPoints = 5, 20
	var means []int64
	for _, point := range s.Points {
		if point[0] > 0 {
			means = append(means, point.Mean())
		}
	}
	if len(means) < fewestPoints {
		return 0, 0, false
	}
	// Noise only lengthens steps, so the trend is that of the quicker ones.
	var medians, quick [fifths]int64
	for i := range medians {
		fifth := slices.Sorted(slices.Values(means[i*len(means)/fifths : (i+1)*len(means)/fifths]))
		medians[i], quick[i] = fifth[len(fifth)/2], fifth[len(fifth)/4]
		if i > 0 && quick[i] < quick[i-1]-quick[i-1]/20 {
			return 0, 0, false
		}
	}
	first, last = medians[0], medians[fifths-1]
	return first, last, quick[fifths-1] > first+first/5
}
