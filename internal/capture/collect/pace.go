package collect

import (
	"math/rand/v2"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"gpublame/internal/capture/shared"
)

const (
	idlePeriod     = 20 * time.Millisecond
	deepIdlePeriod = 100 * time.Millisecond
	idleAfter      = 500 * time.Millisecond
)

// period says how long to sleep. The longer nothing has run, the less it matters
// just when that ends; but a window's start and end should stay sharp.
func (c *Collector) period(idle time.Duration) time.Duration {
	switch {
	case idle >= idleAfter && c.window.IsLimited():
		return idlePeriod
	case idle >= idleAfter:
		return min(idle/(idleAfter/idlePeriod), deepIdlePeriod)
	}
	return c.samplePeriod()
}

func (c *Collector) samplePeriod() time.Duration {
	if c.light {
		return shared.LightSamplePeriodNs
	}
	return shared.SamplePeriodNs
}

// sleep returns a channel that is ready after about a period. A regular one could
// fall into step with the program's own.
func sleep(period time.Duration) <-chan time.Time {
	length := period*3/4 + rand.N(period/2+1)
	if period > shared.SamplePeriodNs || runtime.GOMAXPROCS(0) < 3 {
		return time.After(length)
	}
	// Each timer wakes three of the runtime's threads, which at this rate costs more
	// than the work. So where processors are to spare, it is not told.
	for left := unix.NsecToTimespec(int64(length)); sleepUnannounced(&left) == unix.EINTR; {
	}
	ready := make(chan time.Time)
	close(ready)
	return ready
}

// The call is where the runtime can stop this goroutine, once its signal has ended the sleep.
//
//go:noinline
func sleepUnannounced(left *unix.Timespec) unix.Errno {
	_, _, errno := unix.RawSyscall(unix.SYS_NANOSLEEP, uintptr(unsafe.Pointer(left)), uintptr(unsafe.Pointer(left)), 0)
	return errno
}
