package e2e

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"gpublame/internal/testkit/harness"
	"gpublame/internal/testkit/madeup"
)

func TestViewOpensOnWhatTheReportIsAbout(t *testing.T) {
	t.Parallel()
	address := serve(t, viewer(t, "--sample", "gpu_idle", saveProfile(t, madeup.Training(1))))
	wantText(t, fetch(t, "GET", address+"top", "", http.StatusOK), "17.70s total", `href="?whole=1"`)
	wantText(t, fetch(t, "GET", address+"top?whole=1", "", http.StatusOK), "55.70s total", "This is the whole run")
	wantText(t, fetch(t, "GET", address+"?whole=1", "", http.StatusOK), "This is the whole run")
	wantText(t, fetch(t, "GET", address+"flamegraph?f=nosuch&si=gpu_time", "", http.StatusOK), "Nothing matches this filter", `href="?si=gpu_time">Show all`)
}

func TestViewSaysWhyAGraphIsEmpty(t *testing.T) {
	t.Parallel()
	address := serve(t, viewer(t, harness.Recording(t, "starved_loader")))
	wantText(t, fetch(t, "GET", address, "", http.StatusOK), "The part that repeats has no samples of this type", "Show the whole run")
	wantText(t, fetch(t, "GET", address+"?whole=1", "", http.StatusOK), "This is the whole run")
}

func TestViewsSourcePageHasOnlySourceAndShowsTheLinesThatMakeACall(t *testing.T) {
	t.Parallel()
	address := serve(t, viewer(t, harness.Recording(t, "free_in_loop")))
	for _, page := range []string{"source", "source?f=cudaFree"} {
		listing := fetch(t, "GET", address+page, "", http.StatusOK)
		wantText(t, listing, "free_in_loop.cu", "<title>free_in_loop wait")
		for _, share := range regexp.MustCompile(`\(flat, cum\)\s+([\d.]+)%`).FindAllStringSubmatch(listing, -1) {
			if percent, _ := strconv.ParseFloat(share[1], 64); percent > 100 {
				t.Errorf("%s has an entry at %s%%", page, share[1])
			}
		}
		if strings.Contains(listing, `<p class="filename"></p>`) {
			t.Errorf("%s has an entry with no file", page)
		}
	}
}
