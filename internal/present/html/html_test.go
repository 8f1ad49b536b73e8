package html

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"gpublame/attribution/event"
	"gpublame/internal/diagnosis"
	"gpublame/internal/run"
	"gpublame/internal/testkit/browser"
	"gpublame/internal/testkit/madeup"
	"gpublame/pprofout"
)

func analyze(t testing.TB, p *run.Run) *diagnosis.Report {
	t.Helper()
	return diagnosis.Analyze(p, diagnosis.Options{Path: "run.pb.gz"})
}

func render(t testing.TB, run *madeup.Run) []byte {
	t.Helper()
	var out bytes.Buffer
	p := run.Result()
	if err := Write(&out, analyze(t, p), p, nil); err != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

func address(t *testing.T, run *madeup.Run) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "report.html")
	if err := os.WriteFile(path, render(t, run), 0o600); err != nil {
		t.Fatal(err)
	}
	return "file://" + path
}

func wantShown(t *testing.T, page *browser.Page, selector string, wants ...string) {
	t.Helper()
	got := strings.Join(strings.Fields(browser.Eval[string](page, fmt.Sprintf("document.querySelector(%q).innerText", selector))), " ")
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("%s shows %.3000q, want %q in it", selector, got, want)
		}
	}
}

// box is the expression for the widest box of the flame graph that starts with a name.
func box(name string) string {
	return fmt.Sprintf(`[...document.querySelectorAll("#flame div")].filter(e => e.textContent.startsWith(%q)).sort((a, b) => b.offsetWidth - a.offsetWidth)[0]`, name)
}

func wantWidth(t *testing.T, page *browser.Page, name string, wantPercent int) {
	t.Helper()
	if got := browser.Eval[int](page, "Math.round(100 * ("+box(name)+"?.offsetWidth ?? 0) / flame.offsetWidth)"); got != wantPercent {
		t.Errorf("%s is %d%% wide, want %d%%", name, got, wantPercent)
	}
}

func choose(page *browser.Page, sampleType string) {
	browser.Eval[any](page, fmt.Sprintf(`type.value = %q, type.dispatchEvent(new Event("change"))`, sampleType))
}

