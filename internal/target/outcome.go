package target

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Outcome is how a program ended.
type Outcome struct {
	status unix.WaitStatus
}

// Signal names the signal that killed the program, or is empty.
func (o Outcome) Signal() string {
	if !o.status.Signaled() {
		return ""
	}
	return cmp.Or(unix.SignalName(o.status.Signal()), o.status.Signal().String())
}

// Succeeded reports whether the program exited with status 0.
func (o Outcome) Succeeded() bool { return o.status == 0 }

// Exit ends this process in the same way. A shell stops a script only for a
// command that really died of SIGINT, so a status of 130 would not do.
func (o Outcome) Exit() {
	if !o.status.Signaled() {
		os.Exit(o.status.ExitStatus())
	}
	number := o.status.Signal()
	runtime.LockOSThread()
	// The core worth having is the program's.
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0)
	// Go's own handler would print a crash report.
	var defaultAction [4]uint64
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(number), uintptr(unsafe.Pointer(&defaultAction)), 0, 8, 0, 0)
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), number)
	os.Exit(128 + int(number))
}

// Survivors names the children that the program has left running. Those that end
// because it has, such as the helpers of Python's multiprocessing, get a moment to.
func Survivors() []string {
	const grace, pause = 150 * time.Millisecond, 5 * time.Millisecond
	for deadline := time.Now().Add(grace); ; time.Sleep(pause) {
		if names := livingChildren(); len(names) == 0 || time.Now().After(deadline) {
			return names
		}
	}
}

func livingChildren() []string {
	var names []string
	lists, _ := filepath.Glob("/proc/self/task/*/children")
	for _, list := range lists {
		pids, _ := os.ReadFile(list)
		for pid := range strings.FieldsSeq(string(pids)) {
			// A zombie has no executable.
			if path, err := os.Readlink("/proc/" + pid + "/exe"); err == nil {
				names = append(names, fmt.Sprintf("%s (pid %s)", filepath.Base(path), pid))
			}
		}
	}
	return names
}
