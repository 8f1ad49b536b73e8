package diagnosis

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/present/screen"
	"gpublame/internal/run"
	"gpublame/internal/symbols/python"
	"gpublame/internal/testkit/madeup"
)

func reportOnRanks(t *testing.T, count, mostSamples int, rank func(number int) *madeup.Run) *Report {
	t.Helper()
	var runs []*run.Run
	for number := range count {
		runs = append(runs, rank(number).Result())
	}
	return reportOnRuns(t, mostSamples, runs)
}

func reportOnRuns(t *testing.T, mostSamples int, runs []*run.Run) *Report {
	t.Helper()
	merger, reader := run.Merger{MostRows: mostSamples}, NewRankReader(nil)
	var options Options
	for _, p := range runs {
		options.Ranks = append(options.Ranks, reader.Read(p)...)
		if err := merger.Add(p); err != nil {
			t.Fatal(err)
		}
	}
	merged, err := merger.Run()
	if err != nil {
		t.Fatal(err)
	}
	return Analyze(merged, options)
}

func stalling(r *madeup.Run, frame string, gaps, ms int64) *madeup.Run {
	r.Idle(r.Stack("train||/src/train.py|12", frame), gaps, ms)
	return r
}

const augment = "augment||/src/data.py|40"

func lateAt(late ...int) func(int) *madeup.Run {
	return func(number int) *madeup.Run {
		for _, rank := range late {
			if number == rank {
				return stalling(madeup.Rank(number, 1000, 100), augment, madeup.Steps, 600)
			}
		}
		return madeup.Rank(number, 1000, 700)
	}
}

func TestRanksAreCompared(t *testing.T) {
	for name, c := range map[string]struct {
		count int
		rank  func(number int) *madeup.Run
		want  string
	}{
		"one of many":  {64, lateAt(37), "late_rank [37] 600ms: host_code data.py:40 augment 600ms 0s"},
		"one of two":   {2, lateAt(0), "late_rank [0] 600ms: host_code data.py:40 augment 600ms 0s"},
		"a whole node": {4, lateAt(2, 3), "late_rank [2 3] 600ms: host_code data.py:40 augment 600ms 0s"},
		"the same code, but slower": {4, func(n int) *madeup.Run {
			slow := int64(n / 3 * 300)
			return stalling(madeup.Rank(n, 1000, 900-slow), augment, madeup.Steps, 500+slow)
		}, "late_rank [3] 300ms: host_code data.py:40 augment 800ms 500ms"},
		"a longer kernel": {4, func(n int) *madeup.Run { return madeup.Rank(n, 1000+int64(n/3*400), 500-int64(n/3*400)) },
			"late_rank [3] 400ms: gpu_work train.py:20 train 1.4s 1s"},
		"collections in turn": {8, func(n int) *madeup.Run {
			own := int64(4 + n%3)
			return stalling(madeup.Rank(n, 1000, 100+20*(39-own)), python.FrameGC, own, 20*own)
		}, "shared_cause [] 562ms: gc unknown code 98ms 0s"},
		"a stall in the same steps": {8, func(n int) *madeup.Run { return stalling(madeup.Rank(n, 1000, 100), augment, 5, 300) }, "balanced [] 0s:"},
		"long transfers":            {8, func(n int) *madeup.Run { return madeup.Rank(n, 1000, 3000+int64(10*n)) }, "balanced [] 0s:"},
		"a late start":              {4, func(n int) *madeup.Run { return madeup.Rank(n, 1000, 900-int64(n/3*800)) }, "unexplained [] 0s:"},
		"one early rank":            {4, lateAt(0, 1, 2), "unexplained [] 0s:"},
		"waiters that no sample caught": {4, func(n int) *madeup.Run {
			r := madeup.Rank(n, 1000, 0)
			switch n {
			case 1:
				stalling(r, "PMPI_Allreduce|lib/libmpi.so.40", madeup.Steps, 900)
			case 2:
				stalling(r, augment, madeup.Steps, 900)
			default:
				launch := r.Stack("train||/src/train.py|20", "cudaLaunchKernel")
				r.Row(attribution.Key{Stack: launch, Leaf: event.Leaf{Kind: event.Unsampled}}, attribution.Values{GPUIdle: 900 * madeup.Ms, Gaps: madeup.Steps})
			}
			return r
		}, "late_rank [2] 900ms: host_code data.py:40 augment 900ms 0s"},
		"no collective": {4, func(n int) *madeup.Run { return madeup.Rank(n, 1000+int64(500*n), 0) }, "no_collective [] 0s:"},
	} {
		r := reportOnRanks(t, c.count, 0, c.rank).Ranks
		got := fmt.Sprintf("%s %v %v:", r.Balance, r.Late, r.Cost.Round(time.Millisecond))
		for _, cause := range r.Causes {
			got += fmt.Sprintf(" %s %v %v %v", cause.Pattern, cause.Site, cause.Time.Round(time.Millisecond), cause.Others)
		}
		wantEqual(t, name, got, c.want)
	}
}

