package record

import (
	"syscall"
	"time"

	"gpublame/internal/collect"
)

// awaitHang reports whether the program, before it ends, is told to and cannot,
// being in a CUDA call: Python acts on a signal only between calls. A SIGKILL for the
// whole job is then likely to come, so the profile cannot wait. One Ctrl-C may only
// be meant for a step of an interactive program, so that takes two.
func awaitHang(requests <-chan syscall.Signal, oldestCall func() int64, exited <-chan struct{}) bool {
	const grace = time.Second
	var due <-chan time.Time
	var askedAt, interruptedAt int64
	for {
		select {
		case <-exited:
			return false
		case number := <-requests:
			since := collect.Now()
			if number == syscall.SIGINT {
				since, interruptedAt = interruptedAt, since
			}
			if askedAt = max(askedAt, since); due == nil {
				due = time.After(grace)
			}
		case <-due:
			if due = nil; oldestCall() < askedAt {
				return true
			}
		}
	}
}
