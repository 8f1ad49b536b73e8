package view

import (
	"cmp"
	"net/http"
	"net/url"
	"regexp"
	"sync"

	"github.com/google/pprof/profile"

	"gpublame/pprofout"
)

// pages gives pprof only the samples that have the type asked for. It would copy all
// for each page, and send every stack to the browser, though most add nothing.
type pages struct {
	sync.Mutex // pprof keeps its state in globals
	profiles   []*profile.Profile
	address    string

	repeats bool // a part of the run does, and is what a page shows unless it is asked for more

	shown    selection
	isEmpty  bool
	handlers map[string]http.Handler
	callers  map[string]bool // of what the source page was asked for, if that has no source
}

// wholeRun is the parameter that asks for all of the run. pprof's links keep it.
const wholeRun = "whole"

// selection is the samples that a page needs.
type selection struct {
	sampleType string // with any other name, all stay
	isWhole    bool
	hasLabels  bool
	isSource   bool
	source     string // the source page's query
}

func (p *pages) choose(wanted selection, openBrowser bool) error {
	if p.handlers != nil && wanted == p.shown {
		return nil
	}
	query, err := regexp.Compile(wanted.source)
	if err != nil {
		return err
	}
	callers, isEmpty := map[string]bool{}, true
	var parts []*profile.Profile
	for _, whole := range p.profiles {
		column := pprofout.Column(whole, wanted.sampleType)
		part := pprofout.WithSamples(whole, func(s *profile.Sample) bool {
			return (column < 0 || s.Value[column] != 0) && (wanted.isWhole || s.Label[pprofout.LabelPhase] == nil)
		})
		isEmpty = isEmpty && len(part.Sample) == 0
		if !wanted.hasLabels {
			dropLabels(part)
		}
		if wanted.isSource {
			part = forSourcePage(part, query, callers)
		}
		parts = append(parts, part)
	}
	handlers, err := pprofPages(parts, p.address, openBrowser)
	if err != nil {
		return err
	}
	handlers["/saveconfig"] = refusal("gpublame view saves nothing; the address holds the settings, so bookmark it")
	handlers["/deleteconfig"] = handlers["/saveconfig"]
	handlers["/disasm"] = refusal("gpublame view opens no binaries; to disassemble, use go tool pprof")
	// pprof's own redirect is permanent, and a browser would keep it for the port's next user.
	handlers["/"] = http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		http.Redirect(w, request, (&url.URL{Path: "/flamegraph", RawQuery: request.URL.RawQuery}).String(), http.StatusTemporaryRedirect)
	})
	p.shown, p.isEmpty, p.handlers, p.callers = wanted, isEmpty, handlers, callers
	return nil
}

func (p *pages) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	p.Lock()
	defer p.Unlock()
	path, query := request.URL.Path, request.URL.Query()
	if p.handlers[path] == nil {
		http.NotFound(w, request)
		return
	}
	wanted := selection{sampleType: cmp.Or(query.Get("si"), p.profiles[0].DefaultSampleType), isWhole: !p.repeats || query.Has(wholeRun)}
	switch path {
	case "/download":
		wanted = selection{isWhole: true}
	case "/source":
		wanted.isSource, wanted.source = true, query.Get("f")
	}
	wanted.hasLabels = usesLabels(path, query)
	if err := p.choose(wanted, false); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	scope, unmatched := p.scopeLine(request.URL.Query()), unmatchedLine(request.URL.Query())
	if len(p.callers) > 0 {
		query.Set("f", anyOf(p.callers))
		request.URL.RawQuery = query.Encode()
	}
	if path == "/download" {
		p.handlers[path].ServeHTTP(w, request)
		return
	}
	page := &amended{ResponseWriter: w}
	p.handlers[path].ServeHTTP(page, request)
	page.send(scope, unmatched)
}
