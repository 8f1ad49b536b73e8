// Package source opens whatever holds the events of a run as chunks. Every command that
// replays a run opens it here, and so takes every format.
package source

import (
	"bufio"
	"errors"
	"io"

	"gpublame/internal/recording"
	"gpublame/internal/torchtrace"
)

// Source gives the chunks of one file, once.
type Source interface {
	// Chunks may reuse a chunk and its events, but not what its Catalog and Run refer to.
	Chunks(yield func(*recording.Chunk) bool)
	// Result says why the chunks stopped. If truncated, those that came are whole.
	Result() (truncated bool, err error)
}

// PrefixSize is how many bytes Recognizes needs.
const PrefixSize = max(recording.PrefixSize, torchtrace.PrefixSize)

// Recognizes reports whether a file that starts with prefix is for Open to read, or to refuse.
func Recognizes(prefix []byte) bool {
	return recording.IsRecording(prefix) || torchtrace.IsJSON(prefix) || torchtrace.IsArchive(prefix)
}

// Open takes a recording or a trace of torch.profiler, and tells them apart by their content.
func Open(in io.Reader) (Source, error) {
	buffered := bufio.NewReaderSize(in, PrefixSize)
	switch prefix, err := buffered.Peek(PrefixSize); {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, err
	case recording.IsRecording(prefix):
	case torchtrace.IsJSON(prefix):
		return torchtrace.NewReader(buffered)
	case torchtrace.IsArchive(prefix):
		return nil, errors.New("this is an archive; unpack it, and name the folder")
	}
	return recording.NewReader(buffered)
}
