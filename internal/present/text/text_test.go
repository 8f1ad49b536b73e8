package text

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/google/pprof/profile"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/diagnosis"
	"gpublame/internal/present/screen"
	"gpublame/internal/testkit/madeup"
	"gpublame/pprofout"
)

var update = flag.Bool("update", false, "rewrite the golden files")

const height = 23

func analyze(t *testing.T, run *madeup.Run) *diagnosis.Report {
	t.Helper()
	return diagnosis.Analyze(run.Result(), diagnosis.Options{Path: "gpublame.pb.gz"})
}

func render(t *testing.T, r *diagnosis.Report, on screen.Screen) string {
	t.Helper()
	var text strings.Builder
	if err := Write(&text, r, on); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func untimedRun() *madeup.Run {
	r := madeup.Training(0)
	r.Simulated = true
	r.Notices = event.Notices{{Text: "CUPTI was not found: waits are measured, but GPU times are not known. Install the CUDA toolkit, and record again."}}
	return r
}

func gpuBoundRun() *madeup.Run {
	r := madeup.Training(1)
	r.Launch(r.Stack("train||/src/train.py|93", "cudaLaunchKernel"), "wgrad", 412, 400_000)
	return r
}

// crowdedRun has too much of everything, and names that would drive a terminal.
func crowdedRun() *madeup.Run {
	r := madeup.Training(1)
	r.Program = "evil\x1b[2J\n\u202e"
	long := strings.Repeat("訓練e\u0301", 30)
	work := r.Launch(r.Stack("cudaLaunchKernel"), "k\r"+long, 1, 1)
	for i := range int64(10) {
		site := r.Sync(r.Stack(fmt.Sprintf("%s\a|train|/src/\xffa.cu|%d", long, i+1), "cudaFree"), event.Free, 1, 900+i)
		site.Via = attribution.ViaWholeDevice
		r.Wait(site, work, 1000)
		r.Losses = append(r.Losses, event.Loss{Count: 12345 + i, Kind: event.LostRecords})
		r.Notices = append(r.Notices, event.Notice{Text: fmt.Sprint(long, long, i)})
	}
	return r
}

func TestGoldenFiles(t *testing.T) {
	noCUDA := madeup.New(0)
	noCUDA.UsedCUDA = false
	standard := screen.Screen{Width: 80, Height: height}
	training := analyze(t, madeup.Training(1))
	training.Findings[0].Places[0].Source = "for batch in loader:"
	training.Findings[1].Places[0].Source = `lens = torch.tensor(lens, device="cuda")`
	training.Findings[1].Places[1].Source = "h = h[mask]"
	var json strings.Builder
	if err := diagnosis.WriteJSON(&json, training); err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"training.txt":  render(t, training, screen.Screen{Width: 120, Height: height}),
		"narrow.txt":    render(t, training, standard),
		"training.json": json.String(),
		"gpu-bound.txt": render(t, analyze(t, gpuBoundRun()), standard),
		"untimed.txt":   render(t, analyze(t, untimedRun()), standard),
		"no-cuda.txt":   render(t, analyze(t, noCUDA), standard),
		"crowded.txt":   render(t, analyze(t, crowdedRun()), standard),
	} {
		golden := "testdata/" + name
		if *update {
			if err := os.WriteFile(golden, []byte(text), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if want, err := os.ReadFile(golden); err != nil || text != string(want) {
			t.Errorf("%s (%v):\n%s\nwant:\n%s", name, err, text, want)
		}
	}
}

func TestABadEndComesBeforeTheVerdict(t *testing.T) {
	span := analyze(t, gpuBoundRun()).Verdict.Span()
	for notice, want := range map[event.Notice]string{
		{Kind: event.GPUFault, Text: "cudaMemcpy reported an illegal address."}:   "GPU FAULT  cudaMemcpy reported an illegal address",
		{Kind: event.Hang, Text: "cudaFree had not returned.", Length: span}:      "UNFINISHED  cudaFree had not returned",
		{Kind: event.Hang, Text: "cudaFree had not returned.", Length: span / 50}: "GPU-BOUND",
	} {
		run := gpuBoundRun()
		run.Notices = event.Notices{notice}
		r := analyze(t, run)
		if text := render(t, r, screen.Screen{Width: 200, Height: height}); !strings.HasPrefix(text, want) || strings.Count(text, notice.Text) != 1 {
			t.Errorf("want %q first, and the notice once:\n%s", want, text)
		}
		checkFits(t, r, 80)
	}
}

func checkFits(t *testing.T, r *diagnosis.Report, width int) {
	t.Helper()
	plain := render(t, r, screen.Screen{Width: width, Height: height})
	lines := strings.Split(strings.TrimSuffix(plain, "\n"), "\n")
	if len(lines) > height {
		t.Errorf("width %d: %d lines, want at most %d", width, len(lines), height)
	}
	for _, line := range lines {
		if screen.Columns(line) > width || !utf8.ValidString(line) || strings.ContainsFunc(line, unicode.IsControl) {
			t.Errorf("width %d: line %q is too wide or not printable", width, line)
		}
	}
}

func TestTheReportFitsEveryWidth(t *testing.T) {
	for _, run := range []*madeup.Run{madeup.Training(1), untimedRun(), gpuBoundRun(), crowdedRun()} {
		r := analyze(t, run)
		for width := 1; width <= 200; width++ {
			checkFits(t, r, width)
		}
	}
}

func TestColorAddsNothingElse(t *testing.T) {
	r := analyze(t, madeup.Training(1))
	plain, colored := render(t, r, screen.Screen{Width: 80, Height: height}), render(t, r, screen.Screen{Width: 80, Height: height, Color: true})
	if stripped := regexp.MustCompile("\x1b\\[[\\d;]+m").ReplaceAllString(colored, ""); colored == plain || stripped != plain {
		t.Errorf("with colour:\n%q\nwithout:\n%q", colored, plain)
	}
}

func TestWithNoHeightEverythingIsShown(t *testing.T) {
	text := render(t, analyze(t, crowdedRun()), screen.Screen{Width: 80})
	if got := fmt.Sprint(strings.Count(text, " saves "), strings.Count(text, "Loss:"), strings.Count(text, "Note:"), strings.Count(text, "--all")); got != "13 10 10 0" {
		t.Errorf("findings, losses, notes and pointers to more = %s, in:\n%s", got, text)
	}
}

func TestTheTextCountsWorkersAndSaysWhenLittleRepeats(t *testing.T) {
	r := analyze(t, madeup.Training(1))
	r.Wall, r.Findings[0].Workers, r.Findings[0].BusyWorkers = 100*r.Verdict.Span(), 4, 3
	text := render(t, r, screen.Screen{Width: 120, Height: height})
	for _, want := range []string{"meanwhile 3 of 4 workers are busy: data.py:41", "of which only 42.8 s repeats"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func TestTheFixesAreThoseOfTheLinesThatAreShown(t *testing.T) {
	r := analyze(t, madeup.Training(1))
	r.Findings = r.Findings[1:2]
	f := &r.Findings[0]
	f.Places, f.Fixes = nil, []string{"a", "b", "c", "d"}
	for i, fix := range f.Fixes {
		f.Places = append(f.Places, diagnosis.Place{Why: "waits", Fix: fix, Time: time.Duration(i)})
	}
	text := render(t, r, screen.Screen{Width: 120, Height: 40})
	if got := fmt.Sprint(regexp.MustCompile(`Fix: \w`).FindAllString(text, -1)); got != "[Fix: b Fix: c Fix: d]" || strings.Contains(text, ": waits") {
		t.Errorf("want the last three fixes, and no subject where no call is known:\n%s", text)
	}
}

func TestPartsOfNoSizeAreNotMentioned(t *testing.T) {
	r := analyze(t, gpuBoundRun())
	r.TopLaunches[0].Backward, r.Time.After = 1, 0
	r.Findings[0].Workers, r.Findings[0].BusyWorkers = 1, 1
	if text := render(t, r, screen.Screen{Width: 120}); regexp.MustCompile(`0% backward|after the last|1 of 1`).MatchString(text) {
		t.Errorf("got:\n%s", text)
	}
}

// FuzzReport checks that any profile gives an error or a report that fits.
func FuzzReport(f *testing.F) {
	for _, run := range []*madeup.Run{madeup.Training(2), untimedRun()} {
		var file strings.Builder
		if err := run.Profile().WriteUncompressed(&file); err != nil {
			f.Fatal(err)
		}
		f.Add([]byte(file.String()))
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		p, err := profile.ParseUncompressed(file)
		if err != nil || p.CheckValid() != nil {
			return
		}
		if decoded, err := pprofout.Decode(p); err == nil {
			checkFits(t, diagnosis.Analyze(decoded, diagnosis.Options{}), 60)
		}
	})
}
