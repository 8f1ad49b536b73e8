package window

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"gpublame/attribution/event"
	"gpublame/internal/recording"
)

// rangeWindow is open while some thread is inside a range. A recording has only the ranges
// around each call and sample, so one begins with the first of those, and ends with the next outside it.
type rangeWindow struct {
	isChosen []bool // by StackID-1
	families map[string]bool
	pending  []sighting
	inside   map[event.ThreadID]bool
	wasOpen  bool
}

type sighting struct {
	time     int64
	thread   event.ThreadID
	isInside bool
}

func (w *rangeWindow) follow(chunk *recording.Chunk, chosen *regexp.Regexp) (changes []event.WindowChange) {
	if w.inside == nil {
		w.inside, w.families = map[event.ThreadID]bool{}, map[string]bool{}
	}
	for _, stack := range chunk.Catalog.Stacks {
		w.isChosen = append(w.isChosen, slices.ContainsFunc(stack.Ranges, chosen.MatchString))
		for _, name := range stack.Ranges {
			w.families[event.RangeFamily(name)] = true
		}
	}
	batch := &chunk.Events
	for i := range batch.Calls {
		call := &batch.Calls[i]
		w.pending = append(w.pending, sighting{call.Start, call.Thread, event.Entry(w.isChosen, call.Stack)})
	}
	for _, sample := range batch.Samples {
		if sample.Weight > 0 {
			w.pending = append(w.pending, sighting{sample.Time, sample.Thread, event.Entry(w.isChosen, sample.Stack)})
		}
	}
	for _, exit := range batch.Exits {
		w.pending = append(w.pending, sighting{exit.Time, exit.Thread, false})
	}
	var due []sighting
	w.pending = slices.DeleteFunc(w.pending, func(s sighting) bool {
		if s.time < batch.Watermark {
			due = append(due, s)
		}
		return s.time < batch.Watermark
	})
	slices.SortStableFunc(due, func(a, b sighting) int { return cmp.Compare(a.time, b.time) })
	for _, s := range due {
		was := len(w.inside) > 0
		if !s.isInside {
			delete(w.inside, s.thread)
		} else {
			w.inside[s.thread], w.wasOpen = true, true
		}
		if is := len(w.inside) > 0; is && !was {
			changes = append(changes, event.WindowChange{Time: s.time, Delta: shut})
		} else if was && !is {
			changes = append(changes, event.WindowChange{Time: s.time, Delta: -shut})
		}
	}
	return changes
}

func (w *rangeWindow) known() string {
	const most = 8
	names := slices.Sorted(maps.Keys(w.families))
	if len(names) == 0 {
		return "the recording has none"
	}
	return "there are " + event.Printable(strings.Join(names[:min(len(names), most)], ", ")) + " (write * for a number)"
}
