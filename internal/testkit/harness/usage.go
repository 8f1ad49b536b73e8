package harness

import (
	"time"

	"golang.org/x/sys/unix"
)

// ProcessorTime returns what a running process has used, without its children.
func ProcessorTime(pid int) time.Duration {
	const schedulerClock = 2
	var used unix.Timespec
	_ = unix.ClockGettime(int32(^pid<<3|schedulerClock), &used)
	return time.Duration(used.Nano())
}
