package collect

import (
	"strings"
	"testing"
)

func FuzzSocketTables(f *testing.F) {
	const tcp = `
   0: 00000000:1F90 00000000:0000 0A 00000000:00000000 00:00000000 00000000  1000 0 11 1
   1: 0100007F:1F90 0100007F:9C40 01 00000000:00000000 00:00000000 00000000  1000 0 12 1
   2: 0100007F:9C40 0100007F:1F90 01 00000000:00000000 00:00000000 00000000  1000 0 13 1
`
	const local = `
0000000000000000: 00000002 00000000 00010000 0001 01 21 /run/my app.sock
0000000000000000: 00000003 00000000 00000000 0001 03 22 /run/my app.sock
0000000000000000: 00000003 00000000 00000000 0001 03 23
`
	f.Add("  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode")
	f.Fuzz(func(t *testing.T, heading string) {
		for inode, want := range map[string]bool{"11": true, "12": true, "13": false, "21": true, "22": true, "23": false} {
			got, found := servedIn(heading+tcp, heading+local, []string{inode})
			if !found || got != want && !strings.ContainsAny(heading, "0123456789") {
				t.Errorf("socket %s: served = %t, found = %t; want %t", inode, got, found, want)
			}
		}
	})
}
