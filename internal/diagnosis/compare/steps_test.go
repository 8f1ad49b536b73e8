package compare

import (
	"testing"

	"gpublame/attribution/loops"
	"gpublame/internal/diagnosis"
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
