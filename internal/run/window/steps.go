package window

import (
	"errors"
	"fmt"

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
	spans := map[loops.ID]*[2]int64{}
	main, err := MainLoop(Choice{Step: c.Step}.Apply(in), func(turn loops.Turn) {
		if turn.Number < c.Steps.from || turn.Number > c.Steps.to {
			return
		}
		if spans[turn.Loop] == nil {
			spans[turn.Loop] = &[2]int64{turn.HostStart, turn.HostEnd}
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
	return c, nil
}
