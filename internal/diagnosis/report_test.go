package diagnosis

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/diagnosis/sites"
	"gpublame/internal/knowledge"
	"gpublame/internal/run"
	"gpublame/internal/testkit/madeup"
)

const (
	ms       = time.Millisecond
	loop     = "loop|app|/src/app.cu|10"
	syncCall = "cudaStreamSynchronize"
)

func analyze(t testing.TB, r *madeup.Run) *Report {
	t.Helper()
	return Analyze(r.Result(), Options{})
}

func wantEqual(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// busy returns a run whose GPU works for a second, and that work.
func busy() (*madeup.Run, attribution.Key) {
	r := madeup.New(1)
	return r, r.Launch(r.Stack(loop, "cudaLaunchKernel"), "heavy", 100, 1000)
}

func at(line int) string { return fmt.Sprint("loop|app|/src/app.cu|", line) }

// outline gives each finding as "cause saves count: lines".
func outline(findings []Finding) string {
	var all []string
	for _, f := range findings {
		text := fmt.Sprintf("%s %v %d:", f.Cause, f.Saves, f.Count)
		for _, place := range f.Places {
			text += " " + place.Position()
		}
		all = append(all, text)
	}
	return strings.Join(all, "; ")
}

func TestTrainingRun(t *testing.T) {
	r := analyze(t, madeup.Training(1))
	wantEqual(t, "verdict", r.Verdict, Verdict{Bound: BoundByHost, Repeats: true, GPUs: 1, Busy: 25100 * ms, Idle: 17700 * ms, Gain: 4600 * ms})
	wantEqual(t, "one-off costs", r.OneOffCosts, []Share{{Name: "compiling", Time: 38000 * ms}})
	wantEqual(t, "findings", outline(r.Findings),
		"loader_workers 12.5s 412: train.py:88; blocking_copy 4.5s 824: model.py:57 model.py:63; launches 3.700564972s 200000: model.py:70")
	wantEqual(t, "harmless", outline(r.NotWorthFixing), "blocking_copy 100ms 412: train.py:97")
	wait := r.Findings[1]
	wantEqual(t, "work", wait.WaitsFor, []Share{{Name: "flash_fwd", Time: 8500 * ms}, {Name: "gemm", Time: 3400 * ms}})
	wantEqual(t, "launch", fmt.Sprint(wait.LaunchedAt[0].Name, " ", wait.LaunchedAt[0].Time), "model.py:44 Model.forward 11.9s")
	wantEqual(t, "operators", []string{wait.Places[1].Operator, wait.Places[1].Outer}, []string{"aten::nonzero", "aten::index"})
	wantEqual(t, "time promised twice", r.Findings[0].Shared, 4500*ms)

	var sum time.Duration
	for _, part := range reflect.ValueOf(r.Time).Fields() {
		sum += time.Duration(part.Int())
	}
	wantEqual(t, "sum of the breakdown", sum, r.Wall)
}

func TestVerdicts(t *testing.T) {
	for _, test := range []struct {
		want                               Bound
		couldBe                            Bound
		nccl, host, launches, gain, costMs int64
	}{
		{want: BoundByGPU, host: 170, costMs: 170},
		{want: BoundByHost, host: 180},
		{want: BoundByHost, host: 300, costMs: 100},
		{want: BoundByHost, host: 300, costMs: 150, couldBe: BoundByGPU},
		{want: BoundByLaunches, host: 400, launches: 500, costMs: 200, couldBe: BoundByHost},
		{want: BoundBySyncs, host: 500, gain: 260},
		{want: BoundByHost, host: 500, gain: 240},
		{want: BoundByCollectives, nccl: 600, host: 300},
		{want: BoundByGPU, nccl: 200},
	} {
		r, _ := busy()
		r.CostNs = test.costMs * madeup.Ms
		r.Launch(r.Stack(loop, "cuLaunchKernelEx"), "ncclDevKernel_AllReduce_Sum_f32_RING_LL", 10, test.nccl)
		r.Idle(r.Stack(loop, "parse|app|/src/io.cu|1"), 10, test.host)
		r.Idle(r.Stack(loop, "cudaLaunchKernel"), 10_000, test.launches)
		r.Sync(r.Stack(loop, syncCall), event.Explicit, 10, test.gain)
		got := analyze(t, r)
		wantEqual(t, fmt.Sprintf("verdict of %+v", test), []Bound{got.Verdict.Bound, got.Trust.CouldBe}, []Bound{test.want, test.couldBe})
	}
}

func TestCollectivesBesideOtherKernelsAreNoBound(t *testing.T) {
	r, _ := busy()
	r.Launch(r.Stack(loop, "cuLaunchKernelEx"), "ncclDevKernel_AllGather", 10, 900)
	p := r.Result()
	p.Devices[0].Busy, p.Devices[0].RepeatingBusy = 1100*ms, 1100*ms
	got := Analyze(p, Options{})
	wantEqual(t, "verdict", []any{got.Verdict.Bound, got.Time.Collectives}, []any{BoundByGPU, 100 * ms})
}

func TestPausesAndOneOffCostsAreLeftOut(t *testing.T) {
	r, work := busy()
	r.Phase = attribution.AwaitingRequest
	r.Idle(r.Stack("serve|app|/src/app.cu|5"), 3, 9000)
	r.Phase = attribution.OneOff
	r.Idle(r.Stack("load|app|/src/app.cu|2"), 1, 5000)
	r.Wait(r.Sync(r.Stack(at(3), "cudaMemcpy"), event.BlockingCopy, 1, 500), work, 500)
	got := analyze(t, r)
	wantEqual(t, "verdict", []any{got.Verdict.Bound, got.Time.Pauses, got.Time.OneOff}, []any{BoundByGPU, 9000 * ms, 5000 * ms})
	wantEqual(t, "findings", outline(got.Findings)+outline(got.NotWorthFixing), "")
	wantEqual(t, "sync points", len(got.WaitSites), 1)
}

func TestARunInWhichNothingRepeatsIsJudgedWhole(t *testing.T) {
	r := madeup.New(1)
	r.Phase = attribution.OneOff
	r.Launch(r.Stack(loop, "cudaLaunchKernel"), "heavy", 1, 100)
	r.Idle(r.Stack(at(3)), 1, 900)
	got := analyze(t, r)
	wantEqual(t, "verdict", got.Verdict, Verdict{Bound: BoundByHost, GPUs: 1, Busy: 100 * ms, Idle: 900 * ms})
	wantEqual(t, "findings", outline(got.Findings), "host_code 900ms 1: app.cu:3")
}

func TestRanksAreAveragedAndATouchedGPUIsIgnored(t *testing.T) {
	r := madeup.New(3)
	for rank := range event.DeviceID(2) {
		r.Device = rank + 1
		r.Thread(event.Group{Rank: fmt.Sprint(rank)})
		r.Wait(r.Sync(r.Stack(at(11), syncCall), event.Explicit, 10, 300), r.Launch(r.Stack(loop, "cudaLaunchKernel"), "heavy", 10, 1000), 1000)
		r.Idle(r.Stack(at(12)), 10, 400)
	}
	r.Device = 3
	r.Launch(r.Stack(loop, "cudaLaunchKernel"), "probe", 2, 1)
	r.Idle(r.Stack(at(13)), 1, 1399)
	got := analyze(t, r)
	wantEqual(t, "verdict", got.Verdict, Verdict{Bound: BoundBySyncs, Repeats: true, GPUs: 2, Busy: 1000 * ms, Idle: 400 * ms, Gain: 300 * ms})
	wantEqual(t, "findings", outline(got.Findings), "explicit 300ms 20: app.cu:11; host_code 100ms 20: app.cu:12")
}

func TestSeveralRunsGiveTheirMean(t *testing.T) {
	// The runs reach the two syncs in opposite orders of size, so their site labels differ.
	repeat := func(first, second, gain, idle int64) *run.Run {
		r, heavy := busy()
		light := r.Launch(r.Stack(at(20), "cudaLaunchKernel"), "light", 10, 0)
		r.Wait(r.Sync(r.Stack(at(11), syncCall), event.Explicit, 10, gain), heavy, first)
		r.Wait(r.Sync(r.Stack(at(21), syncCall), event.Explicit, 10, 0), light, second)
		r.Idle(r.Stack(at(12)), 10, idle)
		return r.Result()
	}
	merged, err := merge(repeat(900, 10, 300, 400), repeat(100, 800, 500, 800))
	if err != nil {
		t.Fatal(err)
	}
	got := Analyze(merged, Options{Path: "a", MergedWith: []string{"b"}})
	wantEqual(t, "verdict", got.Verdict, Verdict{Bound: BoundBySyncs, Repeats: true, GPUs: 2, Busy: 1000 * ms, Idle: 600 * ms, Gain: 400 * ms})
	wantEqual(t, "wall time, and that outside the window", []time.Duration{got.Wall, got.Time.OutsideWindow}, []time.Duration{2100 * ms, 0})
	wantEqual(t, "findings", outline(got.Findings), "explicit 400ms 20: app.cu:11; host_code 200ms 20: app.cu:12")
	wantEqual(t, "launches", fmt.Sprint(len(got.Findings[0].LaunchedAt), got.Findings[0].LaunchedAt[0].Time), "1 1s")
	wantEqual(t, "next", got.Next[0].Command, "gpublame view a b")

	_, err = merge(madeup.Training(1).Result(), madeup.Training(0).Result())
	if err == nil || !strings.Contains(err.Error(), "GPU times missing") {
		t.Errorf("merging runs with and without GPU times: error = %v, want one that says so", err)
	}
}

func merge(profiles ...*run.Run) (*run.Run, error) {
	var m run.Merger
	for _, p := range profiles {
		if err := m.Add(p); err != nil {
			return nil, err
		}
	}
	return m.Run()
}

// A saved merge, and the sum of a rank's periods, have labels with suffixes already.
func TestAMergeOfAMergeKeepsItsRunsApart(t *testing.T) {
	pair := func(line int) *run.Run {
		r, heavy := busy()
		first := r.Sync(r.Stack(at(line), syncCall), event.Explicit, 10, 0)
		second := r.Sync(r.Stack(at(line+1), syncCall), event.Explicit, 10, 300)
		r.Wait(first, heavy, 400)
		r.Wait(second, heavy, 100)
		r.Idle(r.Stack(at(12)), 10, 400)
		r.Blame.Together = [][]event.StackID{{first.Stack, second.Stack}}
		return r.Result()
	}
	findings := func(p *run.Run, err error) string {
		if err != nil {
			t.Fatal(err)
		}
		return outline(Analyze(p, Options{}).Findings)
	}
	two, err := merge(pair(20), pair(30))
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, "findings", findings(merge(two, pair(40))), findings(merge(pair(20), pair(30), pair(40))))
}

