package collect

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"gpublame/internal/capture/shared"
)

// listener takes the shared memory that processes bring. Its socket is abstract,
// so no file is left behind.
type listener struct {
	name    string
	socket  int
	beacon  int          // bound while a process uses CUDA, or -1
	pending []connection // accepted, with their memory still to come
}

type connection struct{ socket, pid int }

type peer struct {
	pid    int
	memory *shared.Memory
}

func listen() (*listener, error) {
	l := &listener{name: "gpublame-" + rand.Text(), beacon: -1}
	var err error
	if l.socket, err = unix.Socket(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0); err != nil {
		return nil, fmt.Errorf("cannot create the collector's socket: %w", err)
	}
	if err = unix.Bind(l.socket, &unix.SockaddrUnix{Name: "@" + l.name}); err == nil {
		err = unix.Listen(l.socket, unix.SOMAXCONN)
	}
	if err != nil {
		l.close()
		return nil, fmt.Errorf("cannot listen on the collector's socket: %w", err)
	}
	return l, nil
}

func (l *listener) close() {
	for _, c := range l.pending {
		_ = unix.Close(c.socket)
	}
	l.announceCUDA(false)
	_ = unix.Close(l.socket)
}

// announceCUDA tells processes that do not use CUDA whether they may be workers
// of one that does, and so are worth sampling.
func (l *listener) announceCUDA(inUse bool) {
	switch {
	case inUse && l.beacon < 0:
		if l.beacon, _ = unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0); l.beacon >= 0 {
			_ = unix.Bind(l.beacon, &unix.SockaddrUnix{Name: "@" + l.name + ".cuda"})
		}
	case !inUse && l.beacon >= 0:
		_ = unix.Close(l.beacon)
		l.beacon = -1
	}
}

// accept returns the processes that have arrived since the last call.
func (l *listener) accept(facts *runFacts) []peer {
	for range unix.SOMAXCONN {
		socket, _, err := unix.Accept4(l.socket, unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK)
		if err != nil {
			break
		}
		credentials, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
		if err != nil || int(credentials.Uid) != os.Geteuid() {
			facts.notice("A process that runs as another user was not recorded.")
			_ = unix.Close(socket)
			continue
		}
		l.pending = append(l.pending, connection{socket, int(credentials.Pid)})
	}
	var peers []peer
	l.pending = slices.DeleteFunc(l.pending, func(c connection) bool {
		memory, err := receiveMemory(c.socket)
		if errors.Is(err, unix.EAGAIN) {
			return false
		}
		_ = unix.Close(c.socket)
		if err != nil {
			facts.miss(err)
		} else {
			peers = append(peers, peer{c.pid, memory})
		}
		return true
	})
	return peers
}

func receiveMemory(socket int) (*shared.Memory, error) {
	control := make([]byte, unix.CmsgLen(4))
	_, size, _, _, err := unix.Recvmsg(socket, make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return nil, err
	}
	if messages, _ := unix.ParseSocketControlMessage(control[:size]); len(messages) == 1 {
		if fds, _ := unix.ParseUnixRights(&messages[0]); len(fds) == 1 {
			return shared.Map(fds[0])
		}
	}
	return nil, errors.New("there was no shared memory for it; check ulimit -f, -n and -v, and that memfd_create is allowed")
}
