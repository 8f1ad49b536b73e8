package recording

import "gpublame/attribution/event"

// pieceEvents of every kind fit in one block.
const pieceEvents = maxEvents / 2

// Pieces yields the chunk or, if it is too large to be written, several with the same
// events. The names go in the first, and what the batch promises in the last.
func (c *Chunk) Pieces(yield func(*Chunk) bool) {
	rest := *c
	e := &rest.Events
	for max(len(e.Calls), len(e.Notes), len(e.Work), len(e.Samples)) > pieceEvents {
		piece := Chunk{Catalog: rest.Catalog, Events: event.Batch{
			Threads: e.Threads, Coverage: e.Coverage, Window: e.Window, SamplePeriod: e.SamplePeriod,
			Calls: take(&e.Calls), Notes: take(&e.Notes), Work: take(&e.Work), Samples: take(&e.Samples),
		}}
		rest = Chunk{Events: *e, Run: rest.Run}
		e.Threads, e.Coverage, e.Window = nil, nil, nil
		if !yield(&piece) {
			return
		}
	}
	yield(&rest)
}

func take[T any](events *[]T) (first []T) {
	n := min(len(*events), pieceEvents)
	first, *events = (*events)[:n], (*events)[n:]
	return first
}
