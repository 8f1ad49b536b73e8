package load

import (
	"time"

	"gpublame/internal/run"
)

// cycles adds up the traces that a schedule had one process write. Their names put them
// next to each other, so only one process is held, however many ranks there are.
type cycles struct {
	indexes []int // of the files
	latest  *File
	earlier run.Sequence
}

// goesOnIn also goes by the time: containers give their processes the same id, but the cycles of one never overlap.
func (c *cycles) goesOnIn(next *File) bool {
	return c.latest != nil && c.latest.tracedProcess == next.tracedProcess && c.latest.StartUnixNs+int64(c.latest.Wall) <= next.StartUnixNs
}

func (c *cycles) add(index int, next *File) {
	if c.latest != nil {
		_ = c.earlier.Add(c.latest.Run)
	}
	next.Period.From = time.Duration(next.StartUnixNs)
	c.latest, c.indexes = next, append(c.indexes, index)
}

// sum returns the process that is held, and lets go of it.
func (c *cycles) sum() *run.Run {
	r := c.latest.Run
	if len(c.indexes) > 1 {
		_ = c.earlier.Add(r)
		r = c.earlier.Run()
	}
	r.Period, c.latest, c.indexes = run.Period{}, nil, nil
	return r
}
