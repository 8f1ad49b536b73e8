package html

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gpublame/attribution/event"
	"gpublame/internal/testkit/browser"
	"gpublame/internal/testkit/madeup"
	"gpublame/pprofout"
)

// These follow a user who meets the page for the first time.
func TestThePageInBrowsers(t *testing.T) {
	browser.Run(t, browser.Checks{
		"ThePageTellsTheWholeStoryOffline":           thePageTellsTheWholeStoryOffline,
		"TheFlameGraphZoomsSearchesAndSwitches":      theFlameGraphZoomsSearchesAndSwitches,
		"NamesStayText":                              namesStayText,
		"RunsWithLittleToShowSaySo":                  runsWithLittleToShowSaySo,
		"TheHeaderGivesTheStepAndTheFirstFix":        theHeaderGivesTheStepAndTheFirstFix,
		"EveryLineOfAFindingLeadsToABoxThatIsMarked": everyLineOfAFindingLeadsToABoxThatIsMarked,
		"SearchFindsHiddenFramesAndPastedNames":      searchFindsHiddenFramesAndPastedNames,
		"TheKeysReachReadAndZoomABox":                theKeysReachReadAndZoomABox,
		"TheGraphAndItsMenuAgreeAfterGoingBack":      theGraphAndItsMenuAgreeAfterGoingBack,
		"ThePageFitsANarrowWindow":                   thePageFitsANarrowWindow,
	})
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
	wantShown(t, open(training(t)), "header", "One step takes", "The first fix, at train.py:88, saves")
}

func everyLineOfAFindingLeadsToABoxThatIsMarked(t *testing.T, open browser.Opener) {
	page := open(training(t))
	unmarked := browser.Eval[[]string](page, `[...document.querySelectorAll("#findings .site")].filter(site => {
		site.click();
		return ![...document.querySelectorAll("#flame .found")].some(box => box.textContent !== "");
	}).map(site => site.textContent)`)
	if chips := browser.Eval[int](page, `document.querySelectorAll("#findings .chip .site").length`); len(unmarked) > 0 || chips < 2 {
		t.Errorf("%q lead to no box with a label, and %d chips can be clicked", unmarked, chips)
	}
}

func searchFindsHiddenFramesAndPastedNames(t *testing.T, open browser.Opener) {
	page := open(training(t))
	choose(page, pprofout.TypeWait)
	for _, text := range []string{"_call_impl", "model.py:57 Model.forward"} {
		search(page, text)
		wantShown(t, page, "#matched", "matches")
	}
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
	if root := browser.Eval[string](page, `document.querySelector("#flame small").textContent`); isCount == strings.HasSuffix(root, "s") {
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
