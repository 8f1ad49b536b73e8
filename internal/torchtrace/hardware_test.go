package torchtrace_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/diagnosis"
	"gpublame/internal/run"
	"gpublame/internal/run/analysis"
	"gpublame/internal/torchtrace"
)

// These tests replay what a real GPU gave; see the README beside the files.

func contents(t testing.TB, name string) []byte {
	t.Helper()
	data, err := os.ReadFile("../../testdata/torch-traces/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func replayFile(t *testing.T, name string) *run.Run {
	t.Helper()
	r := replay(t, string(contents(t, name+".json.gz")))
	if len(r.Losses) > 0 {
		t.Errorf("%s has losses: %v", name, r.Losses)
	}
	return r
}

func isNear(got, want time.Duration, percent time.Duration) bool {
	return (got - want).Abs() <= want*percent/100
}

func siteOf(t *testing.T, r *diagnosis.Report, operator string) diagnosis.WaitSite {
	t.Helper()
	i := slices.IndexFunc(r.WaitSites, func(site diagnosis.WaitSite) bool { return site.Operator == operator })
	if i < 0 {
		t.Fatalf("no wait in %s among %v", operator, r.WaitSites)
	}
	return r.WaitSites[i]
}

// withCostsLeftIn replays a trace as a recording whose calls have no costs is replayed.
func withCostsLeftIn(t *testing.T, name string) *run.Run {
	t.Helper()
	reader, err := torchtrace.NewReader(bytes.NewReader(contents(t, name+".json.gz")))
	if err != nil {
		t.Fatal(err)
	}
	a := analysis.New(attribution.CriticalPath)
	for chunk := range reader.Chunks {
		for i := range chunk.Events.Calls {
			chunk.Events.Calls[i].Cost = 0
		}
		a.Add(chunk)
	}
	return a.Run()
}

func TestATraceAndARecordingOfOneProgramAgree(t *testing.T) {
	const bareRun = 124800 * us
	measuredGains := map[string]time.Duration{"aten::item": 31450 * us, "aten::index": 10650 * us}
	whole, err := analysis.Replay(bytes.NewReader(contents(t, "train.rec")), attribution.CriticalPath)
	if err != nil {
		t.Fatal(err)
	}
	recorded := report(whole)
	for _, name := range []string{"stacks", "operators"} {
		r := replayFile(t, name)
		// The recording's calls have no costs, so its gains include the recorder's, and the trace's must too.
		traced, withCosts := report(r), report(withCostsLeftIn(t, name))
		if traced.Verdict.Bound != recorded.Verdict.Bound || traced.Syncs != recorded.Syncs || traced.Launches != recorded.Launches {
			t.Errorf("%s: %v with %d syncs and %d launches, want %v, %d and %d", name,
				traced.Verdict.Bound, traced.Syncs, traced.Launches, recorded.Verdict.Bound, recorded.Syncs, recorded.Launches)
		}
		for operator, measured := range measuredGains {
			got, want := siteOf(t, withCosts, operator), siteOf(t, recorded, operator)
			if got.Syncs != want.Syncs || got.Reason != want.Reason || got.WaitsFor[0].Name != want.WaitsFor[0].Name ||
				!isNear(got.Waited, want.Waited, 15) || !isNear(got.Gain, want.Gain, 10) || name == "stacks" && got.Function != want.Function {
				t.Errorf("%s: the wait is %#v,\nwant about %#v", name, got, want)
			}
			if gain := siteOf(t, traced, operator).Gain; (gain - measured).Abs() >= min(bareRun*3/100, (got.Gain-measured).Abs()) {
				t.Errorf("%s: the gain of %s is %v, or %v with the profiler's cost, and making that fix saved %v", name, operator, gain, got.Gain, measured)
			}
		}
		if span := traced.Verdict.Span(); !isNear(span, bareRun, 3) {
			t.Errorf("%s: the steps take %v without the profiler's cost, want about %v", name, span, bareRun)
		}
		if lacks := r.Notices.Has(event.NoPythonFrames); lacks != (name == "operators") || !r.Notices.Has(event.FromTrace) {
			t.Errorf("%s: notices = %v", name, r.Notices)
		}
	}
	if got, want := idleUnder(replayFile(t, "stacks"), "load_batch"), idleUnder(whole, "load_batch"); !isNear(got, want, 15) {
		t.Errorf("idle in load_batch = %v, want about %v", got, want)
	}
}

func TestInferredStreamsGiveTheWaitsOfRecordedOnes(t *testing.T) {
	got, want := waitsByWork(replayFile(t, "streams")), waitsByWork(replayFile(t, "streams-synced"))
	for _, name := range slices.Concat(slices.Collect(maps.Keys(got)), slices.Collect(maps.Keys(want))) {
		if (got[name] - want[name]).Abs() > time.Millisecond+want[name]/10 {
			t.Errorf("%v waited for %s, want about %v", got[name], name, want[name])
		}
	}
	if len(want) < 3 {
		t.Errorf("waits = %v, want a product and copies in both directions", want)
	}
}

func TestGraphsAndSchedulesGiveWhatTheProgramDid(t *testing.T) {
	for name, want := range map[string][2]int64{"graph": {4, 12}, "schedule": {12, 180}} {
		if r := report(replayFile(t, name)); r.Syncs != want[0] || r.Launches != want[1] {
			t.Errorf("%s: %d syncs and %d launches, want %v", name, r.Syncs, r.Launches, want)
		}
	}
}

func TestStepsAreThoseOfTheProfilerOrTheOptimizer(t *testing.T) {
	for name, want := range map[string]int64{"stacks": 10, "operators": 10, "schedule": 6, "graph": 4} {
		if loops := replayFile(t, name).Loops; len(loops) != 1 || loops[0].Steps != want {
			t.Errorf("%s: loops = %+v, want one of %d steps", name, loops, want)
		}
	}
}

func TestATraceTellsItsRankAndTheGroupsOfItsCollectives(t *testing.T) {
	r := replayFile(t, "ddp/rank1")
	var collectives int64
	for _, row := range r.Rows {
		if slices.Contains(event.Entry(r.Catalog.Stacks, row.Stack).Ranges, "process group 0 default_pg") {
			collectives += row.Launches
		}
	}
	if rank := r.Catalog.Groups[0].Rank; rank != "r1" || r.JobSize != 2 || collectives != 7 {
		t.Errorf("rank %q of %d has %d collectives in its default group, want rank 1 of 2, a barrier and 6 all-reduces", rank, r.JobSize, collectives)
	}
}

func TestTheWorkOfDDPsBackwardPassIsUnderItsCaller(t *testing.T) {
	if top := report(replayFile(t, "ddp/rank0")).TopLaunches[0]; top.Function != "train" {
		t.Errorf("the all-reduce is launched at %+v, want train", top.Site)
	}
}

func BenchmarkReplay(b *testing.B) {
	unzipped, err := gzip.NewReader(bytes.NewReader(contents(b, "stacks.json.gz")))
	if err != nil {
		b.Fatal(err)
	}
	var text strings.Builder
	size, _ := io.Copy(&text, unzipped)
	b.SetBytes(size) // the target is 50 MB/s
	for b.Loop() {
		if _, err := analysis.Replay(strings.NewReader(text.String()), attribution.CriticalPath); err != nil {
			b.Fatal(err)
		}
	}
}
