package target

import (
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// LinkFlag makes a build of gpublame look at what it has inherited before the Go
// runtime changes that. The Makefile passes it to go build.
const LinkFlag = "-ldflags=-E=gpublame/internal/capture/target.entry"

// inheritance is what the program would have started with, had it run alone.
type inheritance struct {
	ignored, blocked signalSet
	closed           [3]bool // the runtime opens /dev/null in their place
	known            bool
}

// These three are for the assembly.
var (
	atEntry     inheritance
	entryAction action //nolint:unused
)

func entry() //nolint:unused

// It is settled before anything asks for a signal.
var inherited = readInheritance()

// readInheritance makes do with what the runtime has left, in a build without LinkFlag.
func readInheritance() inheritance {
	if atEntry.known {
		return atEntry
	}
	left := inheritance{blocked: swapMask(unix.SIG_BLOCK, 0)}
	for number := range everySignal.all {
		if swapAction(number, nil).handler == ignoreHandler {
			left.ignored |= setOf(number)
		}
	}
	return left
}

// gpublame cannot ignore these even for a moment: Go needs them, and without SIGCHLD
// the kernel could throw the program's exit status away. The library does it instead.
var neverIgnored = setOf(unix.SIGCHLD, unix.SIGURG, unix.SIGPROF,
	unix.SIGILL, unix.SIGTRAP, unix.SIGBUS, unix.SIGFPE, unix.SIGSEGV, unix.SIGSTKFLT, unix.SIGSYS)

func (i inheritance) settings() []string {
	if left := i.ignored & neverIgnored; left != 0 {
		return []string{"GPUBLAME_IGNORE=" + strconv.FormatUint(uint64(left), 10)}
	}
	return nil
}

// noFile has a descriptor closed in the child.
const noFile = ^uintptr(0)

// forkExec starts a program with the inheritance. Signals that it ignores are no
// longer caught afterwards.
func (i inheritance) forkExec(path string, arguments, environment []string) (int, error) {
	return i.forkExecIn(inJobGroup(), path, arguments, environment)
}

func (i inheritance) forkExecIn(group *syscall.SysProcAttr, path string, arguments, environment []string) (int, error) {
	for number := range (i.ignored &^ neverIgnored).all {
		signal.Ignore(number)
	}
	files := []uintptr{0, 1, 2}
	for fd, closed := range i.closed {
		if closed {
			files[fd] = noFile
		}
	}
	return forkExecBlocking(i.blocked, path, arguments, &syscall.ProcAttr{Env: environment, Files: files, Sys: group})
}

func forkExecBlocking(blocked signalSet, path string, arguments []string, attributes *syscall.ProcAttr) (int, error) {
	// A child inherits the mask of the thread that starts it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer swapMask(unix.SIG_SETMASK, swapMask(unix.SIG_SETMASK, blocked))
	return syscall.ForkExec(path, arguments, attributes)
}

// releaseDescriptors gives up all that gpublame inherited but stderr. Whoever is
// at the other end of a pipe or a lock then learns when the program closes it.
func releaseDescriptors() {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return
	}
	defer func() { _ = null.Close() }()
	for _, fd := range inheritedDescriptors() {
		_ = unix.Dup3(int(null.Fd()), fd, 0)
	}
}

// inheritedDescriptors leaves out stderr. Those of gpublame's own are all closed by exec.
func inheritedDescriptors() (fds []int) {
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 && fd != unix.Stderr {
			fds = append(fds, fd)
		}
	}
	return fds
}
