package html

import (
	"fmt"
	"math"
	"time"

	"gpublame/internal/diagnosis"
	"gpublame/internal/present/screen"
)

// plot is the time of each step, in a box that is 100 high. In a long run a column stands for several.
type plot struct {
	Columns     []column
	Width       int
	Top         time.Duration
	First, Last int64
}

type column struct {
	X               int
	MeanY, LongestY float64
	IsSlow          bool
	Title           string
}

func newPlot(l *diagnosis.Loop) *plot {
	if l == nil || len(l.Measured.Series.Points) == 0 {
		return nil
	}
	series, slowAbove := l.Measured.Series, l.Measured.SlowAbove()
	p := &plot{Width: len(series.Points), First: series.StepAt(0)}
	for _, point := range series.Points {
		p.Top = max(p.Top, time.Duration(point.Longest()), 1)
	}
	// One stall must not flatten the usual steps.
	const mostMedians = 5
	p.Top = min(p.Top+p.Top/10, max(mostMedians*time.Duration(l.Measured.Median()), 1))
	y := func(length int64) float64 { return math.Round(1000*max(0, 1-float64(length)/float64(p.Top))) / 10 }
	for i, point := range series.Points {
		if point.Count() == 0 {
			continue
		}
		first := series.StepAt(i)
		p.Last = first + min(point.Count(), 1<<series.Shift) - 1
		title := fmt.Sprintf("%s %s: %s", l.Unit(), screen.Number(first), screen.Duration(time.Duration(point.Mean())))
		if point.Count() > 1 {
			title = fmt.Sprintf("%ss %s to %s: mean %s, longest %s", l.Unit(), screen.Number(first), screen.Number(p.Last),
				screen.Duration(time.Duration(point.Mean())), screen.Duration(time.Duration(point.Longest())))
		}
		p.Columns = append(p.Columns, column{i, y(point.Mean()), y(point.Longest()), point.Longest() > slowAbove, title})
	}
	return p
}
