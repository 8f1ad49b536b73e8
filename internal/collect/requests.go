package collect

import (
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"gpublame/internal/procmem"
)

// This file tells a server that waits for a request from a client that waits for its data.

// So many descriptors of a poll are looked at, and so many places remembered.
const mostPolled, mostServingSites = 64, 4096

// awaitsRequest reports whether a blocked call watches a socket that listens, or that
// was accepted. The kernel's tables are slow to read, so each place is looked at once.
func (t *thread) awaitsRequest(call systemCall, at site) bool {
	if call.number == unix.SYS_ACCEPT || call.number == unix.SYS_ACCEPT4 {
		return true
	}
	if serves, known := t.serving[at]; known {
		return serves
	}
	sockets := t.socketsAmong(t.awaitedDescriptors(call))
	if len(sockets) == 0 {
		return false
	}
	var tables string
	for _, name := range []string{"tcp", "tcp6"} {
		table, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/%s", t.pid, name))
		tables += string(table)
	}
	local, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/unix", t.pid))
	serves, found := servedIn(tables, string(local), sockets)
	if t.serving == nil || len(t.serving) == mostServingSites {
		t.serving = map[site]bool{}
	}
	// The socket may have been closed since.
	if found {
		t.serving[at] = serves
	}
	return serves
}

// awaitedDescriptors returns those from which a call waits to read.
func (t *thread) awaitedDescriptors(call systemCall) (descriptors []uint64) {
	first, second := call.arguments[0], call.arguments[1]
	read := func(address, size uint64) []byte {
		memory := make([]byte, size)
		n, _ := procmem.Read(int(t.tid), address, memory)
		return memory[:n]
	}
	switch call.number {
	case unix.SYS_READ, unix.SYS_READV, unix.SYS_RECVFROM, unix.SYS_RECVMSG:
		return []uint64{first}
	case unix.SYS_POLL, unix.SYS_PPOLL:
		const entrySize = 8
		for entries := read(first, entrySize*min(second, mostPolled)); len(entries) >= entrySize; entries = entries[entrySize:] {
			if binary.NativeEndian.Uint16(entries[4:])&unix.POLLIN != 0 {
				descriptors = append(descriptors, uint64(binary.NativeEndian.Uint32(entries)))
			}
		}
	case unix.SYS_SELECT, unix.SYS_PSELECT6:
		for i, bits := range read(second, (min(first, unix.FD_SETSIZE)+7)/8) {
			for bit := range 8 {
				if bits>>bit&1 != 0 {
					descriptors = append(descriptors, uint64(8*i+bit))
				}
			}
		}
	case unix.SYS_EPOLL_WAIT, unix.SYS_EPOLL_PWAIT, unix.SYS_EPOLL_PWAIT2:
		info, _ := os.ReadFile(fmt.Sprintf("/proc/%d/fdinfo/%d", t.pid, first))
		for line := range strings.Lines(string(info)) {
			var descriptor uint64
			if _, err := fmt.Sscanf(line, "tfd: %d", &descriptor); err == nil {
				descriptors = append(descriptors, descriptor)
			}
		}
	}
	return descriptors[:min(len(descriptors), mostPolled)]
}

// socketsAmong returns their inodes.
func (t *thread) socketsAmong(descriptors []uint64) (inodes []string) {
	for _, descriptor := range descriptors {
		var status unix.Stat_t
		if unix.Stat(fmt.Sprintf("/proc/%d/fd/%d", t.pid, descriptor), &status) == nil && status.Mode&unix.S_IFMT == unix.S_IFSOCK {
			inodes = append(inodes, strconv.FormatUint(status.Ino, 10))
		}
	}
	return inodes
}

// servedIn looks sockets up in the kernel's tables of TCP and Unix sockets. One is
// served if its own port or path is one that is listened on.
func servedIn(tcp, local string, inodes []string) (served, found bool) {
	var own []string
	listening := map[string]bool{}
	note := func(inode, name string, listens bool) {
		if slices.Contains(inodes, inode) {
			own = append(own, name)
		}
		listening[name] = listening[name] || listens && name != ""
	}
	for line := range strings.Lines(tcp) {
		const address, state, inode, stateListen = 1, 3, 9, "0A"
		if row := strings.Fields(line); len(row) > inode {
			_, port, _ := strings.Cut(row[address], ":")
			note(row[inode], port, row[state] == stateListen)
		}
	}
	for line := range strings.Lines(local) {
		const flags, inode, path, flagAccepts = 3, 6, 7, "00010000"
		if row := strings.Fields(line); len(row) > inode {
			note(row[inode], strings.Join(row[path:], " "), row[flags] == flagAccepts)
		}
	}
	return slices.ContainsFunc(own, func(name string) bool { return listening[name] }), len(own) > 0
}
