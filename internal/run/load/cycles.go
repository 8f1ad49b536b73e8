package load

import (
	"time"

	"gpublame/internal/run"
)

// cycles adds up the traces that a schedule had one process write. Their names put them
// next to each other, so only one process is held, however many ranks there are.
type cycles struct {
	take func(first int, sum *run.Run)

	first, count int // of the files
	latest       *File
	earlier      run.Sequence
}

func (c *cycles) add(index int, next *File) {
	next.Period.From = time.Duration(next.StartUnixNs)
	// Containers give their processes the same id, but the cycles of one never overlap.
	if l := c.latest; l != nil && l.tracedProcess == next.tracedProcess && l.Period.From+l.Wall <= next.Period.From {
		_ = c.earlier.Add(l.Run)
	} else {
		c.finish()
		c.first = index
	}
	c.latest, c.count = next, c.count+1
}

// finish passes on the process that is held, if any.
func (c *cycles) finish() {
	if c.latest != nil {
		c.take(c.first, c.sum())
	}
}

func (c *cycles) sum() *run.Run {
	r := c.latest.Run
	if c.count > 1 {
		_ = c.earlier.Add(r)
		r = c.earlier.Run()
	}
	r.Period, c.latest, c.count = run.Period{}, nil, 0
	return r
}
