package view

import (
	"bytes"
	"html"
	"net/http"
	"net/url"
)

// pprof's pages have no hook, so they are amended on their way out.

// The flame graph would wrap "[gpu] name" at its space, and hide the name. Saving and
// disassembling are turned off.
const style = `<style>.boxtext{white-space:nowrap} #config,#disasm{display:none} #scope{padding:4px 1em;background:#eef3fb;font-size:13px}</style>`

// amended holds a page back until it is whole.
type amended struct {
	http.ResponseWriter
	page bytes.Buffer
}

func (a *amended) Write(data []byte) (int, error) { return a.page.Write(data) }

// send puts a line above the page.
func (a *amended) send(line string) {
	const errors = `<div id="errors">`
	before, after, found := bytes.Cut(a.page.Bytes(), []byte(errors))
	_, _ = a.ResponseWriter.Write(before)
	if !found {
		return
	}
	if said, _, _ := bytes.Cut(after, []byte("</div>")); bytes.Contains(said, []byte("matched no samples")) {
		line = `Nothing matches this filter. <a href="?">Show all</a>`
	}
	if line != "" {
		line = `<div id="scope">` + line + `</div>`
	}
	_, _ = a.ResponseWriter.Write([]byte(style + line + errors))
	_, _ = a.ResponseWriter.Write(after)
}

// scopeLine says which part of the run a page shows, and leads to the other.
func scopeLine(query url.Values) string {
	link := func(text string) string {
		return ` <a href="?` + html.EscapeString(query.Encode()) + `">` + text + `</a>`
	}
	if query.Has(wholeRun) {
		query.Del(wholeRun)
		return "This is the whole run." + link("Show only the part that repeats")
	}
	query.Set(wholeRun, "1")
	return "This is the part that repeats, as in the report." + link("Show the whole run")
}
