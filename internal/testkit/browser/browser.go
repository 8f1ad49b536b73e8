// Package browser sets chromedp up for a test: in a headless Chromium that reaches
// nothing but loopback, where any error of the page's fails the test.
package browser

import (
	"context"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

// Page is the one tab of a browser that ends with the test.
type Page struct {
	t   testing.TB
	ctx context.Context

	mutex    sync.Mutex
	requests []string
}

// Open shows an address in a laptop's window, or skips the test if there is no Chromium.
func Open(t testing.TB, url string) *Page {
	t.Helper()
	if testing.Short() {
		t.Skip("a browser takes seconds to start")
	}
	program, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("this test needs chromium on PATH")
	}
	home := t.TempDir()
	ctx, giveUp := context.WithTimeout(context.Background(), 2*time.Minute)
	ctx, awaitExit := chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.Env("HOME="+home, "XDG_CONFIG_HOME="+home), chromedp.StartTimeout(time.Minute), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	p := &Page{t: t}
	p.ctx, _ = chromedp.NewContext(ctx, chromedp.WithListener(func(event any) { p.notice(event, giveUp) }))
	t.Cleanup(func() {
		_ = chromedp.Cancel(p.ctx)
		awaitExit()
		giveUp()
	})
	p.Do(chromedp.EmulateViewport(1280, 800), chromedp.Navigate(url))
	return p
}

func (p *Page) notice(event any, giveUp func()) {
	switch event := event.(type) {
	case *network.EventRequestWillBeSent:
		p.mutex.Lock()
		defer p.mutex.Unlock()
		p.requests = append(p.requests, event.Request.URL)
	case *runtime.EventExceptionThrown:
		p.t.Errorf("the page threw %v", &chromedp.ExceptionError{ExceptionDetails: event.ExceptionDetails})
	case *log.EventEntryAdded:
		if event.Entry.Source == "security" {
			p.t.Errorf("the browser blocked something: %s", event.Entry.Text)
		}
	case *page.EventJavascriptDialogOpening:
		p.t.Errorf("the page opened the dialog %q", event.Message)
		giveUp() // the page answers nothing more
	}
}

// Requests returns the addresses that the page has asked for.
func (p *Page) Requests() []string {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return slices.Clone(p.requests)
}

// Do runs chromedp's actions.
func (p *Page) Do(actions ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	if err := chromedp.Do(p.ctx, actions...); err != nil {
		p.t.Fatal(err)
	}
}

// Eval returns the value of a JavaScript expression.
func Eval[T any](p *Page, expression string) T {
	p.t.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	if err != nil {
		p.t.Fatalf("%s: %v", expression, err)
	}
	return value
}
