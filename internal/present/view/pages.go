package view

import (
	"cmp"
	"net/http"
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

	sampleType string
	handlers   map[string]http.Handler
}

// choose prepares for a sample type. With any other name, all samples stay.
func (p *pages) choose(sampleType string, openBrowser bool) error {
	if p.handlers != nil && sampleType == p.sampleType {
		return nil
	}
	var parts []*profile.Profile
	for _, whole := range p.profiles {
		column := pprofout.Column(whole, sampleType)
		parts = append(parts, pprofout.WithSamples(whole, func(s *profile.Sample) bool { return column < 0 || s.Value[column] != 0 }))
	}
	handlers, err := pprofPages(parts, p.address, openBrowser)
	if err != nil {
		return err
	}
	handlers["/saveconfig"] = refusal("gpublame view saves nothing; the address holds the settings, so bookmark it")
	handlers["/deleteconfig"] = handlers["/saveconfig"]
	handlers["/disasm"] = refusal("gpublame view opens no binaries; to disassemble, use go tool pprof")
	// pprof's own redirect is permanent, and a browser would keep it for the port's next user.
	handlers["/"] = http.RedirectHandler("/flamegraph", http.StatusTemporaryRedirect)
	p.sampleType, p.handlers = sampleType, handlers
	return nil
}

func (p *pages) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	p.Lock()
	defer p.Unlock()
	path, sampleType := request.URL.Path, cmp.Or(request.URL.Query().Get("si"), p.profiles[0].DefaultSampleType)
	if p.handlers[path] == nil {
		http.NotFound(w, request)
		return
	}
	if path == "/download" {
		sampleType = ""
	}
	if err := p.choose(sampleType, false); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	p.handlers[path].ServeHTTP(w, request)
}