func preferScheme(scheme string) chromedp.Action[chromedp.Void] {
	return chromedp.Func(func(ctx context.Context, _ *chromedp.Target) error {
		features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
		_, err := chromedp.Call(ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
		return err
	})
}

func TestThePageTellsTheWholeStoryOffline(t *testing.T) {
	url := address(t, madeup.Training(1))
	page := browser.Open(t, url)
	wantShown(t, page, "header", "HOST-BOUND", "GPU busy 25.1 s, idle 17.7 s (41%)")
	wantShown(t, page, "#time", "The part that repeats 42.8 s", "GPU computes 25.1 s", "one-off costs 38.0 s", "The whole run 81.3 s")
	if got := browser.Eval[int](page, `(e => Math.round(100 * e.offsetWidth / e.parentNode.offsetWidth))(document.querySelector(".bar .compute"))`); got != 59 {
		t.Errorf("the bar for 25.1 s of 42.8 s is %d%% wide, want 59%%", got)
	}
	wantShown(t, page, "#findings", "waiting for the DataLoader", "train.py:88", "data.py:41 decode_jpeg 84%", "num_workers", "not worth fixing")
	page.Do(chromedp.Click(chromedp.CSS(".wait summary")))
	wantShown(t, page, ".wait", "4.50 s", "model.py:57", "model.py:63", "aten::nonzero", "flash_fwd 71%", "model.py:44")
	wantShown(t, page, "#trust", "Big GPU", "600 ms")
	if !slices.Equal(page.Requests(), []string{url}) {
		t.Errorf("the page asked for %q, want only itself", page.Requests())
	}

	background := func(scheme string) string {
		page.Do(preferScheme(scheme))
		return browser.Eval[string](page, "getComputedStyle(document.body).backgroundColor")
	}
	if light, dark := background("light"), background("dark"); light == dark {
		t.Errorf("light and dark both have the background %s", light)
	}
}

func TestTheFlameGraphZoomsSearchesAndSwitches(t *testing.T) {
	page := browser.Open(t, address(t, madeup.Training(1)))
	// It opens on the top finding's type: 17.7 s idle, 10.5 s of it in decode_jpeg.
	wantWidth(t, page, "decode_jpeg", 59)
	wantWidth(t, page, "_compile", 0)
	page.Do(chromedp.Click(chromedp.ID("whole")))
	wantWidth(t, page, "_compile", 68)

	// 19.3 s waited, 8.5 s of it for flash_fwd, in an upload that waits 11.4 s.
	choose(page, pprofout.TypeWait)
	wantWidth(t, page, "[gpu] flash_fwd", 44)
	wantWidth(t, page, "Module._call_impl", 0)
	page.Do(chromedp.Click(chromedp.ID("full")))
	wantWidth(t, page, "Module._call_impl", 62)
	page.Do(chromedp.Click(chromedp.JSPath(box("Model.forward"))))
	wantWidth(t, page, "[gpu] flash_fwd", 75)
	page.Do(chromedp.Click(chromedp.ID("reset")))
	wantWidth(t, page, "[gpu] flash_fwd", 44)

	page.Do(chromedp.SendKeys(chromedp.ID("search"), "GEMM"))
	wantShown(t, page, "#matched", "10.8 s (56.0%)")
	wantShown(t, page, "#flame .found", "[gpu] gemm")

	page.Do(chromedp.Click(chromedp.CSS("#findings .site")))
	wantShown(t, page, "#flame .found", "train.py:88")
}

func TestNamesStayText(t *testing.T) {
	const name = `</script></title><!--<script><img src=x.png onerror=alert(1)>"'&amp;{{.}}`
	run := madeup.New(1)
	run.Program, run.Catalog.Devices[0].Name = name, name
	run.Notices = event.Notices{{Text: name}}
	long := strings.Repeat("W", 3000)
	frame := name + long + "||/src/a.py|1"
	launch := run.Launch(run.Stack(frame, "cudaLaunchKernel"), name+long, 10, 100)
	run.Wait(run.Sync(run.Stack(frame, "cudaStreamSynchronize"), event.Explicit, 10, 400), launch, 100)
	run.Idle(run.Stack(frame), 10, 500)
	url := address(t, run)
	page := browser.Open(t, url)
	page.Do(chromedp.Click(chromedp.JSPath(box("</script>"))))
	page.Do(chromedp.Click(chromedp.CSS("#findings .site")))
	for _, selector := range []string{"header", "#findings", "#flame", "#launches", "#trust"} {
		wantShown(t, page, selector, name)
	}
	if got := browser.Eval[int](page, `document.querySelectorAll("img, script").length`); got != 2 || len(page.Requests()) != 1 {
		t.Errorf("%d images and scripts, and the requests %q; want our two scripts, and one request", got, page.Requests())
	}
	for _, width := range []int{1280, 600} {
		page.Do(chromedp.EmulateViewport(int64(width), 800))
		if got := browser.Eval[int](page, "document.documentElement.scrollWidth"); got > width {
			t.Errorf("a long name makes the page %d px wide in a window of %d", got, width)
		}
	}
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

func TestRunsWithLittleToShowSaySo(t *testing.T) {
	untimed, noCUDA := madeup.Training(0), madeup.New(0)
	noCUDA.UsedCUDA = false
	page := browser.Open(t, address(t, untimed))
	wantShown(t, page, "body", "NO VERDICT", "GPU times are missing", "waits 11.4 s", "[after flash_fwd]")
	if browser.Eval[bool](page, `[...type.options].some(o => o.value === "gpu_idle")`) {
		t.Error("the menu offers gpu_idle, which was not measured")
	}
	page.Do(chromedp.Navigate(address(t, noCUDA)))
	wantShown(t, page, "body", "No CUDA call was seen", "Nothing of this type was recorded")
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
	if size := len(render(t, run)); size > 600_000 {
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
