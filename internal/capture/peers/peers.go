// Package peers takes in the processes of a run, recorded or traced, as they bring their shared memory.
package peers

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"gpublame/attribution/event"
	"gpublame/internal/capture/shared"
)

// Listener has an abstract socket, so no file is left behind.
type Listener struct {
	Notices event.Notices    // of what cannot be seen
	missed  map[string]int64 // processes, by the reason

	name    string
	socket  int
	beacon  int          // bound while a process uses CUDA, or -1
	pending []connection // accepted, with their memory still to come
}

type connection struct{ socket, pid int }

// Listen opens the socket.
func Listen() (*Listener, error) {
	l := &Listener{missed: map[string]int64{}, name: "gpublame-" + rand.Text(), beacon: -1}
	var err error
	if l.socket, err = unix.Socket(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0); err != nil {
		return nil, fmt.Errorf("cannot create the collector's socket: %w", err)
	}
	if err = unix.Bind(l.socket, &unix.SockaddrUnix{Name: "@" + l.name}); err == nil {
		err = unix.Listen(l.socket, unix.SOMAXCONN)
	}
	if err != nil {
		l.Close()
		return nil, fmt.Errorf("cannot listen on the collector's socket: %w", err)
	}
	return l, nil
}

// Close releases the socket.
func (l *Listener) Close() {
	for _, c := range l.pending {
		_ = unix.Close(c.socket)
	}
	l.AnnounceCUDA(false)
	_ = unix.Close(l.socket)
}

// AnnounceCUDA tells processes that do not use CUDA whether they may be workers
// of one that does, and so are worth sampling.
func (l *Listener) AnnounceCUDA(inUse bool) {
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

// Rest returns a channel that is ready after a time, or as soon as a process knocks. KnockedOn tells which.
func (l *Listener) Rest(length time.Duration) <-chan time.Time {
	ready, beacon := make(chan time.Time), []unix.PollFd{{Fd: int32(l.beacon), Events: unix.POLLIN}}
	go func() {
		_, _ = unix.Poll(beacon, int(length.Milliseconds()))
		close(ready)
	}()
	return ready
}

// KnockedOn reports whether any process has knocked since it was last asked.
func (l *Listener) KnockedOn() (knocked bool) {
	for range unix.SOMAXCONN {
		if _, _, err := unix.Recvfrom(l.beacon, make([]byte, 1), unix.MSG_DONTWAIT); err != nil {
			break
		}
		knocked = true
	}
	return knocked
}

// Accept passes on the processes that have arrived since the last call.
func (l *Listener) Accept(arrived func(pid int, memory *shared.Memory)) {
	for range unix.SOMAXCONN {
		socket, _, err := unix.Accept4(l.socket, unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK)
		if err != nil {
			break
		}
		credentials, err := unix.GetsockoptUcred(socket, unix.SOL_SOCKET, unix.SO_PEERCRED)
		if err != nil || int(credentials.Uid) != os.Geteuid() {
			l.Notices.Note(event.Remark, "A process that runs as another user was not recorded.")
			_ = unix.Close(socket)
			continue
		}
		l.pending = append(l.pending, connection{socket, int(credentials.Pid)})
	}
	l.pending = slices.DeleteFunc(l.pending, func(c connection) bool {
		memory, err := receiveMemory(c.socket)
		if errors.Is(err, unix.EAGAIN) {
			return false
		}
		_ = unix.Close(c.socket)
		if err != nil {
			l.missed[err.Error()]++
		} else {
			arrived(c.pid, memory)
		}
		return true
	})
}

// Missed counts the processes whose memory could not be taken, by the reason. They may have called CUDA.
func (l *Listener) Missed() (losses []event.Loss) {
	for _, reason := range slices.Sorted(maps.Keys(l.missed)) {
		losses = append(losses, event.Loss{Count: l.missed[reason], Kind: event.UnrecordedProcesses, Detail: reason})
	}
	return losses
}

// Env returns the settings that lead the library here, given a role for each function.
func (l *Listener) Env(roles []byte) []string {
	return []string{"GPUBLAME_PID=" + strconv.Itoa(os.Getpid()), "GPUBLAME_SOCKET=" + l.name, "GPUBLAME_ROLES=" + string(roles)}
}

// InjectNVTX returns the setting that makes NVTX call the library, unless another tool has it.
func (l *Listener) InjectNVTX(library string) []string {
	if tool := os.Getenv("NVTX_INJECTION64_PATH"); tool != "" && filepath.Base(tool) != filepath.Base(library) {
		l.Notices.Note(event.Remark, "NVTX_INJECTION64_PATH names another tool, so NVTX ranges were not seen.")
		return nil
	}
	return []string{"NVTX_INJECTION64_PATH=" + library}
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
