package window

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/attribution/loops"
	"gpublame/internal/run/source"
)

// Reader hands all of a recording to a function, anew each time.
type Reader func(use func(source.Source) error) error

// Find learns when the chosen steps ran. They are numbered as in a report on all of the recording.
func (c Choice) Find(read Reader) (Choice, error) {
	if c.Steps.text == "" {
		return c, nil
	}
	spans, last := map[loops.ID]map[event.ProcessID]loops.Span{}, map[loops.ID]int64{}
	found, err := c.findLoops(read, func(turn loops.Turn) {
		last[turn.Loop] = max(last[turn.Loop], turn.Number)
		if turn.Number < c.Steps.from || turn.Number > c.Steps.to {
			return
		}
		if spans[turn.Loop] == nil {
			spans[turn.Loop] = map[event.ProcessID]loops.Span{}
		}
		span := spans[turn.Loop][turn.Process]
		spans[turn.Loop][turn.Process] = loops.Span{Start: min(cmp.Or(span.Start, turn.HostStart), turn.HostStart), End: max(span.End, turn.HostEnd)}
	})
	if err != nil {
		return c, err
	}
	if len(found) == 0 {
		return c, errors.New("--steps needs a loop, and none was found; choose by --time, or say what a step is with --step")
	}
	main := found[0].ID
	if spans[main] == nil {
		return c, fmt.Errorf("--steps is %s, and the loop has steps 0 to %d", c.Steps.text, last[main])
	}
	// Processes may be out of step. The window is that of the one which the others wait for.
	latest := slices.MaxFunc(slices.Collect(maps.Values(spans[main])), func(a, b loops.Span) int {
		return cmp.Or(cmp.Compare(a.End, b.End), cmp.Compare(b.Start, a.Start))
	})
	c.found = &latest
	if len(spans[main]) > 1 && c.Range == nil && c.Time.text == "" {
		c.Only = loops.Chosen{Loop: main, First: c.Steps.from, Last: c.Steps.to}
	}
	return c, nil
}

// findLoops returns the longest first. It tells watch of the turns of every loop.
func (c Choice) findLoops(read Reader, watch func(loops.Turn)) (found []loops.Loop, err error) {
	err = read(func(in source.Source) error {
		var catalog event.Catalog
		engine := attribution.New(attribution.CriticalPath)
		engine.SkipGain()
		engine.FindLoops(&catalog).Watch(loops.AllLoops, watch)
		for chunk := range (Choice{Step: c.Step}).Apply(in).Chunks {
			catalog.Append(&chunk.Catalog)
			engine.Add(&chunk.Events)
		}
		found = engine.Finish().Loops
		_, err := in.Result()
		return err
	})
	return found, err
}