func TestTruncatedStacksAreWeighed(t *testing.T) {
	for _, test := range []struct {
		idleMs, launches int64
		whole            float64
		losses           int
	}{{whole: 100}, {idleMs: 1, whole: 99.9}, {idleMs: 200, whole: 80, losses: 1}, {launches: 100, whole: 50, losses: 1}} {
		r, _ := busy()
		r.Idle(r.Stack(at(12)), 10, 1000-test.idleMs)
		cut := r.Stack("cudaLaunchKernel")
		r.Catalog.Stacks[cut-1].Truncated = true
		r.Row(attribution.Key{Stack: cut}, attribution.Values{GPUIdle: test.idleMs * madeup.Ms, Launches: test.launches})
		trust := analyze(t, r).Trust
		wantEqual(t, fmt.Sprintf("trust in %+v", test), []any{trust.WholePercent, len(trust.Losses)}, []any{test.whole, test.losses})
	}
}

func TestAWatchdogIsNotToldToRemoveItsWait(t *testing.T) {
	r, work := busy()
	r.Thread(event.Group{Process: "train", Thread: "watchdog"})
	r.Wait(r.Sync(r.Stack(at(30), syncCall), event.Explicit, 10, 0), work, 900)
	wantEqual(t, "fixes", analyze(t, r).Findings[0].Fixes, []string{"none, unless a thread that launches work waits for this one"})
}

