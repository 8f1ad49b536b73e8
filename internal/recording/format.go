// Package recording saves the events of a run, and the names behind them, as a
// compressed stream of chunks, and reads them back exactly as they were
// written. A chunk that the reader returns is safe to index by, whatever the
// file held. docs/contributing/recording.md describes the format.
package recording

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"

	"gpublame/attribution/event"
)

// Chunk is the next part of a recording.
type Chunk struct {
	Catalog event.Catalog // only the new entries
	Events  event.Batch
	Run     *event.Run // when set, replaces the previous one; sent first, last, and with edges
}

// ErrTruncated says that a recording stops before its end. The chunks read
// until then are whole.
var ErrTruncated = errors.New("the recording is truncated")

const (
	magic   = "\x89gpublame\r\n\x1a"
	version = 5

	// PrefixSize is how many bytes IsRecording needs.
	PrefixSize = len(magic)

	fileHeaderSize  = len(magic) + 4
	blockHeaderSize = 8
)

// IsRecording reports whether a file that starts with prefix is a recording,
// of any version.
func IsRecording(prefix []byte) bool { return bytes.HasPrefix(prefix, []byte(magic)) }

// The limits bound what a file can make its reader allocate. Files written
// under them exist, so none may ever be lowered.
const (
	maxBlockSize      = 256 << 20
	maxCompressedSize = maxBlockSize + maxBlockSize/128
	maxEvents         = 1 << 21 // of one kind in one chunk
	maxBacklog        = 1 << 24 // of events that the watermark has not passed
	maxThreads        = 1 << 22 // that have not exited
	maxProcesses      = 1 << 22
	maxStackDepth     = 1 << 14
	maxInlineDepth    = 1 << 10
	maxRemarks        = 1 << 16 // losses, and notices
	maxTextSize       = 1 << 20
	maxTime           = 1 << 62
	maxFirstStep      = 1 << 40
	maxSamplePeriod   = 1 << 40

	// Consumers keep the catalog, so its limit is for the whole file. Text counts
	// by the byte. The other sizes are nominal: they must not grow with the structs.
	maxCatalogSize = 1 << 30
	entrySize      = 64
	frameSize      = 4
)

// blockHeader announces the index'th block, or with size 0 the end. Its check
// tells a damaged size, or a missing block, from a truncated file.
func blockHeader(index, size uint32) [blockHeaderSize]byte {
	var header [blockHeaderSize]byte
	binary.LittleEndian.PutUint32(header[:], size)
	binary.LittleEndian.PutUint32(header[4:], index)
	binary.LittleEndian.PutUint32(header[4:], crc32.ChecksumIEEE(header[:]))
	return header
}
