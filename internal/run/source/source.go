// Package source opens whatever holds the events of a run as chunks. Every command that
// replays a run opens it here, and so takes every format.
package source

import (
	"io"

	"gpublame/internal/recording"
)

// Source gives the chunks of one file, once.
type Source interface {
	// Chunks may reuse a chunk and its events, but not what its Catalog and Run refer to.
	Chunks(yield func(*recording.Chunk) bool)
	// Result says why the chunks stopped. If truncated, those that came are whole.
	Result() (truncated bool, err error)
}

// Open tells the format by the content.
func Open(in io.Reader) (Source, error) { return recording.NewReader(in) }
