package whatif

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"gpublame/attribution"
	"gpublame/internal/progress"
	"gpublame/internal/recording"
	"gpublame/pprofout"
)

// run is what a first reading tells of a recording.
type run struct {
	path      string
	blame     *attribution.Blame
	wall      time.Duration
	truncated bool
	device    attribution.DeviceTotals // the busiest
	repeats   bool

	stacks         map[attribution.StackID]*stack
	waits, sampled []named[attribution.StackID]
	kernels        []named[attribution.KernelID]
	kernelNames    map[attribution.KernelID]string
}

// read hands on each chunk of a recording.
func read(path, doing string, add func(*recording.Chunk)) (truncated bool, err error) {
	// Opening a pipe could block.
	info, err := os.Stat(path)
	if err != nil {
		return false, err
	}
	if !info.Mode().IsRegular() {
		return false, fmt.Errorf("%s is not a regular file, and a recording has to be read more than once", path)
	}
	err = progress.ReadFile(path, doing, func(in io.Reader) error {
		reader, err := recording.NewReader(in)
		if err == nil {
			for chunk := range reader.Chunks {
				add(chunk)
			}
			truncated, err = reader.Result()
		}
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		return nil
	})
	return truncated, err
}

func load(path string, mine []string) (r *run, err error) {
	var (
		catalog    pprofout.Catalog
		start, end int64
	)
	r, engine := &run{path: path}, attribution.New(attribution.CriticalPath)
	r.truncated, err = read(path, "reading", func(chunk *recording.Chunk) {
		catalog.Append(&chunk.Catalog)
		engine.Add(&chunk.Events)
		if chunk.Run != nil {
			start, end = chunk.Run.Start, max(end, chunk.Run.End)
		}
		for i := range chunk.Events.Calls {
			end = max(end, chunk.Events.Calls[i].End)
		}
	})
	if err != nil {
		return nil, err
	}
	r.blame, r.wall = engine.Finish(), time.Duration(end-start)
	if window := r.blame.Window; window.Spans > 0 {
		r.wall = time.Duration(min(window.LastClose, end) - window.FirstOpen)
	}
	if devices := r.blame.Devices; len(devices) > 0 {
		r.device = slices.MaxFunc(devices, func(a, b attribution.DeviceTotals) int {
			return cmp.Or(cmp.Compare(a.RepeatingBusy, b.RepeatingBusy), cmp.Compare(a.Busy, b.Busy))
		})
		r.repeats = r.device.RepeatingBusy > 0
	}
	r.name(&catalog, mine)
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
