package run

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"gpublame/attribution/event"
)

// Sequence adds up periods of one run, in any order, as if they had been recorded as one.
type Sequence struct {
	sum     sum
	periods []Totals
}

// Add keeps no reference to the period's rows.
func (s *Sequence) Add(r *Run) error {
	for _, other := range s.periods {
		if r.Period.From < other.end() && other.Period.From < r.end() {
			return errors.New("it covers some of the same time as another part of its run, which would count twice")
		}
	}
	if len(s.periods) == 0 {
		s.sum = newSum(r, 0)
	}
	s.periods = append(s.periods, r.Totals)
	devices := []event.DeviceID{0}
	for _, d := range r.Devices {
		devices = append(devices, s.sum.device(d.Device))
	}
	return s.sum.addRows(r, func(same event.Group) event.Group { return same }, func(key *Key) { key.Device = devices[key.Device] })
}

func (t *Totals) end() time.Duration { return t.Period.From + t.Wall }

// device goes by the label, and adds a device that is new.
func (t *Totals) device(device event.Device) event.DeviceID {
	i := slices.IndexFunc(t.Devices, func(d DeviceTime) bool { return d.Label == device.Label })
	if i < 0 {
		i, t.Devices = len(t.Devices), append(t.Devices, DeviceTime{Device: device})
	}
	return event.DeviceID(i + 1)
}

// Run returns the sum, of at least one period, after which the Sequence is spent.
func (s *Sequence) Run() *Run {
	slices.SortFunc(s.periods, func(a, b Totals) int { return cmp.Compare(a.Period.From, b.Period.From) })
	all := s.sum.finish()
	all.Period = s.periods[0].Period
	for i, period := range s.periods {
		// What a period lacks is in the next.
		if i+1 < len(s.periods) && s.periods[i+1].Period.From == period.end() {
			period.Notices = slices.DeleteFunc(slices.Clone(period.Notices), func(notice event.Notice) bool { return notice.Kind == event.Lagging })
		}
		all.follow(&period)
	}
	if missing := s.periods[len(s.periods)-1].end() - all.end(); missing > 0 {
		all.Notices.Note(event.Remark, fmt.Sprintf("These %d parts of one run leave out %v between them.", len(s.periods), missing.Round(time.Millisecond)))
	}
	if s.sum.callers != nil {
		all.Notices.Note(event.Remark, noticeShortened)
	}
	for i := range all.Loops {
		all.Loops[i].Sum()
	}
	all.fitLogs()
	all.LacksGPUValues, *s = all.UsedCUDA && !all.Timed, Sequence{}
	return all
}

// follow adds the period that comes next.
func (t *Totals) follow(period *Totals) {
	for i := range t.Devices {
		if t.Devices[i].Timed {
			t.Devices[i].After += period.Wall
		}
	}
	for _, more := range period.Devices {
		d := &t.Devices[t.device(more.Device)-1]
		if more.Timed && !d.Timed {
			d.Timed, d.Before, d.After = true, t.Wall+more.Before, more.After
		} else if more.Busy+more.Idle+more.Unknown > 0 {
			d.After = more.After
		}
		d.Busy, d.Idle, d.Unknown = d.Busy+more.Busy, d.Idle+more.Idle, d.Unknown+more.Unknown
		d.Unexplained += more.Unexplained
		d.Collectives, d.RepeatingCollectives = d.Collectives+more.Collectives, d.RepeatingCollectives+more.RepeatingCollectives
		d.RepeatingBusy, d.RepeatingIdle = d.RepeatingBusy+more.RepeatingBusy, d.RepeatingIdle+more.RepeatingIdle
		d.Slowed, d.RepeatingSlowed = d.Slowed+more.Slowed, d.RepeatingSlowed+more.RepeatingSlowed
	}
	t.UsedCUDA, t.Timed, t.Light = t.UsedCUDA || period.UsedCUDA, t.Timed || period.Timed, t.Light || period.Light
	t.Collectives = period.Collectives
	t.SideBySide = max(t.SideBySide, period.SideBySide)
	t.add(period)
}
