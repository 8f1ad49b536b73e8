package diagnosis

import (
	"testing"
	"time"

	"gpublame/attribution/event"
	"gpublame/internal/run"
)

func TestAStallIsAHangIfItIsLongForItsRun(t *testing.T) {
	const s = time.Second
	for name, c := range map[string]struct {
		span, stall time.Duration
		loop        Loop
		want        bool
	}{
		"most of the run":           {s, 3 * s, Loop{Steps: 100, Median: 10 * ms}, true},
		"a first checkpoint":        {60 * s, 3 * s, Loop{Steps: 100, Median: 10 * ms}, false},
		"minutes, after hours":      {10 * time.Hour, 300 * s, Loop{Steps: 100, Median: s}, true},
		"one of its long steps":     {9 * s, 3 * s, Loop{Steps: 3, Median: 3 * s}, false},
		"as an earlier checkpoint":  {9 * s, 3 * s, Loop{Steps: 100, Median: 10 * ms, Slow: []SlowStep{{Step: 50, Time: 4 * s}}}, false},
		"as the step that it is in": {9 * s, 3 * s, Loop{Steps: 100, Median: 10 * ms, Slow: []SlowStep{{Step: 99, Time: 4 * s}}}, true},
	} {
		a := analysis{run: new(run.Run), span: c.span}
		a.run.Notices.Add(event.Notice{Kind: event.Stalled, Text: "Still.", Length: c.stall})
		wantEqual(t, name, a.mishap(&Report{Loops: []Loop{c.loop}}) != nil, c.want)
	}
}
