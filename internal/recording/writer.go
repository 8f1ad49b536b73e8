package recording

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/klauspost/compress/zstd"

	"gpublame/attribution/event"
)

// A block is written out when it reaches any of these, which bounds what a
// killed writer loses. Time is read from the watermarks, so that the same
// chunks always give the same file.
const (
	flushSize   = 256 << 10
	flushChunks = 256
	flushTime   = int64(250 * time.Millisecond)
)

// Writer writes a recording. After an error it writes nothing more, and the
// file reads as truncated.
type Writer struct {
	out        io.Writer
	compressor *zstd.Encoder
	table      table[chunkRow]
	validator  validator
	codec      codec // its data is the block being filled
	row        [1]chunkRow
	compressed []byte

	blocks        uint32
	chunks        int // in the file
	flushedChunks int
	flushedAt     int64 // a watermark
	err           error
}

var errClosed = errors.New("the recording is closed")

// NewWriter starts a recording on out.
func NewWriter(out io.Writer) (*Writer, error) {
	compressor, err := zstd.NewWriter(nil,
		zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(true),
		zstd.WithAllLitEntropyCompression(true), zstd.WithWindowSize(1<<20))
	if err != nil {
		return nil, err
	}
	if _, err := out.Write(binary.LittleEndian.AppendUint32([]byte(magic), version)); err != nil {
		return nil, err
	}
	return &Writer{out: out, compressor: compressor, table: chunkTable()}, nil
}

// Write adds a chunk, and keeps no reference to it. It refuses a chunk that a
// Reader would refuse.
func (w *Writer) Write(chunk *Chunk) error {
	if w.err != nil {
		return w.err
	}
	earlier := w.codec.data
	if err := w.encode(chunk); err != nil {
		w.codec.data = earlier
		w.err = errors.Join(fmt.Errorf("cannot record chunk %d: %w", w.chunks+1, err), w.flush())
		return w.err
	}
	w.chunks++
	if chunk.Run != nil || len(w.codec.data) >= flushSize || w.chunks-w.flushedChunks >= flushChunks ||
		chunk.Events.Watermark-w.flushedAt >= flushTime {
		w.flushedChunks, w.flushedAt = w.chunks, chunk.Events.Watermark
		w.err = w.flush()
	}
	return w.err
}

func (w *Writer) encode(chunk *Chunk) error {
	if err := w.validator.check(chunk); err != nil {
		return err
	}
	w.row[0].Chunk = *chunk
	if chunk.Run != nil {
		w.row[0].runs = []event.Run{*chunk.Run}
	}
	w.table.encode(&w.codec, w.row[:])
	w.row[0] = chunkRow{}
	w.codec.admit("bytes in one block", uint64(len(w.codec.data)), maxBlockSize, 0)
	return w.codec.err
}

func (w *Writer) flush() error {
	if len(w.codec.data) == 0 {
		return nil
	}
	w.compressed = append(w.compressed[:0], make([]byte, blockHeaderSize)...)
	w.compressed = w.compressor.EncodeAll(w.codec.data, w.compressed)
	header := blockHeader(w.blocks, uint32(len(w.compressed)-blockHeaderSize))
	copy(w.compressed, header[:])
	w.blocks++
	w.codec.data = w.codec.data[:0]
	_, err := w.out.Write(w.compressed)
	return err
}

// Close ends the recording. It does not close the underlying writer.
func (w *Writer) Close() error {
	err := w.err
	if err == nil {
		err = w.flush()
	}
	if err == nil {
		end := blockHeader(w.blocks, 0)
		_, err = w.out.Write(end[:])
	}
	w.err = errClosed
	return err
}
