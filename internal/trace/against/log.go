// Package against compares a traced run with the log of an earlier one. Both come in
// as lines, of either format, and are compared thread by thread, leaving out what
// differs between two correct runs: addresses, handles, times and the number of polls.
package against

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Comparison holds the earlier log, and takes this run's lines as an io.Writer.
type Comparison struct {
	path     string
	catalog  catalog
	old, new run
	line     line
}

// run is the calls that count, for each thread in the order in which they returned.
// So of two nested calls that differ, the inner one is found first.
type run struct {
	threads       []*thread // by their first call
	byID          map[threadID]*thread
	lines         int32
	driverVersion string
}

type thread struct {
	id      threadID
	entries []entry
	outer   []nested // lines whose inner calls may still follow
	latest  map[string]callID
}

type entry struct {
	call callID
	line int32
}

type nested struct {
	entry
	depth int
}

const (
	advice      = "--against takes a file that 'gpublame trace -o FILE' has written, as text or JSON"
	longestLine = 1 << 20
)

// Read loads a log, of which only the functions that keep accepts will count.
func Read(path string, keep func(symbol string) bool) (*Comparison, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the log: %w", err)
	}
	defer func() { _ = file.Close() }()
	return read(file, path, keep)
}

func read(log io.Reader, path string, keep func(string) bool) (*Comparison, error) {
	c := &Comparison{path: path, catalog: newCatalog(keep)}
	lines := bufio.NewScanner(transform.NewReader(log, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(make([]byte, 64<<10), longestLine)
	lines.Split(scanLines)
	for lines.Scan() {
		if err := c.add(&c.old, lines.Bytes()); err != nil {
			return nil, fmt.Errorf("%s, line %d: %w; %s", path, c.old.lines, err, advice)
		}
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("%s, line %d: it is too long for a call; %s", path, c.old.lines+1, advice)
	case err != nil:
		return nil, fmt.Errorf("cannot read the log: %w", err)
	case len(c.old.threads) == 0:
		return nil, fmt.Errorf("%s has no calls; %s", path, advice)
	}
	return c, nil
}

// scanLines also ends a line at a carriage return that stands alone.
func scanLines(data []byte, atEnd bool) (int, []byte, error) {
	first, _, _ := bytes.Cut(data, []byte("\n"))
	if i := bytes.IndexByte(first, '\r'); i >= 0 && i+1 < len(first) {
		return i + 1, first[:i], nil
	}
	return bufio.ScanLines(data, atEnd)
}

// Write takes whole lines of this run.
func (c *Comparison) Write(lines []byte) (int, error) {
	for text := range bytes.Lines(lines) {
		if err := c.add(&c.new, text); err != nil {
			return 0, fmt.Errorf("cannot compare %q: %w", text, err)
		}
	}
	return len(lines), nil
}

func (c *Comparison) add(r *run, text []byte) error {
	r.lines++
	if text = bytes.TrimSpace(text); isRemark(text) {
		return nil
	}
	l := &c.line
	if err := l.parse(text); err != nil {
		return err
	}
	if r.driverVersion == "" && bytes.HasSuffix(l.function, []byte("DriverGetVersion")) {
		if _, value, found := bytes.Cut(l.fields, []byte{byReference}); found {
			value, _, _ = bytes.Cut(value, []byte{endOfField})
			r.driverVersion = string(value)
		}
	}
	t := r.thread(l.thread)
	c.settle(t, l.depth)
	// A resumed call is written after its inner calls.
	t.outer = append(t.outer, nested{entry{c.catalog.identify(l), r.lines}, l.depth})
	if l.resumed {
		c.settle(t, l.depth)
	}
	return nil
}

func (r *run) thread(id threadID) *thread {
	t := r.byID[id]
	if t == nil {
		if r.byID == nil {
			r.byID = map[threadID]*thread{}
		}
		t = &thread{id: id, latest: map[string]callID{}}
		r.byID[id], r.threads = t, append(r.threads, t)
	}
	return t
}

// settle takes the calls of this depth or more to have returned.
func (c *Comparison) settle(t *thread, depth int) {
	for len(t.outer) > 0 && t.outer[len(t.outer)-1].depth >= depth {
		done := t.outer[len(t.outer)-1].entry
		t.outer = t.outer[:len(t.outer)-1]
		switch made := &c.catalog.calls[done.call]; made.regard {
		case countsIfNew:
			state := done.call
			if made.asAtStart {
				state = -1
			}
			// The map's zero is the state at the start.
			if t.latest[made.function] == state+1 {
				continue
			}
			t.latest[made.function] = state + 1
			fallthrough
		case counts:
			t.entries = append(t.entries, done)
		}
	}
}
