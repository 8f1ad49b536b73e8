// Package browser runs a test's checks of web pages in headless Chromium and Firefox.
// They reach nothing but loopback, and any error of a page's fails the test.
package browser

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"sync"
	"testing"
	"time"
)

// The keys that Press takes beside letters, as WebDriver numbers them.
const (
	Enter     = "\ue007"
	ArrowDown = "\ue015"
)

// tab is what each browser's protocol must do.
type tab interface {
	visit(url string) error
	back() error
	resize(width, height int) error
	// eval returns the value of an expression that gives a string, or the promise of one.
	eval(expression string) (string, error)
	click(x, y float64) error
	press(key string) error
}

// starter runs a browser until the test or the context ends.
type starter func(ctx context.Context, t *testing.T, program string, seen *observed) (tab, error)

// observed is what the browser has told of the page that is open.
type observed struct {
	sync.Mutex
	requests, faults []string
}

func (o *observed) request(url string) {
	o.Lock()
	defer o.Unlock()
	o.requests = append(o.requests, url)
}

func (o *observed) fault(format string, arguments ...any) {
	o.Lock()
	defer o.Unlock()
	o.faults = append(o.faults, fmt.Sprintf(format, arguments...))
}

// Opener shows an address in a laptop's window.
type Opener func(url string) *Page

// Checks are subtests, by name.
type Checks map[string]func(t *testing.T, open Opener)

// Run makes all checks in each browser. They take turns in one tab, since a browser takes seconds to start.
func Run(t *testing.T, checks Checks) {
	if testing.Short() {
		t.Skip("a browser takes seconds to start")
	}
	for name, start := range map[string]starter{"chromium": startChromium, "firefox": startFirefox} {
		t.Run(name, func(t *testing.T) {
			program, err := exec.LookPath(name)
			if err != nil {
				t.Skipf("this test needs %s on PATH", name)
			}
			ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
			t.Cleanup(cancel)
			seen := new(observed)
			tab, err := start(ctx, t, program, seen)
			if err != nil {
				t.Fatal(err)
			}
			for _, name := range slices.Sorted(maps.Keys(checks)) {
				t.Run(name, func(t *testing.T) {
					page := &Page{t, tab, seen}
					t.Cleanup(page.finish)
					checks[name](t, page.open)
				})
			}
		})
	}
}

// Page is a browser's tab, for one check. An element is given as a JavaScript expression.
type Page struct {
	t    *testing.T
	tab  tab
	seen *observed
}

func (p *Page) must(err error) {
	p.t.Helper()
	if err != nil {
		p.t.Fatal(err)
	}
}

func (p *Page) open(url string) *Page {
	p.t.Helper()
	p.Resize(1280)
	p.must(p.tab.visit(url))
	return p
}

func (p *Page) finish() {
	// Leaving the page flushes what it has yet to tell.
	p.must(p.tab.visit("about:blank"))
	p.seen.Lock()
	defer p.seen.Unlock()
	for _, fault := range p.seen.faults {
		p.t.Error(fault)
	}
	p.seen.requests, p.seen.faults = nil, nil
}

// Requests returns the addresses that the check's pages have asked for. Firefox tells of no files.
func (p *Page) Requests() []string {
	p.seen.Lock()
	defer p.seen.Unlock()
	return slices.Clone(p.seen.requests)
}

// Back goes back in the tab's history.
func (p *Page) Back() {
	p.t.Helper()
	p.must(p.tab.back())
	p.settle()
}

// Resize sets the window's width.
func (p *Page) Resize(width int) {
	p.t.Helper()
	p.must(p.tab.resize(width, 800))
	p.settle()
}

// settle returns once the page has loaded, and has been drawn as it now is.
func (p *Page) settle() {
	p.t.Helper()
	Eval[any](p, `new Promise(done => {
		const look = () => document.readyState === "complete" ? setTimeout(done) : requestAnimationFrame(look);
		requestAnimationFrame(look);
	})`)
}

// Click scrolls to an element, and clicks its middle with the mouse.
func (p *Page) Click(element string) {
	p.t.Helper()
	p.settle() // Firefox scrolls to a field that was typed in only with its next frame
	at := Eval[[2]float64](p, `(element => {
		element.scrollIntoView({block: "center"});
		const box = element.getClientRects()[0];
		return [box.left + box.width / 2, box.top + box.height / 2];
	})(`+element+`)`)
	p.must(p.tab.click(at[0], at[1]))
}

// Press types into whatever has the focus.
func (p *Page) Press(keys string) {
	p.t.Helper()
	for _, key := range keys {
		p.must(p.tab.press(string(key)))
	}
}

// Eval returns the value of a JavaScript expression, or what it promises.
func Eval[T any](p *Page, expression string) (value T) {
	p.t.Helper()
	text, err := p.tab.eval("Promise.resolve((" + expression + ")).then(value => JSON.stringify(value ?? null))")
	if err == nil {
		err = json.Unmarshal([]byte(text), &value)
	}
	if err != nil {
		p.t.Fatalf("%s: %v", expression, err)
	}
	return value
}

// First is the first element that matches a CSS selector.
func First(selector string) string { return fmt.Sprintf("document.querySelector(%q)", selector) }
