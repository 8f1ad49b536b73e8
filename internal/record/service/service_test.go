package service

import (
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"
	"time"
)

func TestAnAddressIsOnLoopbackUnlessItNamesAHost(t *testing.T) {
	for text, want := range map[string]string{
		"6060": "127.0.0.1:6062", ":6060": "127.0.0.1:6062", "0": "127.0.0.1:0", "0.0.0.0:6060": "0.0.0.0:6062", "[::1]:80": "[::1]:82",
		"http://localhost:6060/": "localhost:6062", "": "", "localhost": "", "65535": "", "-1": "", "a:b:c": "",
	} {
		if got, err := ParseAddress(text, 2); got != want || (err == nil) != (want != "") {
			t.Errorf("%q gives %q, %v for the third rank; want %q", text, got, err, want)
		}
	}
}

func FuzzAddress(f *testing.F) {
	f.Add("[::1]:6060")
	f.Fuzz(func(t *testing.T, text string) {
		if address, err := ParseAddress(text, 1); err == nil {
			if host, _, err := net.SplitHostPort(address); err != nil || host == "" {
				t.Errorf("%q gives %q, which names no host", text, address)
			}
		}
	})
}

func FuzzQuery(f *testing.F) {
	f.Add("")
	f.Add("seconds=Inf")
	f.Add("seconds=14&types=wait,gpu_idle&labels=")
	f.Fuzz(func(t *testing.T, text string) {
		if q, err := parseQuery(text); err == nil && (q.length < time.Second/10 || q.length > 24*time.Hour) {
			t.Errorf("%q asks for %v", text, q.length)
		}
	})
}

func TestClientsCannotPileUpFetches(t *testing.T) {
	now := int64(time.Second)
	s := &Service{now: func() int64 { return now }}
	var fetches []*fetch
	for range mostFetches {
		f, err := s.ask(time.Hour)
		if err != nil {
			t.Fatal(err)
		}
		fetches = append(fetches, f)
	}
	if _, err := s.ask(time.Hour); err == nil {
		t.Errorf("fetch %d was accepted", mostFetches+1)
	}
	s.abandon(fetches[0])
	if _, err := s.ask(time.Second); err != nil {
		t.Errorf("after a client has hung up: %v", err)
	}
	now = int64(time.Minute)
	if got, want := s.BoundariesDue(now), []int64{1_050_000_000, 2_050_000_000}; !slices.Equal(got, want) || s.BoundariesDue(now) != nil {
		t.Errorf("the boundaries are %v, want %v, and only once", got, want)
	}
}

func TestOnLoopbackOtherNamesAreRefused(t *testing.T) {
	s, err := listen("127.0.0.1:0", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer s.close()
	for host, want := range map[string]int{"localhost:1": http.StatusOK, "127.0.0.1": http.StatusOK, "page.example:6060": http.StatusForbidden} {
		answer := httptest.NewRecorder()
		if s.http.Handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "http://"+host+"/", nil)); answer.Code != want {
			t.Errorf("%s gets status %d, want %d", host, answer.Code, want)
		}
	}
}
