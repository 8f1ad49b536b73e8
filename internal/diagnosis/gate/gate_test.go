package gate

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"gpublame/attribution/event"
	"gpublame/internal/diagnosis"
	"gpublame/internal/diagnosis/sites"
	"gpublame/internal/testkit/madeup"
)

func analyze(t testing.TB, run *madeup.Run) *diagnosis.Report {
	t.Helper()
	return diagnosis.Analyze(run.Result(), diagnosis.Options{})
}

func allow(t *testing.T, text string) Rules {
	t.Helper()
	list, err := readList("my.txt", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return Rules{Allow: list}
}

func limit(t *testing.T, text string) (l Limit) {
	t.Helper()
	if err := l.Set(text); err != nil {
		t.Fatal(err)
	}
	return l
}

func wantLines(t *testing.T, what string, got []string, want ...string) {
	t.Helper()
	if strings.Join(got, "\n") != strings.Join(want, "\n") {
		t.Errorf("%s:\n got %q\nwant %q", what, got, want)
	}
}

// The training run reaches two lines of Model.forward 412 times each.
const trainingList = "model.py  Model.forward  cudaStreamSynchronize  824\n# logging\ntrain.py  train  cudaStreamSynchronize  412\n"

func TestAllowLists(t *testing.T) {
	const item = "train.py:97 train (aten::item, cudaStreamSynchronize), 412 syncs"
	r := analyze(t, madeup.Training(1))
	for list, want := range map[string]string{
		trainingList:                              "",
		"model.py * *\ntrain.py tr?in cuda*":      "",
		"* * * 0\n* * * 824":                      "",
		"model.py * *":                            "new sync point: " + item + ", 7.40 s waited",
		"model.py * *\ntrain.py train cudaMemcpy": "new sync point: " + item + ", 7.40 s waited",
		"model.py * *\ntrain.py train * 411":      "grown sync point: " + item + " where my.txt:2 allows 411",
	} {
		result := Run(r, allow(t, list))
		wantLines(t, list, result.Failed, want)
		if (len(result.Passed) == 1) != (want == "") {
			t.Errorf("%q passes %q", list, result.Passed)
		}
	}
	wantLines(t, "notes", Run(r, allow(t, trainingList+"old.py f cudaFree")).Notes, "my.txt:4 matches no sync point of this run")
	if failed := Run(r, allow(t, "")).Failed; len(failed) != 2 {
		t.Errorf("an empty list fails %q, want both sync points", failed)
	}
}

func TestAListSavedOnWindowsReadsTheSame(t *testing.T) {
	windows := strings.ReplaceAll(trainingList, "\n", " \r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	if err != nil {
		t.Fatal(err)
	}
	for _, list := range []string{"\ufeff" + windows, utf16, strings.ReplaceAll(trainingList, "  ", "\t\u00a0\u200b")} {
		wantLines(t, fmt.Sprintf("%q", list), Run(analyze(t, madeup.Training(1)), allow(t, list)).Passed, "2 sync points, none new or grown")
	}
}

func TestABadLineIsNamed(t *testing.T) {
	for line, want := range map[string]string{
		"train.py cudaMemcpy":        "expected FILE FUNCTION CALL",
		"train.py cudaMemcpy 12":     "expected FILE FUNCTION CALL",
		"a.py,f,cudaMemcpy,3":        "expected FILE FUNCTION CALL",
		"a.py f cudaMemcpy 1,200":    `"1,200" is not a count`,
		"a.py f cudaMemcpy -1":       `"-1" is not a count`,
		"a\x00.\x00p\x00y f cudaFoo": "this is not a line of text",
	} {
		if _, err := readList("my.txt", strings.NewReader("\n"+line)); err == nil || !strings.HasPrefix(err.Error(), "my.txt:2: "+want) {
			t.Errorf("%q gives %v, want my.txt:2: %s", line, err, want)
		}
	}
}

func TestBaselineAndGrowth(t *testing.T) {
	rules, r := Rules{Baseline: analyze(t, madeup.Training(0))}, analyze(t, madeup.Training(1))
	for i := range r.WaitSites {
		r.WaitSites[i].Line += 100
		r.WaitSites[i].File = "/elsewhere" + r.WaitSites[i].File
	}
	wantLines(t, "after an edit", Run(r, rules).Failed)
	r.WaitSites[1].Syncs += 41
	wantLines(t, "with more syncs", Run(r, rules).Failed,
		"grown sync point: train.py:197 train (aten::item, cudaStreamSynchronize), 453 syncs where the baseline has 412")
	rules.Growth.Limit = limit(t, "10%")
	wantLines(t, "with room to grow", Run(r, rules).Failed)
}

func TestLimits(t *testing.T) {
	r := analyze(t, madeup.Training(1))
	wantLines(t, "passed", Run(r, Rules{MaxIdle: limit(t, "42%"), MaxGain: limit(t, "4.6s")}).Passed,
		"GPU idle time is 17.7 s, 41.4% of 42.8 s, within --max-idle 42%", "the gain of removing waits is 4.60 s, 10.7% of 42.8 s, within --max-gain 4.6s")
	wantLines(t, "failed", Run(r, Rules{MaxIdle: limit(t, "17s"), MaxGain: limit(t, "10%")}).Failed,
		"GPU idle time is 17.7 s, 41.4% of 42.8 s, over --max-idle 17s; the largest part, 12.5 s, is at train.py:88 train: GPU idle, waiting for the DataLoader",
		"the gain of removing waits is 4.60 s, 10.7% of 42.8 s, over --max-gain 10%; the largest part, 4.50 s, is at "+
			"model.py:57 Model.forward (torch.tensor), model.py:63 Model.forward (aten::index): 2 lines wait for the GPU; both must go")
	for _, text := range []string{"", "20", "0.2", "-1%", "NaN%", "inf%", "-1s", "%"} {
		if new(Limit).Set(text) == nil {
			t.Errorf("%q is taken for a limit", text)
		}
	}
}

func TestMissingDataNeverPasses(t *testing.T) {
	lose := func(what string) func(*madeup.Run) {
		return func(r *madeup.Run) { r.Losses = []event.Loss{event.LossFromWords(3, what)} }
	}
	for name, test := range map[string]struct {
		spoil     func(*madeup.Run)
		unchecked int // of sync points, idle time and gain
	}{
		"no CUDA":          {func(r *madeup.Run) { r.UsedCUDA = false }, 3},
		"an empty window":  {func(r *madeup.Run) { r.Blame.Rows = nil }, 3},
		"lost records":     {lose("records lost because the rings were full"), 3},
		"truncated":        {func(r *madeup.Run) { r.Notices = event.Notices{{Kind: event.Truncated, Text: "Cut off."}} }, 3},
		"a GPU fault":      {func(r *madeup.Run) { r.Notices = event.Notices{{Kind: event.GPUFault, Text: "A fault."}} }, 3},
		"no GPU times":     {func(r *madeup.Run) { *r = *madeup.Training(0) }, 2},
		"lost GPU records": {lose("GPU records dropped by CUPTI"), 2},
		"short stacks":     {lose("stacks cut short because too many new ones came at once"), 0},
	} {
		run, rules := madeup.Training(1), allow(t, trainingList)
		test.spoil(run)
		rules.MaxIdle, rules.MaxGain = limit(t, "100%"), limit(t, "100%")
		r := analyze(t, run)
		if result := Run(r, rules); len(result.Unchecked) != test.unchecked || len(result.Passed) != 3-test.unchecked {
			t.Errorf("%s: %+v; want %d unchecked", name, result, test.unchecked)
		}
		_, err := WriteAllowList(new(strings.Builder), r, false)
		asBaseline := Run(analyze(t, madeup.Training(1)), Rules{Baseline: r})
		if useless := test.unchecked == 3; (err != nil) != useless || (len(asBaseline.Unchecked) > 0) != useless {
			t.Errorf("%s: writing a list gives %v, and as a baseline %+v", name, err, asBaseline)
		}
	}
}

func TestAWrittenListAllowsItsRunAndNoMore(t *testing.T) {
	name := rapid.OneOf(rapid.String(), rapid.StringMatching(`[a1 #*?\\<>{}\x{200b}\n]{0,6}`), rapid.StringMatching(`(f ){1,600}`))
	rapid.Check(t, func(t *rapid.T) {
		r := &diagnosis.Report{UsedCUDA: true, Syncs: 1}
		for range rapid.IntRange(1, 4).Draw(t, "sites") {
			r.WaitSites = append(r.WaitSites, diagnosis.WaitSite{
				Site: sites.Site{Function: name.Draw(t, "function"), File: name.Draw(t, "file")},
				Call: name.Draw(t, "call"), Operator: name.Draw(t, "operator"), Syncs: rapid.Int64Range(1, 1e6).Draw(t, "syncs"),
			})
		}
		var text strings.Builder
		if _, err := WriteAllowList(&text, r, false); err != nil {
			t.Fatal(err)
		}
		list, err := readList("my.txt", strings.NewReader(text.String()))
		if err != nil {
			t.Fatalf("%v in:\n%s", err, &text)
		}
		same := Run(r, Rules{Allow: list})
		r.WaitSites[0].Syncs++
		if grown := Run(r, Rules{Allow: list}); len(same.Failed)+len(same.Notes) > 0 || len(grown.Failed) != 1 {
			t.Fatalf("the same run: %+v\nwith one more sync: %+v\nlist:\n%s", same, grown, &text)
		}
	})
}

// FuzzAllowList checks that any file is refused by name, or gives each sync point an outcome.
func FuzzAllowList(f *testing.F) {
	for _, seed := range []string{trainingList, "* * *\r\n", "\xff\xfea\x00", `a\ [b{ c? 99999999999999999999`, "a b::{lambda_1}::operator() c 1 # d"} {
		f.Add(seed)
	}
	r := analyze(f, madeup.Training(1))
	f.Fuzz(func(t *testing.T, text string) {
		list, err := readList("my.txt", strings.NewReader(text))
		if err != nil {
			if !strings.HasPrefix(err.Error(), "my.txt:") {
				t.Errorf("error %q does not name the file", err)
			}
		} else if result := Run(r, Rules{Allow: list}); (len(result.Passed) == 0) == (len(result.Failed) == 0) {
			t.Errorf("result = %+v, want a pass or a failure", result)
		}
	})
}

func TestAWatchdogsCountIsNotCompared(t *testing.T) {
	withWatchdog := func(syncs int64) *diagnosis.Report {
		run := madeup.Training(1)
		run.Thread(event.Group{Process: "train", Thread: "watchdog"})
		run.Sync(run.Stack("watch||/src/dog.py|1", "cudaStreamSynchronize"), event.Explicit, syncs, 0)
		return analyze(t, run)
	}
	var list strings.Builder
	if _, err := WriteAllowList(&list, withWatchdog(200), false); err != nil {
		t.Fatal(err)
	}
	wantLines(t, "against a list", Run(withWatchdog(260), allow(t, list.String())).Failed)
	wantLines(t, "against a baseline", Run(withWatchdog(260), Rules{Baseline: withWatchdog(200)}).Failed)
	wantLines(t, "against a baseline with none", Run(withWatchdog(260), Rules{Baseline: analyze(t, madeup.Training(1))}).Failed,
		"new sync point: dog.py:1 watch (cudaStreamSynchronize), 260 syncs, 0 ns waited")
}

func readList(name string, r io.Reader) (*AllowList, error) {
	list := new(AllowList)
	return list, list.Read(name, r)
}
