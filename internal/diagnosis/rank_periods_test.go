package diagnosis

import (
	"io"
	"testing"
	"time"

	"gpublame/attribution"
	"gpublame/internal/run"
	replay "gpublame/internal/run/analysis"
	"gpublame/internal/testkit/madeup"
)

// periodsOf cuts a job's run at some chunks' watermarks.
func periodsOf(t *testing.T, job *madeup.Simulated, every time.Duration) (periods []*run.Run) {
	reader := madeup.Reopened(t, func(out io.Writer) error { return job.Record(out) })
	a := replay.New(attribution.CriticalPath)
	var period *replay.Period
	var edge, watermark int64
	for chunk := range reader.Chunks {
		if period != nil && chunk.Run == nil && watermark > edge+int64(every) && chunk.Events.Watermark > watermark && chunk.Events.Watermark < 1<<60 {
			edge = chunk.Events.Watermark
			chunk.Events.Boundaries = []int64{edge}
		}
		watermark = chunk.Events.Watermark
		if a.Add(chunk); period == nil {
			a.OnBoundary(func(int64) { periods, period = append(periods, period.End().Run()), a.BeginPeriod() })
			period = a.BeginPeriod()
		}
	}
	return periods
}

func TestAPeriodHasOnlyItsOwnWaitsForALateRank(t *testing.T) {
	job := madeup.Cluster{Ranks: 3, Steps: 200, Step: func(p *madeup.Program, _ int) {
		if p.Rank == 1 {
			p.Host("decode", 30)
		}
		p.Kernel(0, "gemm", 9)
		p.Collective(0, "ncclDevKernel_AllReduce", "world", 3, 1)
		p.Sync("read_loss")
	}}.Run()
	periods := periodsOf(t, job, time.Second)
	if len(periods) < 3 {
		t.Fatalf("%d periods, want at least 3", len(periods))
	}
	var later run.Sequence
	for _, period := range periods[1:] {
		if err := later.Add(period); err != nil {
			t.Fatal(err)
		}
	}
	for i, r := range append(periods, later.Run()) {
		ranks := Analyze(r, Options{}).Ranks
		if share := float64(ranks.Cost) / float64(ranks.Span); ranks.Balance != LateRank || share < 0.7 || share > 0.8 {
			t.Errorf("run %d is %s, and waits %v of %v, want a late rank and three quarters", i, ranks.Balance, ranks.Cost, ranks.Span)
		}
	}
}
