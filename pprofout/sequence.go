package pprofout

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"gpublame/attribution/event"

	"github.com/google/pprof/profile"
)

// Sequence adds up parts of one run, in any order, as if they had been recorded as one.
type Sequence struct {
	merger Merger
	parts  []Totals
}

// Add takes a valid profile with no negative value.
func (s *Sequence) Add(p *profile.Profile) error {
	t, err := ReadTotals(p)
	if err != nil {
		return err
	}
	for _, other := range s.parts {
		if t.Part.From < other.end() && other.Part.From < t.end() {
			return errors.New("it covers some of the same time as another part of its run, which would count twice")
		}
	}
	m := &s.merger
	// Parts from before the first CUDA call have every type.
	if p = withTypes(p, sampleTypes(false)); len(s.parts) == 0 {
		m.start(p, Totals{})
		m.pooled = true
	}
	run := m.labels.nextRun(len(s.parts), t, true)
	run.isPart, s.parts, m.header.TimeNanos = true, append(s.parts, t), min(m.header.TimeNanos, p.TimeNanos)
	return m.addSamples(p, run, t.Wall)
}

func (t *Totals) end() time.Duration { return t.Part.From + t.Wall }

// Profile returns the sum, of at least one part.
func (s *Sequence) Profile() *profile.Profile {
	slices.SortFunc(s.parts, func(a, b Totals) int { return cmp.Compare(a.Part.From, b.Part.From) })
	all := Totals{Program: s.parts[0].Program, Simulated: s.parts[0].Simulated, Part: s.parts[0].Part}
	for i, part := range s.parts {
		// What a part lacks is in the next.
		if i+1 < len(s.parts) && s.parts[i+1].Part.From == part.end() {
			part.Notices = slices.DeleteFunc(part.Notices, func(notice event.Notice) bool { return notice.Kind == event.Lagging })
		}
		all.follow(part)
	}
	if missing := s.parts[len(s.parts)-1].end() - all.end(); missing > 0 {
		all.Notices.Note(event.Remark, fmt.Sprintf("These %d parts of one run leave out %v between them.", len(s.parts), missing.Round(time.Millisecond)))
	}
	if s.merger.shortened {
		all.Notices.Note(event.Remark, noticeShortened)
	}
	sum := withTypes(s.merger.samples(), sampleTypes(all.UsedCUDA && !all.Timed))
	sum.DurationNanos, sum.Comments = int64(all.Wall), append(all.comments(), all.Part.comment())
	return sum
}

// follow adds the part that comes next.
func (t *Totals) follow(part Totals) {
	for i := range t.Devices {
		t.Devices[i].After += part.Wall
	}
	for _, more := range part.Devices {
		i := slices.IndexFunc(t.Devices, func(d DeviceTime) bool { return d.Label == more.Label })
		if i < 0 {
			i, t.Devices = len(t.Devices), append(t.Devices, DeviceTime{Device: more.Device})
		}
		d := &t.Devices[i]
		if more.Timed && !d.Timed {
			d.Timed, d.Before, d.After = true, t.Wall+more.Before, more.After
		} else if more.Busy+more.Idle+more.Unknown > 0 {
			d.After = more.After
		}
		d.Busy, d.Idle, d.Unknown = d.Busy+more.Busy, d.Idle+more.Idle, d.Unknown+more.Unknown
		d.RepeatingBusy, d.RepeatingIdle = d.RepeatingBusy+more.RepeatingBusy, d.RepeatingIdle+more.RepeatingIdle
	}
	t.UsedCUDA, t.Timed, t.Light = t.UsedCUDA || part.UsedCUDA, t.Timed || part.Timed, t.Light || part.Light
	t.add(part)
}
