package e2e

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gpublame/attribution/event"
	"gpublame/internal/testkit/browser"
	"gpublame/internal/testkit/madeup"
)

func TestViewInBrowsers(t *testing.T) {
	t.Parallel()
	browser.Run(t, browser.Checks{"OpensOnTheFlameGraph": viewOpensOnTheFlameGraph, "LabelsAWideKernelWithItsName": viewLabelsAWideKernelWithItsName})
}

func viewOpensOnTheFlameGraph(t *testing.T, open browser.Opener) {
	const name = `<img src=x.png onerror=alert(1)></script>`
	run := madeup.Training(1)
	launch := run.Launch(run.Stack("main||/src/a.py|1", "cudaLaunchKernel"), name, 1, 30_000)
	run.Wait(run.Sync(run.Stack("main||/src/a.py|2", "cudaDeviceSynchronize"), event.Explicit, 1, 0), launch, 30_000)
	address := serve(t, viewer(t).In(filepath.Dir(saveProfile(t, run))))
	page := open(address)
	wantText(t, browser.Eval[string](page, `document.getElementById("stack-chart").innerText`), "flash_fwd", "onerror=alert")
	open(address + "flamegraph?si=gpu_idle")
	wantText(t, browser.Eval[string](page, `document.getElementById("stack-chart").innerText`), "decode_jpeg")
	open(address + "top")
	wantText(t, browser.Eval[string](page, `document.body.innerText`), "[gpu] "+name)
	if !slices.Contains(page.Requests(), address+"top") {
		t.Errorf("the browser told of the requests %q, which lack one that it made", page.Requests())
	}
	for _, request := range page.Requests() {
		if !strings.HasPrefix(request, address) && !strings.HasPrefix(request, "data:") || strings.HasSuffix(request, "x.png") {
			t.Errorf("the page asked for %s", request)
		}
	}
}

func viewLabelsAWideKernelWithItsName(t *testing.T, open browser.Opener) {
	run := madeup.New(1)
	launch := run.Launch(run.Stack("main||/src/a.py|1", "cudaLaunchKernel"), strings.Repeat("sm80_xmma_gemm_", 40), 1, 30)
	run.Wait(run.Sync(run.Stack("main||/src/a.py|2", "cudaDeviceSynchronize"), event.Explicit, 1, 0), launch, 30)
	page := open(serve(t, viewer(t, saveProfile(t, run))))
	const lines = `(e => { const r = document.createRange(); r.selectNodeContents(e); return r.getClientRects().length })`
	if got := browser.Eval[int](page, lines+`([...document.querySelectorAll(".boxtext")].find(e => e.innerText.startsWith("[gpu]")))`); got != 1 {
		t.Errorf("the kernel's label takes %d lines, of which only one shows", got)
	}
	if browser.Eval[bool](page, `document.getElementById("config").checkVisibility()`) {
		t.Error("the menu that saves nothing is shown")
	}
}
