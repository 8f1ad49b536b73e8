package target

import (
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// signalSet has bit 0 for signal 1, as in the kernel.
type signalSet uint64

const (
	everySignal   = ^signalSet(0)
	firstRealTime = syscall.Signal(34) // glibc's SIGRTMIN
)

func setOf(numbers ...syscall.Signal) (set signalSet) {
	for _, number := range numbers {
		set |= 1 << (number - 1)
	}
	return set
}

func (s signalSet) has(number syscall.Signal) bool { return s&setOf(number) != 0 }

func (s signalSet) all(yield func(syscall.Signal) bool) {
	for number := syscall.Signal(1); number <= 64; number++ {
		if s.has(number) && !yield(number) {
			return
		}
	}
}

// swapMask changes this thread's mask, and returns the one before.
func swapMask(how int, set signalSet) signalSet {
	var wanted, before unix.Sigset_t
	wanted.Val[0] = uint64(set)
	_ = unix.PthreadSigmask(how, &wanted, &before)
	return signalSet(before.Val[0])
}

// action is the kernel's sigaction. Its zero value is the default one, which
// package os/signal has no way to bring back.
type action struct {
	handler uintptr
	_       [3]uint64
}

const ignoreHandler = 1

// swapAction only asks, if wanted is nil.
func swapAction(number syscall.Signal, wanted *action) (before action) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(number), uintptr(unsafe.Pointer(wanted)), uintptr(unsafe.Pointer(&before)), 8, 0, 0)
	return before
}

// suffer has a signal's default effect on gpublame, if it is still due once it is
// pending. After a stop, it returns when gpublame is continued.
func suffer(number syscall.Signal, isDue func() bool) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	before := swapAction(number, &action{})
	defer swapAction(number, &before)
	defer swapMask(unix.SIG_SETMASK, swapMask(unix.SIG_BLOCK, setOf(number)))
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), number)
	if !isDue() {
		swapAction(number, &action{handler: ignoreHandler})
	}
	swapMask(unix.SIG_UNBLOCK, setOf(number))
}

func signalsOf(set signalSet) (numbers []os.Signal) {
	for number := range set.all {
		numbers = append(numbers, number)
	}
	return numbers
}
