package html

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/diagnosis"
	"gpublame/internal/run"
	"gpublame/internal/run/load"
	"gpublame/internal/testkit/browser"
	"gpublame/internal/testkit/harness"
	"gpublame/internal/testkit/madeup"
	"gpublame/pprofout"
)

// These follow a user who meets the page for the first time.
func TestThePageInBrowsers(t *testing.T) {
	browser.Run(t, browser.Checks{
		"ThePageTellsTheWholeStoryOffline":      thePageTellsTheWholeStoryOffline,
		"TheFlameGraphZoomsSearchesAndSwitches": theFlameGraphZoomsSearchesAndSwitches,
		"NamesStayText":                         namesStayText,
		"RunsWithLittleToShowSaySo":             runsWithLittleToShowSaySo,
		"TheHeaderGivesTheStepAndTheFirstFix":   theHeaderGivesTheStepAndTheFirstFix,
		"EveryLineLeadsToABoxThatIsMarked":      everyLineLeadsToABoxThatIsMarked,
		"ColoursDifferAndTextStandsOut":         coloursDifferAndTextStandsOut,
		"SearchFindsHiddenFramesAndPastedNames": searchFindsHiddenFramesAndPastedNames,
		"TheKeysReachReadAndZoomABox":           theKeysReachReadAndZoomABox,
		"TheGraphAndItsMenuAgreeAfterGoingBack": theGraphAndItsMenuAgreeAfterGoingBack,
		"ThePageFitsANarrowWindow":              thePageFitsANarrowWindow,
	})
}

func address(t *testing.T, made *madeup.Run) string { return addressOf(t, made.Result()) }

func recorded(t *testing.T, name string) string {
	t.Helper()
	file, err := load.One(harness.Recording(t, name), attribution.CriticalPath)
	if err != nil {
		t.Fatal(err)
	}
	return addressOf(t, file.Run)
}

func addressOf(t *testing.T, of *run.Run) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "report.html")
	if err := os.WriteFile(path, render(t, of), 0o600); err != nil {
		t.Fatal(err)
	}
	return "file://" + path
}