func TestSourceLines(t *testing.T) {
	folder := t.TempDir()
	for name, text := range map[string]string{"a.py": "one\r\n\t x  = \x1b[2J\r\n", "secret": "1\n2", "edited.py": "1\n2", "long.cu": "\n" + strings.Repeat("é", 500)} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	now := time.Now().Add(time.Second)
	if err := os.Chtimes(filepath.Join(folder, "edited.py"), now, now.Add(time.Second)); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Mkfifo(filepath.Join(folder, "pipe.py"), 0o644); err != nil {
		t.Fatal(err)
	}
	sources := newSources(now)
	for name, want := range map[string]string{
		"a.py": "x = \ufffd[2J", "long.cu": strings.Repeat("é", mostLineRunes), "secret": "", "edited.py": "", "pipe.py": "", "absent.py": "",
	} {
		wantEqual(t, name, sources.line(sites.Site{File: filepath.Join(folder, name), Line: 2}), want)
		wantEqual(t, name+" past its end", sources.line(sites.Site{File: filepath.Join(folder, name), Line: 9}), "")
	}
}

func TestNextCommandQuotesItsFile(t *testing.T) {
	got := Analyze(madeup.Training(1).Result(), Options{Path: "-my $run.pb.gz"})
	wantEqual(t, "command", got.Next[0].Command, `gpublame view --sample gpu_idle "./-my \$run.pb.gz"`)
}

