package target

import (
	"os"
	"regexp"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// witness is an idle process in gpublame's group, with every signal blocked. One
// that is pending there was sent to the whole group or job, as by Ctrl-C or a
// scheduler. Go does not tell a handler who sent a signal.
type witness struct {
	pid   int
	input *os.File // its end comes with ours, even if we are killed
}

// startWitness returns nil if it cannot, and such a witness sees nothing.
func startWitness() *witness {
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil
	}
	defer func() { _ = reader.Close() }()

	// A child inherits the mask of the thread that starts it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var all, before unix.Sigset_t
	all.Val[0] = ^uint64(0)
	_ = unix.PthreadSigmask(unix.SIG_BLOCK, &all, &before)
	defer func() { _ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil) }()
	pid, err := syscall.ForkExec("/bin/cat", []string{"cat"}, &syscall.ProcAttr{Files: []uintptr{reader.Fd(), reader.Fd(), reader.Fd()}})
	if err != nil {
		_ = writer.Close()
		return nil
	}
	return &witness{pid, writer}
}

var sharedPending = regexp.MustCompile(`(?m)^ShdPnd:\s*([0-9a-f]+)$`)

// pending returns the signals that it has been sent, from bit 0 for signal 1.
func (w *witness) pending() uint64 {
	if w == nil {
		return 0
	}
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(w.pid) + "/status")
	match := sharedPending.FindSubmatch(status)
	if match == nil {
		return 0
	}
	bits, _ := strconv.ParseUint(string(match[1]), 16, 64)
	return bits
}

func (w *witness) stop() {
	if w != nil {
		_ = unix.Kill(w.pid, unix.SIGKILL)
		_, _ = unix.Wait4(w.pid, nil, 0, nil)
		_ = w.input.Close()
	}
}
