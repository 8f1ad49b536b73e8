package collect

import (
	"bytes"
	"fmt"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// systemCall has the number -1 for a thread that is blocked outside any.
type systemCall struct {
	number    int64
	arguments [6]uint64
}

// parseSyscall gives a pc of 0 for a line that holds none.
func parseSyscall(line []byte) (call systemCall, sp, pc uint64) {
	fields := bytes.Fields(line)
	if len(fields) != 3 && len(fields) != 3+len(call.arguments) {
		return call, 0, 0
	}
	value := func(field []byte) uint64 {
		number, _ := strconv.ParseUint(string(field), 0, 64)
		return number
	}
	call.number, _ = strconv.ParseInt(string(fields[0]), 10, 64)
	if successor, isOld := successors[call.number]; isOld {
		call.number = successor
	}
	for i, field := range fields[1 : len(fields)-2] {
		call.arguments[i] = value(field)
	}
	return call, value(fields[len(fields)-2]), value(fields[len(fields)-1])
}

// waitsForPeer tells waiting for another thread or process from a sleep or a file.
func (t *thread) waitsForPeer(call systemCall) bool {
	switch call.number {
	case unix.SYS_FUTEX, unix.SYS_FUTEX_WAITV, unix.SYS_WAIT4, unix.SYS_WAITID,
		unix.SYS_EPOLL_PWAIT, unix.SYS_EPOLL_PWAIT2,
		unix.SYS_RECVFROM, unix.SYS_RECVMSG, unix.SYS_SENDTO, unix.SYS_SENDMSG, unix.SYS_ACCEPT, unix.SYS_ACCEPT4,
		unix.SYS_MQ_TIMEDRECEIVE, unix.SYS_MSGRCV:
		return true
	case unix.SYS_PPOLL:
		return call.arguments[1] != 0
	case unix.SYS_PSELECT6:
		return call.arguments[0] != 0
	case unix.SYS_READ, unix.SYS_READV, unix.SYS_WRITE, unix.SYS_WRITEV:
		info, err := os.Stat(fmt.Sprintf("/proc/%d/task/%d/fd/%d", t.pid, t.tid, call.arguments[0]))
		return err == nil && info.Mode()&(os.ModeNamedPipe|os.ModeSocket) != 0
	}
	return false
}
