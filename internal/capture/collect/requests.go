package collect

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"gpublame/internal/capture/shared"
	"gpublame/internal/symbols/python"
	"gpublame/internal/symbols/stacks"
)

// This file tells a server that waits for a request from a client that waits for its data.

const (
	// So many descriptors of a poll are looked at, and so many sites remembered.
	mostPolled, mostServingSites = 64, 4096
	// A socket may be closed before it is looked up.
	mostLookUps = 8
	lookUpEvery = int64(200 * time.Millisecond)
)

// siteKey stands for a sampled stack, of which each sample has its own copy.
type siteKey struct {
	native uint64
	python *python.Stack
}

var siteSeed = maphash.MakeSeed()

func keyOf(at site) siteKey {
	var native maphash.Hash
	native.SetSeed(siteSeed)
	for _, frame := range at.stack.Frames {
		maphash.WriteComparable(&native, frame.Address)
	}
	return siteKey{native.Sum64(), at.python}
}

// source is where the input that a thread awaits comes from.
type source int32

const (
	unknownSource source = iota
	otherSource
	pair   // a Unix socket with no name at either end, as a socketpair has
	broker // a connection to one, or a message queue of the kernel's
	client // a socket that listens, or that was accepted
)

func (s source) mayBringRequests() bool { return s >= broker }

// mayBringWork is for a thread that launches. Libraries' own threads wake on a pair, and every event loop watches one.
func (s source) mayBringWork(call systemCall) bool {
	return s.mayBringRequests() || s == pair && call.number != unix.SYS_EPOLL_PWAIT && call.number != unix.SYS_EPOLL_PWAIT2
}

// brokerPorts are the default ones, with TLS and without.
var brokerPorts = []uint64{
	1883, 8883, // MQTT
	4222,       // NATS
	5671, 5672, // AMQP
	6379, 6380, // Redis
	6650, 6651, // Pulsar
	9092, 9093, // Kafka
	11300,               // beanstalkd
	61613, 61614, 61616, // STOMP and ActiveMQ
}

// serving is what is known of the sockets that threads await at one site.
type serving struct {
	lookUps int
	found   atomic.Int32 // a source
}

// sourceOf takes a blocked call. The kernel's tables of sockets take many milliseconds to read,
// so that is done in the background, once for each site. Until then the source is unknown.
func (t *thread) sourceOf(call systemCall, key siteKey) source {
	switch call.number {
	case unix.SYS_ACCEPT, unix.SYS_ACCEPT4:
		return client
	case unix.SYS_MQ_TIMEDRECEIVE, unix.SYS_MSGRCV:
		return broker
	}
	known := cmp.Or(t.serving[key], new(serving))
	if found := source(known.found.Load()); found != unknownSource || known.lookUps == mostLookUps || shared.Now() < t.nextLookUp.Load() {
		return found
	}
	sockets := t.socketsAmong(t.awaitedDescriptors(call))
	if len(sockets) == 0 {
		return otherSource
	}
	if t.serving == nil || len(t.serving) == mostServingSites {
		t.serving = map[siteKey]*serving{}
	}
	t.serving[key], known.lookUps = known, known.lookUps+1
	t.nextLookUp.Store(math.MaxInt64)
	go func(pid int, next *atomic.Int64) {
		table := func(name string) string {
			text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/net/%s", pid, name))
			return string(text)
		}
		known.found.Store(int32(sourceIn(table("tcp")+table("tcp6"), table("unix"), sockets, peerOf)))
		next.Store(shared.Now() + lookUpEvery)
	}(t.pid, &t.nextLookUp)
	return unknownSource
}

// awaitedDescriptors returns those from which a call waits to read.
func (t *thread) awaitedDescriptors(call systemCall) (descriptors []uint64) {
	first, second := call.arguments[0], call.arguments[1]
	read := func(address, size uint64) []byte {
		memory := make([]byte, size)
		n, _ := stacks.ReadMemory(int(t.tid), address, memory)
		return memory[:n]
	}
	switch call.number {
	case unix.SYS_READ, unix.SYS_READV, unix.SYS_RECVFROM, unix.SYS_RECVMSG:
		return []uint64{first}
	case unix.SYS_PPOLL:
		const entrySize = 8
		for entries := read(first, entrySize*min(second, mostPolled)); len(entries) >= entrySize; entries = entries[entrySize:] {
			if binary.NativeEndian.Uint16(entries[4:])&unix.POLLIN != 0 {
				descriptors = append(descriptors, uint64(binary.NativeEndian.Uint32(entries)))
			}
		}
	case unix.SYS_PSELECT6:
		for i, set := range read(second, (min(first, unix.FD_SETSIZE)+7)/8) {
			for bit := range 8 {
				if set>>bit&1 != 0 {
					descriptors = append(descriptors, uint64(8*i+bit))
				}
			}
		}
	case unix.SYS_EPOLL_PWAIT, unix.SYS_EPOLL_PWAIT2:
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

// sourceIn looks sockets up in the kernel's tables of TCP and Unix sockets. One is a
// client's if its own port or path is one that is listened on.
func sourceIn(tcp, local string, inodes []string, peerOf func(inode string) string) (found source) {
	var own []string
	listening := map[string]bool{}
	note := func(inode, name string, listens bool, peer source) {
		if slices.Contains(inodes, inode) {
			own, found = append(own, name), max(found, peer)
		}
		listening[name] = listening[name] || listens && name != ""
	}
	for line := range strings.Lines(tcp) {
		const address, remote, state, inode, stateListen = 1, 2, 3, 9, "0A"
		if row := strings.Fields(line); len(row) > inode {
			_, port, _ := strings.Cut(row[address], ":")
			note(row[inode], port, row[state] == stateListen, peerAt(row[remote]))
		}
	}
	paths := map[string]string{}
	for line := range strings.Lines(local) {
		const flags, inode, path, flagAccepts = 3, 6, 7, "00010000"
		if row := strings.Fields(line); len(row) > inode {
			paths[row[inode]] = strings.Join(row[path:], " ")
			note(row[inode], paths[row[inode]], row[flags] == flagAccepts, otherSource)
		}
	}
	for _, inode := range inodes {
		if _, isLocal := paths[inode]; isLocal && paths[peerOf(inode)] == "" {
			found = max(found, pair)
		}
	}
	if slices.ContainsFunc(own, func(name string) bool { return listening[name] }) {
		return client
	}
	return found
}

// peerAt takes HOST:PORT, in hexadecimal.
func peerAt(address string) source {
	_, digits, _ := strings.Cut(address, ":")
	if port, _ := strconv.ParseUint(digits, 16, 16); slices.Contains(brokerPorts, port) {
		return broker
	}
	return otherSource
}
