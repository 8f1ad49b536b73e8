package diagnosis

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"gpublame/attribution/event"
	"gpublame/internal/testkit/madeup"
)

func syncBound(gainMs int64) *madeup.Run {
	r, work := busy()
	r.Wait(r.Sync(r.Stack(at(11), syncCall), event.Explicit, 10, gainMs), work, 500)
	r.Idle(r.Stack(at(12)), 10, gainMs)
	return r
}

func TestTheGainsOfProcessesSideBySideDoNotAddUp(t *testing.T) {
	pair := syncBound(1000).Result()
	pair.SideBySide = 2
	wantEqual(t, "gain", Analyze(pair, Options{}).Verdict.Gain, 500*ms)
}

func TestARunWithNoWaitCountsInTheMeanGain(t *testing.T) {
	fixed, _ := busy()
	merged, err := merge(syncBound(500).Result(), fixed.Result())
	if err != nil {
		t.Fatal(err)
	}
	v := Analyze(merged, Options{}).Verdict
	wantEqual(t, "gain and idle time", []time.Duration{v.Gain, v.Idle}, []time.Duration{250 * ms, 250 * ms})
}

func TestMineChangesNoFigure(t *testing.T) {
	r, _ := busy()
	for i := range 20 {
		r.Idle(r.Stack("main||/src/main.py|3", fmt.Sprintf("layer%d||/src/model.py|9", i)), 1000, 50)
	}
	all, mine := Analyze(r.Result(), Options{}), Analyze(r.Result(), Options{Mine: []string{"main.py"}})
	wantEqual(t, "verdict", all.Verdict.Bound, BoundByLaunches)
	wantEqual(t, "with --mine", []any{mine.Verdict, mine.Time}, []any{all.Verdict, all.Time})
}

func TestWhatARunLacks(t *testing.T) {
	for want, spoil := range map[string]func(*madeup.Run){
		"": func(r *madeup.Run) { r.Notices.Add(event.Notice{Kind: event.Hang, Text: "Brief.", Length: ms}) },
		"the run ended in a call that did not return":                     func(r *madeup.Run) { r.Notices.Add(event.Notice{Kind: event.Hang, Text: "Long.", Length: time.Minute}) },
		"the program crashed or was killed":                               func(r *madeup.Run) { r.Notices.Add(event.NoticeFromWords("app was killed by SIGSEGV.")) },
		"the recording is truncated":                                      func(r *madeup.Run) { r.Notices.Note(event.Truncated, "Cut.") },
		"3 GPU records matched no launch, and are under [unknown launch]": func(r *madeup.Run) { r.Blame.UnmatchedWork = 3 },
	} {
		r := syncBound(500)
		spoil(r)
		wantEqual(t, "lacks", strings.Join(analyze(t, r).Trust.Lacking(event.CallsLost), "; "), want)
	}
}