func wantShown(t *testing.T, page *browser.Page, selector string, wants ...string) {
	t.Helper()
	got := strings.Join(strings.Fields(browser.Eval[string](page, browser.First(selector)+".innerText")), " ")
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

func training(t *testing.T) string { return address(t, madeup.Training(1)) }

func search(page *browser.Page, text string) {
	browser.Eval[any](page, `byId("search").select(), byId("search").focus()`)
	page.Press(text)
}

func wantNoRequestBut(t *testing.T, page *browser.Page, url string) {
	t.Helper()
	if others := slices.DeleteFunc(page.Requests(), func(request string) bool { return request == url }); len(others) > 0 {
		t.Errorf("the page asked for %q, want only itself", others)
	}
}

func thePageTellsTheWholeStoryOffline(t *testing.T, open browser.Opener) {
	url := training(t)
	page := open(url)
	wantShown(t, page, "header", "HOST-BOUND", "GPU busy 25.1 s, idle 17.7 s (41%)")
	wantShown(t, page, "#time", "The part that repeats 42.8 s", "GPU computes 25.1 s", "one-off costs 38.0 s", "The whole run 81.3 s")
	if got := browser.Eval[int](page, `(e => Math.round(100 * e.offsetWidth / e.parentNode.offsetWidth))(document.querySelector(".bar .compute"))`); got != 59 {
		t.Errorf("the bar for 25.1 s of 42.8 s is %d%% wide, want 59%%", got)
	}
	wantShown(t, page, "#findings", "waiting for the DataLoader", "train.py:88", "data.py:41 decode_jpeg 84%", "num_workers", "not worth fixing")
	page.Click(browser.First(".wait summary"))
	wantShown(t, page, ".wait", "4.50 s", "model.py:57", "model.py:63", "aten::nonzero", "flash_fwd 71%", "model.py:44")
	wantShown(t, page, "#trust", "Big GPU", "600 ms")
	wantNoRequestBut(t, page, url)
}

func theFlameGraphZoomsSearchesAndSwitches(t *testing.T, open browser.Opener) {
	page := open(training(t))
	// It opens on the top finding's type: 17.7 s idle, 10.5 s of it in decode_jpeg.
	wantWidth(t, page, "decode_jpeg", 59)
	wantWidth(t, page, "_compile", 0)
	page.Click(browser.First("#whole"))
	wantWidth(t, page, "_compile", 68)

	// 19.3 s waited, 8.5 s of it for flash_fwd, in an upload that waits 11.4 s.
	choose(page, pprofout.TypeWait)
	wantWidth(t, page, "[gpu] flash_fwd", 44)
	wantWidth(t, page, "Module._call_impl", 0)
	page.Click(browser.First("#full"))
	wantWidth(t, page, "Module._call_impl", 62)
	page.Click(box("Model.forward"))
	wantWidth(t, page, "[gpu] flash_fwd", 75)
	page.Click(browser.First("#reset"))
	wantWidth(t, page, "[gpu] flash_fwd", 44)

	search(page, "GEMM")
	wantShown(t, page, "#matched", "10.8 s (56.0%)")
	wantShown(t, page, "#flame .found", "[gpu] gemm")

	page.Click(browser.First("#findings .site"))
	wantShown(t, page, "#flame .found", "train.py:88")
}

func namesStayText(t *testing.T, open browser.Opener) {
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
	page := open(url)
	page.Click(box("</script>"))
	page.Click(browser.First("#findings .site"))
	for _, selector := range []string{"header", "#findings", "#flame", "#launches", "#trust"} {
		wantShown(t, page, selector, name)
	}
	if got := browser.Eval[int](page, `document.querySelectorAll("img, script").length`); got != 2 {
		t.Errorf("%d images and scripts, want our two scripts", got)
	}
	wantNoRequestBut(t, page, url)
	for _, width := range []int{1280, 600} {
		page.Resize(width)
		if got := browser.Eval[int](page, "document.documentElement.scrollWidth"); got > width {
			t.Errorf("a long name makes the page %d px wide in a window of %d", got, width)
		}
	}
}

func runsWithLittleToShowSaySo(t *testing.T, open browser.Opener) {
	untimed, noCUDA := madeup.Training(0), madeup.New(0)
	noCUDA.UsedCUDA = false
	page := open(address(t, untimed))
	wantShown(t, page, "body", "NO VERDICT", "GPU times are missing", "waits 11.4 s", "[after flash_fwd]")
	if browser.Eval[bool](page, `[...type.options].some(o => o.value === "gpu_idle")`) {
		t.Error("the menu offers gpu_idle, which was not measured")
	}
	open(address(t, noCUDA))
	wantShown(t, page, "body", "No CUDA call was seen", "Nothing of this type was recorded")
}

func theHeaderGivesTheStepAndTheFirstFix(t *testing.T, open browser.Opener) {
	wantShown(t, open(training(t)), "header", "One step takes", "The first fix saves")
	wantShown(t, open(recorded(t, "nccl_ranks")), "#findings .finding", "rank 1 is late", "Fix make it faster")
	wantShown(t, open(recorded(t, "causes/tenant")), "header", "NO VERDICT", "the GPU ran nothing that was recorded")
}

func searchFindsHiddenFramesAndPastedNames(t *testing.T, open browser.Opener) {
	page := open(training(t))
	choose(page, pprofout.TypeWait)
	for _, text := range []string{"_call_impl", "model.py:57 Model.forward"} {
		search(page, text)
		wantShown(t, page, "#matched", "matches")
	}
	// The worker is in frames of PyTorch's, and this run waits only outside its loop.
	page = open(recorded(t, "starved_loader"))
	search(page, "worker.py")
	wantShown(t, page, "#flame .found", "worker.py")
	choose(page, pprofout.TypeWait)
	wantShown(t, page, "#flame", "The rest of the run has")
}

func theKeysReachReadAndZoomABox(t *testing.T, open browser.Opener) {
	page := open(training(t))
	browser.Eval[any](page, `document.querySelector("#flame [tabindex]").focus()`)
	for range 10 {
		page.Press(browser.ArrowDown)
	}
	page.Press(browser.Enter)
	if read := browser.Eval[string](page, "document.activeElement.ariaLabel"); !strings.Contains(read, "decode_jpeg") {
		t.Errorf("the keys lead to %q, want decode_jpeg", read)
	}
	wantWidth(t, page, "decode_jpeg", 100)
	page.Click(browser.First("#full"))
	wantWidth(t, page, "decode_jpeg", 100)
}

func theGraphAndItsMenuAgreeAfterGoingBack(t *testing.T, open browser.Opener) {
	page := open(training(t))
	choose(page, pprofout.TypeLaunches)
	open("about:blank")
	page.Back()
	isCount := browser.Eval[bool](page, `byId("type").value === "launches"`)
	if root := browser.Eval[string](page, `document.querySelector("#flame small").textContent`); isCount == strings.Contains(root, " s") {
		t.Errorf("the menu says launches: %v, and the graph's total is %q", isCount, root)
	}
}

func thePageFitsANarrowWindow(t *testing.T, open browser.Opener) {
	page := open(training(t))
	page.Resize(500)
	if width := browser.Eval[int](page, "document.documentElement.scrollWidth"); width > 500 {
		t.Errorf("the page is %d px wide", width)
	}
	if height := browser.Eval[int](page, `document.querySelector("#launches .site").offsetHeight`); height > 40 {
		t.Errorf("the name of a launch line is %d px high", height)
	}
}

func everyLineLeadsToABoxThatIsMarked(t *testing.T, open browser.Opener) {
	for _, url := range []string{recorded(t, "two_items"), recorded(t, "nccl_ranks"), recorded(t, "causes/copy-fifo"), training(t)} {
		page := open(url)
		isMarked := browser.Eval[map[string]bool](page, `Object.fromEntries([...document.querySelectorAll(".site")].map((site, i) => {
			site.click();
			return [i + " " + site.textContent, [...document.querySelectorAll("#flame .found")].some(box => box.textContent !== "")];
		}))`)
		if len(isMarked) < 3 || slices.Contains(slices.Collect(maps.Values(isMarked)), false) {
			t.Errorf("these lines lead to a box with a label: %v", isMarked)
		}
	}
	page := open(training(t))
	page.Click(browser.First("#findings .chip .site"))
	wantShown(t, page, "#flame .found", "decode_jpeg")
}

// contrasts gives that of each piece of text with what is behind it, as WCAG defines it.
const contrasts = `Object.fromEntries([...document.querySelectorAll("body *")].filter(e => e.checkVisibility() && e.innerText).map(e => {
	const light = colour => colour.match(/[\d.]+/g).slice(0, 3).reduce((sum, value, i) => sum + [.2126, .7152, .0722][i] * ((value / 255 + .055) / 1.055) ** 2.4, .05);
	let behind = e;
	while (getComputedStyle(behind).backgroundColor === "rgba(0, 0, 0, 0)") behind = behind.parentNode;
	const ratio = light(getComputedStyle(e).color) / light(getComputedStyle(behind).backgroundColor);
	return [e.localName + "." + e.className + " on ." + behind.className, Math.max(ratio, 1 / ratio)];
}))`

func coloursDifferAndTextStandsOut(t *testing.T, open browser.Opener) {
	page := open(training(t))
	search(page, "crop")
	backgrounds := map[string]bool{}
	for _, scheme := range []string{"not all", "all"} {
		browser.Eval[any](page, fmt.Sprintf(`(window.dark ??= [...document.styleSheets[0].cssRules].find(rule => rule.conditionText === "(prefers-color-scheme: dark)")).media.mediaText = %q`, scheme))
		backgrounds[browser.Eval[string](page, "getComputedStyle(document.body).backgroundColor")] = true
		for text, contrast := range browser.Eval[map[string]float64](page, contrasts) {
			if contrast < 4.5 {
				t.Errorf("where %s is dark, %s has a contrast of %.1f, want 4.5", scheme, text, contrast)
			}
		}
		for _, segments := range [][]segment{judgedSegments(diagnosis.Breakdown{}), runSegments(new(diagnosis.Report), "")} {
			named := map[string]string{}
			for _, s := range segments {
				colour := browser.Eval[string](page, fmt.Sprintf(`(e => (e.className = %q, getComputedStyle(e).backgroundColor))(%s)`, s.Class, browser.First(".legend i")))
				if named[colour] != "" {
					t.Errorf("%q and %q both have the colour %s", named[colour], s.Name, colour)
				}
				named[colour] = s.Name
			}
		}
	}
	if len(backgrounds) != 2 {
		t.Errorf("light and dark have the backgrounds %v, want two", backgrounds)
	}
}