func TestJSONReadsBackAndHasNoNull(t *testing.T) {
	for _, run := range []*madeup.Run{madeup.Training(1), madeup.Training(0), madeup.New(0)} {
		var first, second bytes.Buffer
		var back Report
		if err := WriteJSON(&first, analyze(t, run)); err != nil || json.Unmarshal(first.Bytes(), &back) != nil || WriteJSON(&second, back) != nil {
			t.Fatalf("%v: %s", err, &first)
		}
		if first.String() != second.String() || strings.Contains(first.String(), "null") {
			t.Errorf("JSON:\n%s\nread back:\n%s", &first, &second)
		}
	}
}

func TestEveryJSONFieldAndPatternIsDocumented(t *testing.T) {
	var manual []byte
	for _, page := range []string{"json.md", "report.md"} {
		text, err := os.ReadFile("../../docs/reference/" + page)
		if err != nil {
			t.Fatal(err)
		}
		manual = append(manual, text...)
	}
	var names []string
	for _, file := range []string{"model.go", "ranks.go", "sites/site.go", "compare/compare.go"} {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(`(?:json:)"(\w+)`).FindAllSubmatch(source, -1) {
			names = append(names, string(match[1]))
		}
	}
	for _, entry := range knowledge.Table("patterns") {
		names = append(names, entry.Head)
	}
	missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return bytes.Contains(manual, []byte("`"+name+"`")) })
	if len(names) == 0 || len(missing) > 0 {
		t.Errorf("of %d names, the manual lacks %q", len(names), missing)
	}
}

func BenchmarkAnalyze(b *testing.B) {
	r, work := busy()
	library := slices.Repeat([]string{"at::native::dispatch|libtorch.so"}, 20)
	for i := range 50_000 {
		stack := r.Stack(slices.Concat([]string{fmt.Sprintf("f%d|app|app.cu|%d", i/10, i)}, library, []string{"cudaFree"})...)
		r.Wait(r.Sync(stack, event.Free, 1, 1), work, 1)
		r.Idle(stack, 1, 1)
	}
	p := r.Result()
	for b.Loop() {
		Analyze(p, Options{})
	}
}
