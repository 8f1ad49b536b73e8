package recording

import (
	"errors"
	"testing"

	"gpublame/attribution/event"
)

func TestEventsCannotPileUpAheadOfTheWatermark(t *testing.T) {
	const second, chunks = 1_000_000_000, 3 * maxBacklog / lotSize
	for name, test := range map[string]struct {
		time, watermark func(chunk int64) int64
		refused         bool
	}{
		"it lags":        {func(i int64) int64 { return (i + 50) * second }, func(i int64) int64 { return i * second }, false},
		"it never moves": {func(i int64) int64 { return i * second }, func(int64) int64 { return 0 }, true},
		"it creeps":      {func(int64) int64 { return 0 }, func(i int64) int64 { return second + i }, true},
		"all comes late": {func(int64) int64 { return maxTime }, func(i int64) int64 { return i * second }, true},
	} {
		var b backlog
		var err error
		batch := event.Batch{Notes: make([]event.Note, lotSize)}
		for i := int64(0); i < chunks && err == nil; i++ {
			batch.Watermark = test.watermark(i)
			err = b.add(&batch, test.time(i))
		}
		if (err != nil) != test.refused {
			t.Errorf("%s: got %v, want refusal = %t", name, err, test.refused)
		}
	}
}

func TestTheValidatorKeepsCountOfTheBacklog(t *testing.T) {
	v := validator{backlog: backlog{events: maxBacklog}}
	wantError(t, v.check(version1()[1]), "ahead of the watermark")
}

func TestAChunkThatIsTooLargeComesInPieces(t *testing.T) {
	whole := version1()[1]
	whole.Events.Notes = make([]event.Note, maxEvents+1)
	var pieces []*Chunk
	notes := 0
	for piece := range whole.Pieces {
		pieces, notes = append(pieces, piece), notes+len(piece.Events.Notes)
	}
	if len(pieces) != 3 || notes != maxEvents+1 {
		t.Fatalf("got %d notes in %d pieces, want all in 3", notes, len(pieces))
	}
	for i, piece := range pieces {
		e := piece.Events
		if first, last := i == 0, i == 2; (len(piece.Catalog.Stacks) > 0) != first || (len(e.Threads) > 0) != first || (len(e.Calls) > 0) != first ||
			(len(e.Exits) > 0) != last || (e.Watermark != 0) != last {
			t.Errorf("piece %d has %d stacks, %d threads, %d calls, %d exits and the watermark %d", i, len(piece.Catalog.Stacks), len(e.Threads), len(e.Calls), len(e.Exits), e.Watermark)
		}
	}
}

func TestOnlyThreadsThatHaveNotExitedAreLimited(t *testing.T) {
	v := validator{threads: maxThreads, alive: maxThreads}
	exits := []event.ThreadExit{{Thread: 70}, {Thread: 70}}
	start := func(id event.ThreadID) *Chunk {
		return &Chunk{Events: event.Batch{Threads: []event.Thread{{ID: id, Process: 1}}}}
	}
	if err := errors.Join(v.check(&Chunk{Events: event.Batch{Exits: exits}}), v.check(start(maxThreads+1))); err != nil {
		t.Fatalf("a thread in the place of one that has exited: %v", err)
	}
	wantError(t, v.check(start(maxThreads+2)), "threads have not exited")
}
