package gate

import (
	"fmt"
	"strings"
	"testing"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/diagnosis"
	"gpublame/internal/run"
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

func TestCountsForEachStepAreThoseOfOneRank(t *testing.T) {
	// Every rank syncs so often in each step, and the first also logs.
	job := func(ranks int, syncs int64) *diagnosis.Report {
		var merger run.Merger
		for rank := range ranks {
			r := madeup.Looping(20, syncs, 10, 10)
			r.Phase, r.Catalog.Groups[0].Rank = attribution.Repeating, fmt.Sprint("r", rank)
			if rank == 0 {
				r.Sync(r.Stack("log||/src/train.py|7", "cudaMemcpy"), event.BlockingCopy, 20, 0)
			}
			if err := merger.Add(r.Result()); err != nil {
				t.Fatal(err)
			}
		}
		merged, err := merger.Run()
		if err != nil {
			t.Fatal(err)
		}
		return diagnosis.Analyze(merged, diagnosis.Options{})
	}
	var written strings.Builder
	if _, err := WriteAllowList(&written, job(4, 1), true); err != nil || strings.Count(written.String(), "  1/step") != 2 {
		t.Fatalf("wrote %q, %v", written.String(), err)
	}
	for _, rules := range []Rules{allow(t, written.String()), {Baseline: job(4, 1)}} {
		if more, fewer := Run(job(8, 1), rules), Run(job(2, 2), rules); outcomeOf(more) != "passed" || len(fewer.Failed) != 1 {
			t.Errorf("more ranks give %+v, and fewer with more syncs each %+v", more, fewer)
		}
	}
}

func TestASlowerHostNeitherFailsNorPasses(t *testing.T) {
	hosting := func(functionsMs ...int64) *diagnosis.Report {
		return diagnosis.Analyze(madeup.Hosting(functionsMs...).Result(), diagnosis.Options{IsCompared: true})
	}
	rules := Rules{Baseline: hosting(8, 6, 4, 2)}
	if err := rules.MaxMedian.Set("5%"); err != nil {
		t.Fatal(err)
	}
	if host, edit := Run(hosting(12, 9, 6, 3), rules), Run(hosting(18, 6, 4, 2), rules); outcomeOf(host) != "unchecked" || outcomeOf(edit) != "failed" {
		t.Errorf("a slower host gives %+v, and a slower function %+v", host, edit)
	}
}
