package gate

import (
	"strings"
	"testing"

	"gpublame/internal/testkit/madeup"
)

func outcomeOf(r Result) string {
	switch {
	case len(r.Unchecked) > 0:
		return "unchecked"
	case len(r.Failed) > 0:
		return "failed"
	}
	return "passed"
}

func TestChecksGoByTheStep(t *testing.T) {
	base := analyze(t, madeup.Looping(20, 1, 10, 10))
	var written strings.Builder
	if _, err := WriteAllowList(&written, base, true); err != nil || !strings.Contains(written.String(), "cudaStreamSynchronize  1/step") {
		t.Fatalf("wrote %q, %v", written.String(), err)
	}
	limit := func(text string) (l Limit) {
		if err := l.Set(text); err != nil {
			t.Fatal(err)
		}
		return l
	}
	stalled, noLoop := madeup.Looping(50, 1, 10, 10), madeup.Looping(50, 1, 10, 10)
	stalled.Blame.Loops[0], noLoop.Blame.Loops = madeup.Loop(50, 20, 900), nil
	for name, test := range map[string]struct {
		run   *madeup.Run
		rules Rules
		want  string
	}{
		"a longer run":                  {madeup.Looping(100, 1, 10, 10), Rules{Baseline: base}, "passed"},
		"a shorter run with more syncs": {madeup.Looping(5, 2, 10, 10), Rules{Baseline: base}, "failed"},
		"a list for each step":          {madeup.Looping(100, 1, 10, 10), allow(t, written.String()), "passed"},
		"more than that list allows":    {madeup.Looping(5, 2, 10, 10), allow(t, written.String()), "failed"},
		"that list with no loop":        {noLoop, allow(t, written.String()), "unchecked"},
		"the median of a stalled run":   {stalled, Rules{MaxMedian: limit("21ms")}, "passed"},
		"its 99th percentile":           {stalled, Rules{MaxP99: limit("100ms")}, "failed"},
		"10% slower than the baseline":  {madeup.Looping(50, 1, 10, 12), Rules{Baseline: base, MaxMedian: limit("5%")}, "failed"},
		"a percentage of nothing":       {stalled, Rules{MaxMedian: limit("5%")}, "unchecked"},
		"a median with no loop":         {noLoop, Rules{MaxMedian: limit("1h")}, "unchecked"},
	} {
		if got := Run(analyze(t, test.run), test.rules); outcomeOf(got) != test.want {
			t.Errorf("%s: got %+v, want it %s", name, got, test.want)
		}
	}
}
