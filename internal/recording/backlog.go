package recording

import (
	"fmt"
	"slices"

	"gpublame/attribution/event"
)

// backlog counts the events that the watermark has yet to pass, which attribution holds.
type backlog struct {
	watermark int64
	lots      []lot
	events    int
}

// lot is the events of some chunks in a row.
type lot struct {
	events int
	latest int64
}

const (
	lotSize = 1 << 16
	// Attribution's last stage trails the watermark.
	holdMargin = 100_000_000
)

// add is told the latest time in a batch.
func (b *backlog) add(batch *event.Batch, latest int64) error {
	if n := len(b.lots); n == 0 || b.lots[n-1].events >= lotSize {
		b.lots = append(b.lots, lot{})
	}
	events := len(batch.Calls) + len(batch.Notes) + len(batch.Work) + len(batch.Samples) +
		len(batch.Coverage) + len(batch.Exits) + len(batch.Window) + len(batch.Boundaries) + len(batch.Overdue)
	// Events that come late are held until the watermark moves again.
	last := &b.lots[len(b.lots)-1]
	last.events, last.latest = last.events+events, max(last.latest, latest, min(b.watermark, maxTime))
	if b.events += events; b.events > maxBacklog {
		return fmt.Errorf("%d events are ahead of the watermark, above the limit of %d", b.events, maxBacklog)
	}
	b.watermark = max(b.watermark, batch.Watermark)
	b.lots = slices.DeleteFunc(b.lots, func(l lot) bool {
		passed := l.latest+holdMargin < b.watermark
		if passed {
			b.events -= l.events
		}
		return passed
	})
	return nil
}
