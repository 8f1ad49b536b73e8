package html

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"gpublame/internal/testkit/browser"
	"gpublame/internal/testkit/madeup"
	"gpublame/pprofout"
)

// These follow a user who meets the page for the first time.

func openTraining(t *testing.T) *browser.Page {
	t.Helper()
	return browser.Open(t, address(t, madeup.Training(1)))
}

func TestTheHeaderGivesTheStepAndTheFirstFix(t *testing.T) {
	wantShown(t, openTraining(t), "header", "One step takes", "The first fix, at train.py:88, saves")
}

func TestEveryLineOfAFindingLeadsToABoxThatIsMarked(t *testing.T) {
	page := openTraining(t)
	unmarked := browser.Eval[[]string](page, `[...document.querySelectorAll("#findings .site")].filter(site => {
		site.click();
		return ![...document.querySelectorAll("#flame .found")].some(box => box.textContent !== "");
	}).map(site => site.textContent)`)
	if chips := browser.Eval[int](page, `document.querySelectorAll("#findings .chip .site").length`); len(unmarked) > 0 || chips < 2 {
		t.Errorf("%q lead to no box with a label, and %d chips can be clicked", unmarked, chips)
	}
}

func TestSearchFindsHiddenFramesAndPastedNames(t *testing.T) {
	page := openTraining(t)
	choose(page, pprofout.TypeWait)
	for _, text := range []string{"_call_impl", "model.py:57 Model.forward"} {
		browser.Eval[any](page, `byId("search").value = ""`)
		page.Do(chromedp.SendKeys(chromedp.ID("search"), text))
		wantShown(t, page, "#matched", "matches")
	}
}

func TestTheKeysReachReadAndZoomABox(t *testing.T) {
	page := openTraining(t)
	browser.Eval[any](page, `document.querySelector("#flame [tabindex]").focus()`)
	for range 10 {
		page.Do(chromedp.KeyEvent(kb.ArrowDown))
	}
	page.Do(chromedp.KeyEvent(kb.Enter))
	if read := browser.Eval[string](page, "document.activeElement.ariaLabel"); !strings.Contains(read, "decode_jpeg") {
		t.Errorf("the keys lead to %q, want decode_jpeg", read)
	}
	wantWidth(t, page, "decode_jpeg", 100)
	page.Do(chromedp.Click(chromedp.ID("full")))
	wantWidth(t, page, "decode_jpeg", 100)
}

func TestTheGraphAndItsMenuAgreeAfterGoingBack(t *testing.T) {
	page := openTraining(t)
	choose(page, pprofout.TypeLaunches)
	page.Do(chromedp.Navigate("about:blank"))
	page.Do(chromedp.NavigateBack())
	isCount := browser.Eval[bool](page, `byId("type").value === "launches"`)
	if root := browser.Eval[string](page, `document.querySelector("#flame small").textContent`); isCount == strings.HasSuffix(root, "s") {
		t.Errorf("the menu says launches: %v, and the graph's total is %q", isCount, root)
	}
}

func TestThePageFitsANarrowWindow(t *testing.T) {
	page := openTraining(t)
	page.Do(chromedp.EmulateViewport(500, 800))
	if width := browser.Eval[int](page, "document.documentElement.scrollWidth"); width > 500 {
		t.Errorf("the page is %d px wide", width)
	}
	if height := browser.Eval[int](page, `document.querySelector("#launches .site").offsetHeight`); height > 40 {
		t.Errorf("the name of a launch line is %d px high", height)
	}
}
