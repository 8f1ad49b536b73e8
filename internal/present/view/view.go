// Package view serves pprof's own web UI on loopback. It shows profiles as they
// are: nothing is symbolised, fetched or saved.
package view

import (
	"fmt"
	"net"
	"net/http"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/google/pprof/profile"
)

// Server is a port on loopback, and the UI that it will serve.
type Server struct {
	listener net.Listener
	handler  http.Handler
}

// Listen takes a port, or with 0 any free one.
func Listen(port uint16) (*Server, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(port))))
	if err != nil {
		return nil, fmt.Errorf("%w; choose another --port, or leave it out to get a free one", err)
	}
	return &Server{listener: listener}, nil
}

// URL is the address of the flame graph.
func (s *Server) URL() string { return "http://" + s.listener.Addr().String() + "/" }

// Show prepares the UI for the sum of some profiles, which it may change. If a part of their runs
// repeats, it opens on that.
func (s *Server) Show(profiles []*profile.Profile, repeats, openBrowser bool) error {
	debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), roomFor(profiles)))
	pages := &pages{profiles: profiles, repeats: repeats, address: s.listener.Addr().String()}
	if err := pages.choose(selection{sampleType: profiles[0].DefaultSampleType, isWhole: !repeats}, openBrowser); err != nil {
		return err
	}
	s.handler = http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch {
		case !IsLoopback(request.Host):
			refusal("gpublame view answers only to localhost").ServeHTTP(w, request)
		case isStranger(request.RemoteAddr, s.listener.Addr().String()):
			refusal("gpublame view answers only to the user who started it").ServeHTTP(w, request)
		default:
			pages.ServeHTTP(w, request)
		}
	})
	return nil
}

// roomFor is the heap above which garbage is collected early. pprof copies a profile several times for
// one page, and left alone the collector would let the heap grow to twice that.
func roomFor(profiles []*profile.Profile) int64 {
	const least, bytesOfFrame = 600 << 20, 64
	var frames int64
	for _, p := range profiles {
		for _, s := range p.Sample {
			frames += int64(len(s.Location))
		}
	}
	return max(least, frames*bytesOfFrame)
}

// Serve answers requests until Close. Show must come first.
func (s *Server) Serve() error {
	server := http.Server{Handler: s.handler, ReadHeaderTimeout: 10 * time.Second}
	return server.Serve(s.listener)
}

// Close gives up the port.
func (s *Server) Close() { _ = s.listener.Close() }

func refusal(why string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { http.Error(w, why, http.StatusForbidden) })
}
