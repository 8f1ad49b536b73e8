package trace

import (
	"bytes"
	"errors"
	"io"
	"os"
	"sync/atomic"
	"syscall"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"gpublame/internal/platform/outfile"
)

const logBuffer = 256 << 10

// log writes lines on a goroutine of its own. While that is behind, send waits, and so in
// the end does the program.
type log struct {
	pending     []byte
	full, empty chan []byte
	writer      errgroup.Group
	working     atomic.Int32 // outputs that have not failed
}

func newLog(outputs []io.Writer) *log {
	const buffers = 4
	l := &log{full: make(chan []byte, buffers), empty: make(chan []byte, buffers)}
	for range buffers - 1 {
		l.empty <- nil
	}
	l.working.Store(int32(len(outputs)))
	l.writer.Go(func() error {
		failures := make([]error, len(outputs))
		for lines := range l.full {
			for i, output := range outputs {
				if failures[i] != nil {
					continue
				}
				if _, failures[i] = output.Write(lines); failures[i] != nil {
					l.working.Add(-1)
				}
			}
			l.empty <- lines[:0]
		}
		for i := range failures {
			failures[i] = unlessUnread(failures[i])
		}
		return errors.Join(failures...)
	})
	return l
}

// unlessUnread drops the error of a reader that has seen enough, as head does.
func unlessUnread(err error) error {
	if errors.Is(err, syscall.EPIPE) {
		return nil
	}
	return err
}

func (l *log) isUseless() bool { return l.working.Load() == 0 }

func (l *log) sendIfFull() {
	if len(l.pending) >= logBuffer {
		l.send()
	}
}

func (l *log) send() {
	if len(l.pending) > 0 {
		l.full <- l.pending
		l.pending = <-l.empty
	}
}

func (l *log) close() error {
	l.send()
	close(l.full)
	return l.writer.Wait()
}

// revealing is a file that takes its place at its first write.
type revealing struct{ file *outfile.File }

func (r revealing) Write(lines []byte) (int, error) {
	_, _ = r.file.Write(lines) // Reveal has the error
	return len(lines), r.file.Reveal()
}

// sharedStderr is a stderr that the program writes to as well, and may have made non-blocking.
type sharedStderr struct{ most int }

func newSharedStderr() sharedStderr {
	if info, err := os.Stderr.Stat(); err == nil && info.Mode().IsRegular() {
		return sharedStderr{logBuffer}
	}
	// A longer write to a pipe can be split by the program's own.
	const pipeBuf = 4096
	return sharedStderr{pipeBuf}
}

func (s sharedStderr) Write(lines []byte) (int, error) {
	for rest := lines; len(rest) > 0; {
		part := rest
		if end := bytes.LastIndexByte(rest[:min(len(rest), s.most)], '\n'); end >= 0 {
			part = rest[:end+1]
		}
		switch written, err := unix.Write(unix.Stderr, part); {
		case err == nil:
			rest = rest[written:]
		case errors.Is(err, unix.EAGAIN):
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(unix.Stderr), Events: unix.POLLOUT}}, -1)
		case !errors.Is(err, unix.EINTR):
			return len(lines) - len(rest), &os.PathError{Op: "write", Path: "stderr", Err: err}
		}
	}
	return len(lines), nil
}
