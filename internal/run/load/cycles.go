package load

import (
	"time"

	"gpublame/internal/run"
)

// cycles adds up the traces that a schedule had one process write. Their names put them
// next to each other, so only one process is held, however many ranks there are.
type cycles struct {
	first, count int // of the files
	latest       *File
	earlier      run.Sequence
}

// goesOnIn also goes by the time: containers give their processes the same id, but the cycles of one never overlap.
func (c *cycles) goesOnIn(next *File) bool {
	return c.latest != nil && c.latest.tracedProcess == next.tracedProcess && c.latest.StartUnixNs+int64(c.latest.Wall) <= next.StartUnixNs
}

func (c *cycles) add(index int, next *File) {
	if c.latest == nil {
		c.first = index
	} else {
		_ = c.earlier.Add(c.latest.Run)
	}
	next.Period.From = time.Duration(next.StartUnixNs)
	c.latest, c.count = next, c.count+1
}

// sum returns the process that is held, and lets go of it.
func (c *cycles) sum() *run.Run {
	r := c.latest.Run
	if c.count > 1 {
		_ = c.earlier.Add(r)
		r = c.earlier.Run()
	}
	r.Period, c.latest, c.count = run.Period{}, nil, 0
	return r
}
