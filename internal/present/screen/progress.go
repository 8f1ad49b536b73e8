package screen

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"
)

const (
	firstDraw = 300 * time.Millisecond
	redraw    = 100 * time.Millisecond
	barWidth  = 30
)

// Bar shows on a terminal how much of a total is done. Short work, and any other
// kind of output, gets none. It is for one goroutine.
type Bar struct {
	out         io.Writer // nil if nothing is to be drawn
	label       string
	width       int
	done, total int64
	due         time.Time
	drawn       bool
}

// StartBar returns a bar that Finish must end. A total below 1, such as a pipe's size, draws nothing.
func StartBar(out *os.File, label string, total int64) *Bar {
	if total < 1 || !term.IsTerminal(int(out.Fd())) || os.Getenv("TERM") == "dumb" {
		return &Bar{}
	}
	return &Bar{out: out, label: label, width: Of(out).Width, total: total, due: time.Now().Add(firstDraw)}
}

// Add counts more work as done.
func (b *Bar) Add(n int64) {
	if b.out == nil {
		return
	}
	b.done = min(max(b.done+n, 0), b.total)
	now := time.Now()
	if now.Before(b.due) {
		return
	}
	b.due, b.drawn = now.Add(redraw), true
	share := float64(b.done) / float64(b.total)
	line := fmt.Sprintf("%3d%% [%-*s] %s", int(100*share), barWidth, strings.Repeat("=", int(share*barWidth)), b.label)
	fmt.Fprint(b.out, "\r", Clip(line, b.width-1))
}

// Finish erases the bar.
func (b *Bar) Finish() {
	if b.drawn {
		fmt.Fprint(b.out, "\r\x1b[K")
	}
	*b = Bar{}
}

// Write counts bytes as done, so that io.TeeReader can drive the bar.
func (b *Bar) Write(read []byte) (int, error) {
	b.Add(int64(len(read)))
	return len(read), nil
}
