package shared

import "golang.org/x/sys/unix"

// Now returns the time on the records' clock.
func Now() int64 {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now)
	return now.Nano()
}
