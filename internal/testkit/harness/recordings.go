package harness

import (
	"bytes"
	"slices"
	"testing"

	"gpublame/internal/recording"
)

// Recording returns the path of a recording of testdata/recordings.
func Recording(t testing.TB, name string) string {
	return Path(t, "testdata", "recordings", name+".rec")
}

// ReadChunks returns all that a recording holds.
func ReadChunks(t testing.TB, path string) (chunks []recording.Chunk) {
	reader, err := recording.NewReader(bytes.NewReader(ReadFile(t, path)))
	if err != nil {
		t.Fatal(err)
	}
	for chunk := range reader.Chunks {
		// The reader reuses its events.
		kept, e := *chunk, &chunk.Events
		kept.Events.Threads, kept.Events.Calls, kept.Events.Notes, kept.Events.Work = slices.Clone(e.Threads), slices.Clone(e.Calls), slices.Clone(e.Notes), slices.Clone(e.Work)
		kept.Events.Samples, kept.Events.Coverage, kept.Events.Window, kept.Events.Exits = slices.Clone(e.Samples), slices.Clone(e.Coverage), slices.Clone(e.Window), slices.Clone(e.Exits)
		chunks = append(chunks, kept)
	}
	return chunks
}
