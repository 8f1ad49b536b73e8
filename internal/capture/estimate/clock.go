package estimate

import "gpublame/attribution/event"

// The GPU's clock gains or loses at most one part in this many.
const driftShare = 10_000

// clock maps the times of a context's events to the host's. An event comes no sooner than launchLatency
// after it was recorded, and on an idle stream hardly later. It has come by the time that it is read.
type clock struct {
	offset  int64
	checked int64 // when an event last came on an idle stream
}

// hostTime returns when the first event of a measurement came. They must be given in the order of their calls.
func (c *clock) hostTime(m *event.Measurement) int64 {
	// The thread may have been held up between the record and the reading of its clock.
	earliest := min(m.Issued, m.CallStart+submitTime) + launchLatency - m.Begin
	drift := (m.Issued - c.checked) / driftShare
	switch {
	case c.checked == 0:
		c.offset, c.checked = earliest, m.Issued
	case c.offset-earliest <= tolerance/2+min(drift, 10*tolerance):
		c.offset, c.checked = max(earliest, c.offset-drift), m.Issued
	}
	c.offset = max(earliest-launchLatency, min(c.offset, m.Seen-m.Begin-max(m.Length, 0)))
	return m.Begin + c.offset
}
