package view

import (
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"strings"
)

// isStranger reports whether another user of this machine opened a connection. The
// pages show source files, which such a user may have no right to read. Root has it,
// and relays connections on some machines.
func isStranger(client, server string) bool {
	from, errFrom := netip.ParseAddrPort(client)
	to, errTo := netip.ParseAddrPort(server)
	if errFrom != nil || errTo != nil || !from.Addr().Is4() {
		return true
	}
	for _, name := range []string{"tcp", "tcp6"} {
		table, _ := os.ReadFile("/proc/net/" + name)
		if owner := ownerIn(string(table), from, to); owner != "" && owner != strconv.Itoa(os.Geteuid()) {
			return true
		}
	}
	return false
}

// ownerIn returns the uid of a socket in one of the kernel's tables, or "" for none and for root.
func ownerIn(table string, from, to netip.AddrPort) string {
	// An IPv6 socket has the same words after a prefix.
	spelled := func(end netip.AddrPort) string {
		address := end.Addr().As4()
		return fmt.Sprintf("%08X:%04X", binary.NativeEndian.Uint32(address[:]), end.Port())
	}
	const localColumn, remoteColumn, uidColumn = 1, 2, 7
	local, remote := spelled(from), spelled(to)
	for line := range strings.Lines(table) {
		if row := strings.Fields(line); len(row) > uidColumn && row[uidColumn] != "0" && strings.HasSuffix(row[localColumn], local) && strings.HasSuffix(row[remoteColumn], remote) {
			return row[uidColumn]
		}
	}
	return ""
}
