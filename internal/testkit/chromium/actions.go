package chromium

// Visit returns when an address has loaded.
func (p *Page) Visit(url string) {
	p.t.Helper()
	before := p.loads
	p.call("Page.navigate", object{"url": url}, nil)
	for p.loads == before {
		p.receive()
	}
}

// Eval returns the value of a JavaScript expression.
func Eval[T any](p *Page, expression string) T {
	p.t.Helper()
	var reply struct {
		Result           struct{ Value T }
		ExceptionDetails any
	}
	p.call("Runtime.evaluate", object{"expression": expression, "returnByValue": true, "awaitPromise": true}, &reply)
	if reply.ExceptionDetails != nil {
		p.t.Fatalf("%s: %v", expression, reply.ExceptionDetails)
	}
	return reply.Result.Value
}

// Click presses the mouse on the element that a JavaScript expression gives.
func (p *Page) Click(element string) {
	p.t.Helper()
	box := Eval[struct{ X, Y, Width, Height float64 }](p,
		`(e => (e.scrollIntoView({block: "center"}), e.getBoundingClientRect().toJSON()))(`+element+`)`)
	for _, action := range []string{"mouseMoved", "mousePressed", "mouseReleased"} {
		p.call("Input.dispatchMouseEvent", object{"type": action, "x": box.X + box.Width/2, "y": box.Y + box.Height/2, "button": "left", "clickCount": 1}, nil)
	}
}

// Type enters text in the element that has the focus.
func (p *Page) Type(text string) {
	p.t.Helper()
	p.call("Input.insertText", object{"text": text}, nil)
}

// Resize sets the window's size.
func (p *Page) Resize(width, height int) {
	p.t.Helper()
	p.call("Emulation.setDeviceMetricsOverride", object{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}, nil)
}

// Prefer sets the user's colour scheme: light or dark.
func (p *Page) Prefer(scheme string) {
	p.t.Helper()
	p.call("Emulation.setEmulatedMedia", object{"features": []object{{"name": "prefers-color-scheme", "value": scheme}}}, nil)
}
