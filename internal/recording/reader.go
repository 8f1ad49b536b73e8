package recording

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// Reader reads a recording of this or any earlier version.
type Reader struct {
	in           io.Reader
	decompressor *zstd.Decoder
	table        table[chunkRow]
	validator    validator
	codec        codec // its data is the rest of block
	row          [1]chunkRow
	compressed   bytes.Buffer
	block        []byte

	version uint32
	blocks  uint32
	chunks  int
	err     error
}

// NewReader checks that in holds a recording that this version can read.
func NewReader(in io.Reader) (*Reader, error) {
	var header [fileHeaderSize]byte
	n, err := io.ReadFull(in, header[:])
	switch err = truncatedAtEOF(err); {
	case err != nil && !errors.Is(err, ErrTruncated):
		return nil, err
	case n == 0:
		return nil, errors.New("not a gpublame recording: the file is empty")
	case !strings.HasPrefix(magic, string(header[:min(n, len(magic))])):
		return nil, errors.New("not a gpublame recording: it was not written by gpublame record --keep")
	case err != nil:
		return nil, err
	}
	v := binary.LittleEndian.Uint32(header[len(magic):])
	switch {
	case v == 0:
		return nil, errors.New("corrupt recording: its format version is 0")
	case v > version:
		return nil, fmt.Errorf("this recording has format %d, and this gpublame reads up to %d; upgrade gpublame", v, version)
	}
	decompressor, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxBlockSize))
	if err != nil {
		return nil, err
	}
	return &Reader{in: in, decompressor: decompressor, table: chunkTable(), version: v}, nil
}

// Next returns the next chunk. It returns io.EOF at the end, and ErrTruncated
// where the file stops before that. The next call reuses the chunk and its
// events, but not what its Catalog and Run refer to.
func (r *Reader) Next() (*Chunk, error) {
	for r.err == nil && len(r.codec.data) == 0 {
		r.err = r.readBlock()
	}
	if r.err != nil {
		return nil, r.err
	}
	r.chunks++
	row := &r.row[0]
	*row = chunkRow{}
	r.table.decode(&r.codec, r.row[:])
	if len(row.runs) > 0 {
		row.Run = &row.runs[0]
	}
	upgrade(&row.Chunk, r.version)
	err := r.codec.err
	if err == nil {
		err = r.validator.check(&row.Chunk)
	}
	if err != nil {
		r.err = fmt.Errorf("corrupt recording: chunk %d: %w", r.chunks, err)
		return nil, r.err
	}
	return &row.Chunk, nil
}

// Chunks yields what Next returns, until that is an error. Result then says which.
func (r *Reader) Chunks(yield func(*Chunk) bool) {
	for {
		if chunk, err := r.Next(); err != nil || !yield(chunk) {
			return
		}
	}
}

// Result says why the chunks stopped. A truncated recording is no error, since what
// came before the break is whole.
func (r *Reader) Result() (truncated bool, err error) {
	if truncated = errors.Is(r.err, ErrTruncated); truncated || errors.Is(r.err, io.EOF) {
		return truncated, nil
	}
	return false, r.err
}

func (r *Reader) readBlock() error {
	var header [blockHeaderSize]byte
	if _, err := io.ReadFull(r.in, header[:]); err != nil {
		return truncatedAtEOF(err)
	}
	size := binary.LittleEndian.Uint32(header[:])
	if header != blockHeader(r.blocks, size) || size > maxCompressedSize {
		return fmt.Errorf("corrupt recording: block %d has a bad header", r.blocks+1)
	}
	if size == 0 {
		return r.readEnd()
	}
	r.blocks++
	// The buffer grows with the bytes that arrive, not with what size claims.
	r.compressed.Reset()
	if _, err := io.CopyN(&r.compressed, r.in, int64(size)); err != nil {
		return truncatedAtEOF(err)
	}
	var err error
	if r.block, err = r.decompressor.DecodeAll(r.compressed.Bytes(), r.block[:0]); err != nil {
		// Not wrapped: the decompressor's unexpected EOF is not the file's.
		return fmt.Errorf("corrupt recording: block %d: %s", r.blocks, err.Error())
	}
	r.codec.data = r.block
	return nil
}

func (r *Reader) readEnd() error {
	if _, err := io.ReadFull(r.in, make([]byte, 1)); err != nil {
		return err
	}
	return errors.New("corrupt recording: data follows its end")
}

func truncatedAtEOF(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return ErrTruncated
	}
	return err
}
