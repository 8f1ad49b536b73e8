package elffile

import (
	"bufio"
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"sync"
	"syscall"

	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"gpublame/internal/platform/outfile"
)

const (
	largestInflated   = 4 << 30  // a section that claims more reads as empty
	largestInMemory   = 4 << 20  // larger ones are inflated into a temporary file
	largestZstdWindow = 32 << 20 // four times what zstd's levels up to 19 need
	inflateStep       = 256 << 10
)

// inflated returns the contents of a section that has the SHF_COMPRESSED flag.
func (f *File) inflated(stored Section) Section {
	headers := readTable[elf.Chdr64](stored, 0, 1)
	if headers == nil || headers[0].Size > largestInflated {
		return Section{}
	}
	header := headers[0]
	packed := stored.slice(uint64(binary.Size(header)), stored.Size, 0)
	return Section{Size: header.Size, source: &inflater{file: f, header: header, packed: packed}}
}

// inflater gives random access to a compressed stream, which has none, by
// keeping all that has been inflated. It goes no further than has been read.
type inflater struct {
	file   *File
	header elf.Chdr64
	packed Section

	mutex  sync.Mutex
	stream io.Reader
	store  store
	stored int64
	err    error // why there will be no more
}

type store interface {
	io.Writer
	io.ReaderAt
}

func (i *inflater) ReadAt(into []byte, offset int64) (int, error) {
	i.mutex.Lock()
	defer i.mutex.Unlock()
	if i.store == nil && i.err == nil {
		i.err = i.start()
	}
	if i.store == nil {
		return 0, i.err
	}
	if missing := offset + int64(len(into)) - i.stored; missing > 0 && i.err == nil {
		var count int64
		count, i.err = io.CopyN(i.store, i.stream, max(missing, inflateStep))
		i.stored += count
		if i.err != nil {
			i.stream = nil
		}
	}
	return i.store.ReadAt(into, offset)
}

func (i *inflater) start() (err error) {
	packed := bufio.NewReaderSize(i.packed.reader(), largestRead)
	switch elf.CompressionType(i.header.Type) {
	case elf.COMPRESS_ZLIB:
		i.stream, err = zlib.NewReader(packed)
	case elf.COMPRESS_ZSTD:
		// With a concurrency of 1 the decoder starts no goroutine, so needs no Close.
		i.stream, err = zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(largestZstdWindow))
	default:
		err = errors.ErrUnsupported
	}
	if err != nil {
		return err
	}
	if i.header.Size <= largestInMemory {
		i.store = &memoryStore{make([]byte, 0, i.header.Size)}
		return nil
	}
	temporary, err := createTemporary(i.header.Size)
	if err != nil {
		return err
	}
	i.file.adopt(temporary)
	i.store = temporary
	return nil
}

// createTemporary prefers /var/tmp, as /tmp is often memory. It takes no more than
// half of the room that is left, which the recorded program may need.
func createTemporary(size uint64) (*os.File, error) {
	for _, folder := range []string{os.Getenv("TMPDIR"), "/var/tmp", "/tmp", "."} {
		var filesystem syscall.Statfs_t
		if syscall.Statfs(folder, &filesystem) != nil || filesystem.Bavail*uint64(filesystem.Bsize) < 2*size {
			continue
		}
		if file, err := outfile.CreateNameless(folder+"/", 0o600); err == nil {
			return file, nil
		}
	}
	return nil, syscall.ENOSPC
}

type memoryStore struct{ data []byte }

func (m *memoryStore) Write(data []byte) (int, error) {
	m.data = append(m.data, data...)
	return len(data), nil
}

func (m *memoryStore) ReadAt(into []byte, offset int64) (int, error) {
	return bytes.NewReader(m.data).ReadAt(into, offset)
}
