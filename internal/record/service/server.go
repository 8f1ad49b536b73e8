package service

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"gpublame/internal/present/view"
	"gpublame/pprofout"
)

const (
	profilePath = "/debug/pprof/profile"
	// More would take the descriptors that the collector needs.
	mostConnections = 4 * mostFetches
	// A client has this long for each of its request and the answer.
	patience = 30 * time.Second
	// At the program's end, answers get this long to be sent.
	lastAnswers = 3 * time.Second
)

// server answers as Go's net/http/pprof does.
type server struct {
	service  *Service
	listener net.Listener
	http     http.Server
	serving  errgroup.Group
	clients  atomic.Int64
	building *semaphore.Weighted // one profile at a time, to leave the processors to the program
}

func listen(address string, service *Service) (*server, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; give --listen another port, or 0 for any free one", err)
	}
	s := &server{service: service, listener: listener, building: semaphore.NewWeighted(1)}
	routes := http.NewServeMux()
	routes.HandleFunc("GET "+profilePath, s.serveProfile)
	// Profiles hold their own symbols. This is how Go says that it has none to add.
	routes.HandleFunc("/debug/pprof/symbol", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "num_symbols: 0\n") })
	for _, path := range []string{"GET /{$}", "GET /debug/pprof/{$}"} {
		routes.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, usage) })
	}
	routes.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { refuse(w, http.StatusNotFound, errors.New(usage)) })
	bound, _ := listener.Addr().(*net.TCPAddr)
	s.http = http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			if bound.IP.IsLoopback() && !view.IsLoopback(request.Host) && !isSameHost(request.Host, address) {
				refuse(w, http.StatusForbidden, errors.New("gpublame listens on loopback, and answers only to localhost"))
				return
			}
			routes.ServeHTTP(w, request)
		}),
		ConnState:         s.countConnection,
		ReadHeaderTimeout: patience, WriteTimeout: patience, IdleTimeout: patience, MaxHeaderBytes: 64 << 10,
		ErrorLog: log.New(io.Discard, "", 0), // stderr is the program's
	}
	return s, nil
}

func (s *server) countConnection(connection net.Conn, state http.ConnState) {
	if state == http.StateClosed {
		s.clients.Add(-1)
	} else if state == http.StateNew && s.clients.Add(1) > mostConnections {
		_ = connection.Close()
	}
}

const usage = "gpublame serves only GET " + profilePath + "?seconds=N[&types=TYPE,...][&labels=LABEL,...]"

func isSameHost(a, b string) bool {
	hostA, _, _ := net.SplitHostPort(a)
	hostB, _, _ := net.SplitHostPort(b)
	return hostA == hostB
}

func (s *server) start() {
	fmt.Fprintf(os.Stderr, "gpublame: serving profiles at http://%s%s\n", s.listener.Addr(), profilePath)
	s.serving.Go(func() error { return s.http.Serve(s.listener) })
}

func (s *server) finish() error {
	ctx, cancel := context.WithTimeout(context.Background(), lastAnswers)
	defer cancel()
	_ = s.http.Shutdown(ctx) // a client that is too slow goes without
	if err := s.serving.Wait(); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("profiles were not served to the end: %w", err)
	}
	return nil
}

func (s *server) close() {
	_ = s.http.Close()
	_ = s.listener.Close()
}

// refuse words an error so that pprof shows it.
func refuse(w http.ResponseWriter, status int, why error) {
	w.Header().Set("X-Go-Pprof", "1")
	http.Error(w, why.Error(), status)
}

func (s *server) serveProfile(w http.ResponseWriter, request *http.Request) {
	wanted, err := parseQuery(request.URL.RawQuery)
	if err != nil {
		refuse(w, http.StatusBadRequest, err)
		return
	}
	if request.Method == http.MethodHead {
		return
	}
	f, err := s.service.ask(wanted.length)
	if err != nil {
		refuse(w, http.StatusServiceUnavailable, err)
		return
	}
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(time.Time{})
	answer, err := s.await(request.Context(), f, wanted)
	_ = control.SetWriteDeadline(time.Now().Add(patience))
	if err != nil {
		refuse(w, http.StatusServiceUnavailable, err)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	w.Header().Set("Content-Disposition", `attachment; filename="gpublame.pb.gz"`)
	w.Header().Set("Content-Length", strconv.Itoa(len(answer)))
	w.Header().Set("Cache-Control", "no-store")
	_, _ = w.Write(answer)
}

func (s *server) await(ctx context.Context, f *fetch, wanted query) ([]byte, error) {
	select {
	case <-ctx.Done():
		s.service.abandon(f)
		return nil, ctx.Err()
	case snapshot := <-f.done:
		if snapshot == nil {
			return nil, errEnded
		}
		if err := s.building.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		defer s.building.Release(1)
		p, err := wanted.narrow(pprofout.Encode(snapshot.Run()))
		if err != nil {
			return nil, err
		}
		var answer bytes.Buffer
		err = pprofout.Write(&answer, p)
		return answer.Bytes(), err
	}
}
