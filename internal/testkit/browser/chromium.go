package browser

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

type chromium struct{ ctx context.Context }

func startChromium(ctx context.Context, t *testing.T, program string, seen *observed) (tab, error) {
	home := t.TempDir()
	ctx, giveUp := context.WithCancel(ctx)
	ctx, awaitExit := chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.Env("HOME="+home, "XDG_CONFIG_HOME="+home), chromedp.StartTimeout(time.Minute), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	ctx, _ = chromedp.NewContext(ctx, chromedp.WithListener(func(event any) {
		switch event := event.(type) {
		case *network.EventRequestWillBeSent:
			seen.request(event.Request.URL)
		case *runtime.EventExceptionThrown:
			seen.fault("the page threw %v", &chromedp.ExceptionError{ExceptionDetails: event.ExceptionDetails})
		case *log.EventEntryAdded:
			if event.Entry.Source == "security" {
				seen.fault("the browser blocked something: %s", event.Entry.Text)
			}
		case *page.EventJavascriptDialogOpening:
			t.Errorf("the page opened the dialog %q", event.Message)
			giveUp() // the page answers nothing more
		}
	}))
	t.Cleanup(func() {
		_ = chromedp.Cancel(ctx)
		awaitExit()
		giveUp()
	})
	return chromium{ctx}, chromedp.Do(ctx)
}

func (c chromium) visit(url string) error   { return chromedp.Do(c.ctx, chromedp.Navigate(url)) }
func (c chromium) back() error              { return chromedp.Do(c.ctx, chromedp.NavigateBack()) }
func (c chromium) click(x, y float64) error { return chromedp.Do(c.ctx, chromedp.MouseClickXY(x, y)) }

func (c chromium) resize(width, height int) error {
	return chromedp.Do(c.ctx, chromedp.EmulateViewport(int64(width), int64(height)))
}

func (c chromium) eval(expression string) (string, error) {
	return chromedp.Run(c.ctx, chromedp.Evaluate[string](expression, chromedp.EvalAwaitPromise))
}

func (c chromium) press(key string) error {
	return chromedp.Do(c.ctx, chromedp.KeyEvent(strings.NewReplacer(Enter, kb.Enter, ArrowDown, kb.ArrowDown).Replace(key)))
}
