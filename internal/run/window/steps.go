package window

import (
	"errors"
	"fmt"
	"slices"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/attribution/loops"
	"gpublame/internal/run/source"
)

// MainLoop reads a source, and returns its longest loop, or nil. It tells watch, if that is
// not nil, of the turns of every loop.
func MainLoop(in source.Source, watch func(loops.Turn)) (*loops.Loop, error) {
	var catalog event.Catalog
	engine := attribution.New(attribution.CriticalPath)
	engine.SkipGain()
	engine.FindLoops(&catalog).Watch(loops.AllLoops, watch)
	for chunk := range in.Chunks {
		catalog.Append(&chunk.Catalog)
		engine.Add(&chunk.Events)
	}
	if _, err := in.Result(); err != nil {
		return nil, err
	}
	if found := engine.Finish().Loops; len(found) > 0 {
		return &found[0], nil
	}
	return nil, nil
}

// NeedsFind says whether steps were chosen.
func (c Choice) NeedsFind() bool { return c.Steps.text != "" }

// Find reads a source once, to learn when the chosen steps ran. They are numbered as in a report on all of it.
func (c Choice) Find(in source.Source) (Choice, error) {
	spans, starts, next := map[loops.ID]*[2]int64{}, map[loops.ID][]start{}, map[loops.ID][]start{}
	main, err := MainLoop(Choice{Step: c.Step}.Apply(in), func(turn loops.Turn) {
		if turn.Number == c.Steps.to+1 {
			next[turn.Loop] = append(next[turn.Loop], start{turn.Thread, turn.HostStart})
		}
		if turn.Number < c.Steps.from || turn.Number > c.Steps.to {
			return
		}
		if spans[turn.Loop] == nil {
			spans[turn.Loop] = &[2]int64{turn.HostStart, turn.HostEnd}
		}
		if turn.Number < c.Steps.from+mostMarked {
			starts[turn.Loop] = append(starts[turn.Loop], start{turn.Thread, turn.HostStart})
		}
		span := spans[turn.Loop]
		span[0], span[1] = min(span[0], turn.HostStart), max(span[1], turn.HostEnd)
	})
	switch {
	case err != nil:
		return c, err
	case main == nil:
		return c, errors.New("--steps needs a loop, and none was found; choose by --time, or say what a step is with --step")
	case spans[main.ID] == nil:
		return c, fmt.Errorf("--steps is %s, and the loop has steps 0 to %d", c.Steps.text, main.Steps-1)
	}
	c.found = spans[main.ID]
	if c.areFew = min(c.Steps.to+1, main.Steps)-c.Steps.from <= mostMarked; c.areFew {
		c.starts = slices.Concat(starts[main.ID], next[main.ID])
	} else {
		// Of several processes, all but the last begin their next step inside the window.
		c.starts = slices.DeleteFunc(next[main.ID], func(s start) bool { return s.time != c.found[1] })
	}
	return c, nil
}

// Up to this many steps are marked, since so few would not be told from their inner loops.
const mostMarked = 8

// start is the first call of a step.
type start struct {
	thread event.ThreadID
	time   int64
}

func (c *Choice) markStarts(batch *event.Batch) {
	if len(c.starts) == 0 {
		return
	}
	batch.Calls = slices.Clone(batch.Calls)
	for i := range batch.Calls {
		if call := &batch.Calls[i]; call.Start >= c.found[0] && call.Start <= c.found[1] && slices.Contains(c.starts, start{call.Thread, call.Start}) {
			call.Flags |= event.BeginsStep
		}
	}
}
