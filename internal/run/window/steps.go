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

// A window that holds few steps, or only a part of each, shows the loops inside a step and not
// the loop of steps. So that is found in all of the recording, and the first calls of its steps are marked.

// Up to this many chosen steps are marked.
const mostMarked = 8

// start is the first call of a step.
type start struct {
	thread event.ThreadID
	time   int64
}

func startOf(turn loops.Turn) start { return start{turn.Thread, turn.HostStart} }

// Reader hands all of a recording to a function, anew each time.
type Reader func(use func(source.Source) error) error

// Find learns when the chosen steps ran, and which steps the chosen ranges are in. Steps are numbered
// as in a report on all of the recording.
func (c Choice) Find(read Reader) (Choice, error) {
	if c.Steps.text != "" {
		if err := c.findSteps(read); err != nil {
			return c, err
		}
	}
	if c.Range != nil && !c.marksAll {
		err := c.findStepsAroundRanges(read)
		return c, err
	}
	return c, nil
}

// findLoops returns the longest first. It tells watch of the turns of every loop.
func (c *Choice) findLoops(read Reader, watch func(loops.Turn)) (found []loops.Loop, err error) {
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

func (c *Choice) findSteps(read Reader) error {
	spans, starts, next := map[loops.ID]*loops.Span{}, map[loops.ID][]start{}, map[loops.ID][]start{}
	found, err := c.findLoops(read, func(turn loops.Turn) {
		if turn.Number == c.Steps.to+1 {
			next[turn.Loop] = append(next[turn.Loop], startOf(turn))
		}
		if turn.Number < c.Steps.from || turn.Number > c.Steps.to {
			return
		}
		if spans[turn.Loop] == nil {
			spans[turn.Loop] = &loops.Span{Start: turn.HostStart, End: turn.HostEnd}
		}
		if turn.Number < c.Steps.from+mostMarked {
			starts[turn.Loop] = append(starts[turn.Loop], startOf(turn))
		}
		chosen := spans[turn.Loop]
		chosen.Start, chosen.End = min(chosen.Start, turn.HostStart), max(chosen.End, turn.HostEnd)
	})
	if err != nil {
		return err
	}
	if len(found) == 0 {
		return errors.New("--steps needs a loop, and none was found; choose by --time, or say what a step is with --step")
	}
	main := found[0]
	if c.found = spans[main.ID]; c.found == nil {
		return fmt.Errorf("--steps is %s, and the loop has steps 0 to %d", c.Steps.text, main.Steps-1)
	}
	if c.marksAll = min(c.Steps.to+1, main.Steps)-c.Steps.from <= mostMarked; c.marksAll {
		c.mark(slices.Concat(starts[main.ID], next[main.ID]))
	} else {
		// Of several processes, all but the last begin their next step inside the window.
		c.mark(slices.DeleteFunc(next[main.ID], func(s start) bool { return s.time != c.found.End }))
	}
	return nil
}

// findStepsAroundRanges marks nothing if the ranges hold whole steps, or lie between steps as a checkpoint does.
func (c *Choice) findStepsAroundRanges(read Reader) error {
	var ranges rangeWindow
	var open loops.Spans
	err := read(func(in source.Source) error {
		open = ranges.spansIn(in, c.Range)
		_, err := in.Result()
		return err
	})
	if err != nil || len(open) == 0 {
		return err
	}
	type touched struct {
		starts []start
		time   int64
	}
	// A range may begin before its step's first call, and so in the step before.
	most, byLoop := 2*ranges.entries, map[loops.ID]touched{}
	found, err := c.findLoops(read, func(turn loops.Turn) {
		if turns := byLoop[turn.Loop]; len(turns.starts) <= most && open.Overlap(turn.HostStart+1, turn.HostEnd-1) {
			byLoop[turn.Loop] = touched{append(turns.starts, startOf(turn)), turns.time + turn.End - turn.Start}
		}
	})
	if err != nil || len(found) == 0 {
		return err
	}
	around := slices.MaxFunc(found, func(a, b loops.Loop) int { return len(byLoop[a.ID].starts) - len(byLoop[b.ID].starts) })
	turns := byLoop[around.ID]
	if count := len(turns.starts); count > 0 && count <= most && (2*int64(count) > around.Steps || turns.time/int64(count) <= around.SlowAbove()) {
		c.mark(turns.starts)
		c.marksAll = true
	}
	return nil
}

func (c *Choice) mark(starts []start) {
	if c.marked == nil {
		c.marked = map[start]bool{}
	}
	for _, s := range starts {
		c.marked[s] = true
	}
}

func (c *Choice) markStarts(batch *event.Batch) {
	if len(c.marked) == 0 {
		return
	}
	batch.Calls = slices.Clone(batch.Calls)
	for i := range batch.Calls {
		if call := &batch.Calls[i]; c.marked[start{call.Thread, call.Start}] {
			call.Flags |= event.BeginsStep
		}
	}
}
