package whatif

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/analysis"
	"gpublame/internal/present/screen"
)

// run is what a first reading tells of a recording.
type run struct {
	path      string
	blame     *attribution.Blame
	wall      time.Duration
	truncated string
	light     bool
	courses   *attribution.Dependencies
	device    attribution.DeviceTotals // the busiest
	repeats   bool

	stacks         map[event.StackID]*stack
	waits, sampled []named[event.StackID]
	kernels        []named[event.KernelID]
	kernelNames    map[event.KernelID]string
}

func read(path, doing string, use func(io.Reader) error) error {
	// Opening a pipe could block.
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file, and a recording may have to be read more than once", path)
	}
	return screen.ReadFile(path, doing, func(in io.Reader) error {
		if err := use(in); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		return nil
	})
}

// load keeps the run's courses if they fit in so many bytes.
func load(path string, mine []string, courseBytes int) (*run, error) {
	a := analysis.New(attribution.CriticalPath)
	r := &run{path: path, courses: a.KeepCourses(courseBytes)}
	if err := read(path, "reading", a.Read); err != nil {
		return nil, err
	}
	blame, catalog, whole := a.Finish()
	r.blame, r.wall, r.light = blame, time.Duration(whole.End-whole.Start), whole.Light
	r.truncated = whole.Notices.First(event.Truncated).Text
	if devices := r.blame.Devices; len(devices) > 0 {
		r.device = slices.MaxFunc(devices, func(a, b attribution.DeviceTotals) int {
			return cmp.Or(cmp.Compare(a.RepeatingBusy, b.RepeatingBusy), cmp.Compare(a.Busy, b.Busy))
		})
		r.repeats = r.device.RepeatingBusy > 0
	}
	r.name(catalog, mine)
	return r, nil
}

// inLoop says whether a row is of the part that the bottleneck is about.
func (r *run) inLoop(row *attribution.Row) bool {
	return !r.repeats || row.Phase == attribution.Repeating
}

func (r *run) loop() Loop {
	if r.repeats {
		return Loop{time.Duration(r.device.RepeatingBusy), time.Duration(r.device.RepeatingIdle)}
	}
	return Loop{time.Duration(r.device.Busy), time.Duration(r.device.Idle)}
}