func TestDataParallelWaitsForOtherRanksOnlyWhileItIsBlocked(t *testing.T) {
	for state, want := range map[event.State]string{event.Blocked: patternPeers, event.Running: patternCode} {
		r := madeup.Rank(0, 1000, 0)
		stack := r.Stack("train||/src/train.py|22", "c10d::Reducer::finalize_backward|libtorch_cpu.so")
		r.Row(attribution.Key{Stack: stack, State: state}, attribution.Values{GPUIdle: 900 * madeup.Ms, Gaps: madeup.Steps})
		wantEqual(t, "pattern", analyze(t, r).IdleCauses[0].Pattern, want)
	}
}

func TestRepeatsOfOneRankAreNotCompared(t *testing.T) {
	if r := reportOnRanks(t, 3, 0, func(n int) *madeup.Run { return madeup.Rank(0, 1000, int64(500*n)) }).Ranks; r != nil {
		t.Errorf("ranks = %+v, want none", r)
	}
}

func TestRanksOfAnEarlierJobAndMissingOnesAreNamed(t *testing.T) {
	r := reportOnRanks(t, 6, 0, func(n int) *madeup.Run {
		run := lateAt(5)(n + min(n, 1))
		if n < 3 {
			run.StartUnixNs = int64(time.Hour)
		}
		return run
	})
	wantEqual(t, "comparison", fmt.Sprint(r.Ranks.Balance, r.Ranks.LeftOut, r.Ranks.Missing), "balanced[4 5 6] [1]")
	if notices := strings.Join(r.Trust.Notices, "\n"); !strings.Contains(notices, "of r4-r6, are of another job") || !strings.Contains(notices, "of r1 in") {
		t.Errorf("notices = %s; want them to name r4-r6 and r1", notices)
	}
}

func TestMissingHighestRanksAreNamed(t *testing.T) {
	r := reportOnRanks(t, 3, 0, func(n int) *madeup.Run {
		run := lateAt(5)(n)
		run.JobSize = 5
		return run
	})
	wantEqual(t, "missing", fmt.Sprint(r.Ranks.Missing), "[3 4]")
}

func TestPoolingRanksChangesNoFinding(t *testing.T) {
	apart, pooled := reportOnRanks(t, 20, 0, lateAt(7)), reportOnRanks(t, 20, 30, lateAt(7))
	if len(apart.Findings) < 2 || !strings.Contains(fmt.Sprint(pooled.Trust.Notices), "too many") {
		t.Fatalf("findings = %v, notices = %q; want a wait and idle time, and pooled ranks", apart.Findings, pooled.Trust.Notices)
	}
	pooled.Trust.Notices = apart.Trust.Notices
	wantEqual(t, "report", pooled, apart)
}

func TestManyFilesAreNamedByAGlob(t *testing.T) {
	for paths, want := range map[string]string{
		"x.r0.gz x.r1.gz x.r10.gz": "x.r*.gz", "out/0/x out/1/x out/2/x": "out/*/x", "a/1 b/2": "*/*", "$a1 $a2": `"\$a"*""`, "é è": "*",
	} {
		wantEqual(t, paths, screen.ShellGlob(commonGlob(strings.Fields(paths))), want)
	}
}
