package view

import (
	"bytes"
	"html"
	"maps"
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

// send puts a line above the page, or another if pprof says that its filter left nothing.
func (a *amended) send(line, ifUnmatched string) {
	const errors = `<div id="errors">`
	before, after, found := bytes.Cut(a.page.Bytes(), []byte(errors))
	_, _ = a.ResponseWriter.Write(before)
	if !found {
		return
	}
	if said, _, _ := bytes.Cut(after, []byte("</div>")); bytes.Contains(said, []byte("matched no samples")) {
		line = ifUnmatched
	}
	if line != "" {
		line = `<div id="scope">` + line + `</div>`
	}
	_, _ = a.ResponseWriter.Write([]byte(style + line + errors))
	_, _ = a.ResponseWriter.Write(after)
}

func link(query url.Values, text string) string {
	return ` <a href="?` + html.EscapeString(query.Encode()) + `">` + text + `</a>`
}

// scopeLine says which part of the run a page shows, and leads to the other.
func (p *pages) scopeLine(query url.Values) string {
	const empty = " has no samples of this type. The Sample menu has the others."
	switch {
	case p.shown.isWhole && p.isEmpty:
		return "The run" + empty
	case !p.repeats:
		return ""
	case p.shown.isWhole:
		query.Del(wholeRun)
		return "This is the whole run." + link(query, "Show only the part that repeats")
	}
	line := "This is the part that repeats, as in the report."
	if p.isEmpty {
		line = "The part that repeats" + empty
	}
	query.Set(wholeRun, "1")
	return line + link(query, "Show the whole run")
}

// unmatchedLine leads to the same samples with no filter.
func unmatchedLine(query url.Values) string {
	maps.DeleteFunc(query, func(name string, _ []string) bool { return name != "si" && name != wholeRun })
	return "Nothing matches this filter." + link(query, "Show all")
}
