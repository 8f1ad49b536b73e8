package html

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"gpublame/internal/diagnosis"
	"gpublame/internal/run"
	"gpublame/internal/testkit/madeup"
	"gpublame/pprofout"
)

func analyze(t testing.TB, p *run.Run) *diagnosis.Report {
	t.Helper()
	return diagnosis.Analyze(p, diagnosis.Options{Path: "run.pb.gz"})
}

func render(t testing.TB, p *run.Run) []byte {
	t.Helper()
	var out bytes.Buffer
	if err := Write(&out, analyze(t, p), p, nil); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func TestAnEditedProfileCannotDriveATerminal(t *testing.T) {
	p := madeup.Training(1).Result()
	for _, location := range p.Catalog.Locations {
		location.Lines[0].Function = strings.Replace(location.Lines[0].Function, "decode_jpeg", "decode\x1b[2J\u009b\u202e", 1)
	}
	var out strings.Builder
	if err := Write(&out, analyze(t, p), p, nil); err != nil {
		t.Fatal(err)
	}
	if page := out.String(); strings.ContainsAny(page, "\x1b\u009b\u202e") || !strings.Contains(page, "decode\ufffd[2J") {
		t.Error("the page has control characters, or lacks the name that held them")
	}
}

// bushy has many distinct stacks, each of 60 frames and idle for 1 ms, and one that is idle for 1 s.
func bushy(stacks int) *madeup.Run {
	run := madeup.New(1)
	run.Launch(run.Stack("main||/src/a.py|1", "cudaLaunchKernel"), "gemm", 1, 1)
	for i := range stacks {
		var frames []string
		for depth := range 60 {
			frames = append(frames, fmt.Sprintf("f%d||/src/a.py|%d", depth, 1+i>>(max(30-depth, 0)/2)%97))
		}
		run.Idle(run.Stack(frames...), 1, 1)
	}
	run.Idle(run.Stack("main||/src/a.py|1", "largest||/src/a.py|2"), 1, 1000)
	return run
}

func TestALargeProfileGivesASmallPageWithExactTotals(t *testing.T) {
	const stacks = 2000
	run := bushy(stacks)
	if size := len(render(t, run.Result())); size > 600_000 {
		t.Errorf("the page has %d bytes, want at most 600,000", size)
	}
	p := run.Result()
	f := newFlame(analyze(t, p), p, nil)
	column := slices.IndexFunc(f.Types, func(t sampleType) bool { return t.Name == pprofout.TypeGPUIdle })
	for _, tree := range []tree{f.Brief, f.Full} {
		var total int64
		own := map[string]int64{}
		for triple := range slices.Chunk(tree.Values[column], 3) {
			total += triple[1]
			own[f.Frames[tree.Frames[triple[0]]].Name] += triple[1]
		}
		if want := int64(stacks+1000) * madeup.Ms; total != want || own["largest"] != 1000*madeup.Ms || own["[smaller frames]"] == 0 {
			t.Errorf("the graph adds up to %d as %v; want %d, with 1 s in largest and some in [smaller frames]", total, own, want)
		}
	}
}

func BenchmarkWrite(b *testing.B) {
	p := bushy(5000).Result()
	r := analyze(b, p)
	for b.Loop() {
		if err := Write(io.Discard, r, p, nil); err != nil {
			b.Fatal(err)
		}
	}
}

func TestThePlotMarksSlowSteps(t *testing.T) {
	p := madeup.Training(1).Result()
	var out strings.Builder
	if err := Write(&out, analyze(t, p), p, nil); err != nil {
		t.Fatal(err)
	}
	const want = `<g class="slow"><title>steps 206 to 207: mean 600 ms, longest 1.10 s</title>`
	if page := out.String(); strings.Count(page, `class="slow"`) != 1 || !strings.Contains(page, want) {
		t.Errorf("the page lacks %s, or marks other steps too", want)
	}
}
