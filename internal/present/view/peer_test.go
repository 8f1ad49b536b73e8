package view

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/google/pprof/profile"
	"golang.org/x/sys/unix"

	"gpublame/internal/testkit/madeup"
)

func TestAnotherUserIsRefused(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can open a socket as another user")
	}
	server, err := Listen(0)
	if err == nil {
		defer server.Close()
		err = server.Show([]*profile.Profile{madeup.Training(1).Profile()}, false, false)
	}
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = server.Serve() }()
	for user, want := range map[int]int{0: http.StatusOK, 12345: http.StatusForbidden} {
		client := http.Client{Transport: &http.Transport{DialContext: func(_ context.Context, network, address string) (net.Conn, error) {
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			_ = unix.Setfsuid(user)
			defer func() { _ = unix.Setfsuid(0) }()
			return net.Dial(network, address)
		}}}
		response, err := client.Get(server.URL() + "top")
		if err != nil {
			t.Fatal(err)
		}
		if _ = response.Body.Close(); response.StatusCode != want {
			t.Errorf("user %d got status %d, want %d", user, response.StatusCode, want)
		}
	}
}

func FuzzSocketTable(f *testing.F) {
	const row = "   1: 0000000000000000FFFF00000100007F:9C40 0000000000000000FFFF00000100007F:1F90 01 00000000:00000000 00:00000000 00000000  1001 0 77\n"
	from, to := netip.MustParseAddrPort("127.0.0.1:40000"), netip.MustParseAddrPort("127.0.0.1:8080")
	f.Add("  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode")
	f.Fuzz(func(t *testing.T, before string) {
		if got := ownerIn(before+"\n"+row, from, to); got != "1001" && !strings.Contains(before, ":9C40") {
			t.Errorf("the owner is %q, want 1001", got)
		}
	})
}
