package collect

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestTheKernelNamesASocketsPeer(t *testing.T) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = unix.Close(ends[0]), unix.Close(ends[1]) })
	self := thread{process: &process{pid: os.Getpid()}}
	inodes := self.socketsAmong([]uint64{uint64(ends[0]), uint64(ends[1])})
	if got := peerOf(inodes[0]); got != inodes[1] {
		t.Errorf("the peer of %s is %q, want %s", inodes[0], got, inodes[1])
	}
	if got := peerOf("0"); got != "" {
		t.Errorf("the peer of no socket is %q", got)
	}
}

func FuzzSocketTables(f *testing.F) {
	const tcp = `
   0: 00000000:1F90 00000000:0000 0A 00000000:00000000 00:00000000 00000000  1000 0 11 1
   1: 0100007F:1F90 0100007F:9C40 01 00000000:00000000 00:00000000 00000000  1000 0 12 1
   2: 0100007F:9C40 0100007F:1F90 01 00000000:00000000 00:00000000 00000000  1000 0 13 1
   3: 0100007F:9C41 0100007F:18EB 01 00000000:00000000 00:00000000 00000000  1000 0 14 1
`
	const local = `
0000000000000000: 00000002 00000000 00010000 0001 01 21 /run/my app.sock
0000000000000000: 00000003 00000000 00000000 0001 03 22 /run/my app.sock
0000000000000000: 00000003 00000000 00000000 0001 03 23
0000000000000000: 00000003 00000000 00000000 0001 03 24
0000000000000000: 00000003 00000000 00000000 0001 03 25
`
	peers := map[string]string{"22": "25", "25": "22", "23": "24", "24": "23"}
	f.Add("  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode")
	f.Fuzz(func(t *testing.T, heading string) {
		for inode, want := range map[string]source{"11": client, "12": client, "13": otherSource, "14": broker, "21": client, "22": client, "23": pair, "25": otherSource} {
			got := sourceIn(heading+tcp, heading+local, []string{inode}, func(inode string) string { return peers[inode] })
			if got == unknownSource || got != want && !strings.ContainsAny(heading, "0123456789") {
				t.Errorf("socket %s: the source is %d, want %d", inode, got, want)
			}
		}
	})
}
