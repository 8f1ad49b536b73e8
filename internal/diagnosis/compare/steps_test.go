package compare

import (
	"strings"
	"testing"

	"gpublame/attribution/loops"
	"gpublame/internal/diagnosis"
	"gpublame/internal/present/screen"
	"gpublame/internal/testkit/madeup"
)

func TestRunsOfDifferentLengthsCompareForEachStep(t *testing.T) {
	// Half of these steps take 5 ms more than the mean, and half 5 ms less.
	ragged := func(steps, idleMs int64) *madeup.Run {
		r, mean := madeup.Looping(steps, 1, 10, idleMs), (10+idleMs)*madeup.Ms
		r.Blame.Loops[0].Times = loops.Histogram{{steps / 2, steps / 2 * (mean - 5*madeup.Ms)}, {steps / 2, steps / 2 * (mean + 5*madeup.Ms)}}
		return r
	}
	for name, test := range map[string]struct {
		before, after *madeup.Run
		want          string
		better, worse int
	}{
		"longer":                   {madeup.Looping(20, 1, 10, 10), madeup.Looping(100, 1, 10, 10), noChange, 0, 0},
		"longer, but faster":       {madeup.Looping(20, 1, 10, 10), madeup.Looping(100, 1, 10, 5), faster, 1, 0},
		"shorter, with more syncs": {madeup.Looping(100, 1, 10, 10), madeup.Looping(20, 2, 10, 12), slower, 0, 2},
		"few ragged steps":         {ragged(20, 10), ragged(20, 12), noChange, 0, 0},
		"many ragged steps":        {ragged(2000, 10), ragged(2000, 12), slower, 0, 1},
	} {
		c, err := Runs(diagnosis.Analyze(test.before.Result(), diagnosis.Options{}), diagnosis.Analyze(test.after.Result(), diagnosis.Options{}))
		if err != nil || c.Outcome != test.want || len(c.Better) != test.better || len(c.Worse) != test.worse || len(c.Caveats) > 0 {
			t.Errorf("%s: got %+v and %v, want %s", name, c, err, test.want)
		}
	}
}

func TestASlowerHostIsToldFromAnEdit(t *testing.T) {
	hosting := func(functionsMs ...int64) *diagnosis.Report {
		return diagnosis.Analyze(madeup.Hosting(functionsMs...).Result(), diagnosis.Options{IsCompared: true})
	}
	sleeping := madeup.Hosting(12, 9, 6, 3)
	sleeping.Idle(sleeping.Stack("train||/src/train.py|93", "usleep|libc.so.6"), 100, 1000)
	for name, test := range map[string]struct {
		after    *diagnosis.Report
		headline string
		judged   int
	}{
		"all slower":              {hosting(12, 9, 6, 3), "SLOWER HOST  ", 0},
		"all faster":              {hosting(4, 3, 2, 1), "FASTER HOST  ", 0},
		"one slower":              {hosting(18, 6, 4, 2), "SLOWER  ", 1},
		"two slower":              {hosting(12, 9, 4, 2), "SLOWER  ", 2},
		"all slower, and one far": {hosting(40, 9, 6, 3), "SLOWER  ", 4},
		"all slower, and a sleep": {diagnosis.Analyze(sleeping.Result(), diagnosis.Options{IsCompared: true}), "SLOWER  ", 5},
		"a new function":          {hosting(8, 6, 4, 2, 10), "SLOWER  ", 1},
	} {
		before := hosting(8, 6, 4, 2)
		c, _ := Runs(before, test.after)
		if got := text(t, before, test.after, screen.Screen{Width: 100}); !strings.HasPrefix(got, test.headline) || len(c.Better)+len(c.Worse) != test.judged {
			t.Errorf("%s:\n%s\nwant %q, and %d things better or worse", name, got, test.headline, test.judged)
		}
	}
}
