package collect

import (
	"math/rand/v2"
	"runtime"
	"sync/atomic"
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

// nextPass returns a channel that is ready when that is due. The longer nothing has run, the less it
// matters just when that ends, unless a CUDA call ends it; but a window's start and end should stay sharp.
func (c *Collector) nextPass(idle time.Duration) <-chan time.Time {
	if c.rests = idle >= idleAfter; !c.rests {
		return sleep(c.samplePeriod())
	}
	for _, p := range c.processes {
		atomic.StoreUint32(&p.memory.Status.Collector_rests, 1)
	}
	if c.window.IsLimited() {
		return c.peers.Rest(about(idlePeriod))
	}
	return c.peers.Rest(about(min(idle/(idleAfter/idlePeriod), deepIdlePeriod)))
}

func (c *Collector) samplePeriod() time.Duration {
	if c.light {
		return shared.LightSamplePeriodNs
	}
	return shared.SamplePeriodNs
}

// about varies a period. A regular one could fall into step with the program's own.
func about(period time.Duration) time.Duration { return period*3/4 + rand.N(period/2+1) }

// sleep returns a channel that is ready after about a period.
func sleep(period time.Duration) <-chan time.Time {
	length := about(period)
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
