package analysis

import (
	"testing"

	"gpublame/attribution/event"
)

func TestProcessesCountAsSideBySideWhileTheyUseGPUsAtOnce(t *testing.T) {
	work := func(process event.ProcessID, start, end int64) event.Work {
		return event.Work{Process: process, Start: start, End: end}
	}
	for name, test := range map[string]struct {
		records []event.Work
		want    int
	}{
		"a pair":                 {[]event.Work{work(1, 100, 200), work(2, 110, 220), work(1, 900, 1000), work(2, 950, 1050)}, 2},
		"one after the other":    {[]event.Work{work(1, 100, 500), work(2, 510, 900), work(3, 910, 1200)}, 1},
		"one only touches a GPU": {[]event.Work{work(1, 100, 1000), work(2, 100, 101), work(2, 999, 1000)}, 1},
		"no times":               {[]event.Work{work(1, 0, 0)}, 0},
	} {
		var spans processSpans
		if spans.add(test.records); spans.sideBySide(0, 2000) != test.want {
			t.Errorf("%s: got %d, want %d", name, spans.sideBySide(0, 2000), test.want)
		}
	}
}
