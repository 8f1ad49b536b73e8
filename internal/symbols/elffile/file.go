// Package elffile reads 64-bit little-endian ELF files piece by piece.
//
// Files are untrusted and may be huge, so nothing is read until it is asked for,
// and nothing is mapped: a file that shrinks gives failed reads, not a fault.
// Addresses are the module's own, before the load bias is added. A File is safe
// for concurrent use.
package elffile

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"syscall"
)

// File is an executable, a shared library, or the debug file of one.
type File struct {
	Machine elf.Machine
	Entry   uint64

	path     string // empty for an image in memory
	data     Section
	segments []elf.Prog64
	sections []sectionHeader

	mutex   sync.Mutex
	closers []io.Closer // the file itself, and what was opened on its behalf
	closed  bool
}

var errIrregular = errors.New("not a regular file")

// Open reads the headers of the file at path, and keeps it open until Close.
func Open(path string) (*File, error) {
	// Merely opening a device can act on it, and a FIFO would hang the open.
	if status, err := os.Stat(path); err == nil && !status.Mode().IsRegular() {
		return nil, fmt.Errorf("%s: %w", path, errIrregular)
	}
	handle, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	file, err := fromHandle(handle)
	if err != nil {
		_ = handle.Close()
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	file.path, file.closers = path, []io.Closer{handle}
	return file, nil
}

func fromHandle(handle *os.File) (*File, error) {
	status, err := handle.Stat()
	if err != nil {
		return nil, err
	}
	if !status.Mode().IsRegular() {
		return nil, errIrregular
	}
	return parse(Section{Size: uint64(status.Size()), source: handle})
}

// FromBytes reads an image in memory, such as the vDSO. It keeps image.
func FromBytes(image []byte) (*File, error) {
	return parse(Section{Size: uint64(len(image)), source: bytes.NewReader(image)})
}

func parse(data Section) (*File, error) {
	headers := readTable[elf.Header64](data, 0, 1)
	if headers == nil || !bytes.HasPrefix(headers[0].Ident[:], []byte(elf.ELFMAG)) {
		return nil, errors.New("not an ELF file")
	}
	header := headers[0]
	if elf.Class(header.Ident[elf.EI_CLASS]) != elf.ELFCLASS64 || elf.Data(header.Ident[elf.EI_DATA]) != elf.ELFDATA2LSB {
		return nil, errors.New("not a 64-bit little-endian ELF file")
	}
	segments := readTable[elf.Prog64](data, header.Phoff, header.Phnum)
	if segments == nil {
		return nil, errors.New("the ELF program headers are cut off")
	}
	return &File{
		Machine:  elf.Machine(header.Machine),
		Entry:    header.Entry,
		data:     data,
		segments: segments,
		sections: readSectionHeaders(data, header),
	}, nil
}

// readTable returns nil if the table is not all there.
func readTable[T any](data Section, offset uint64, count uint16) []T {
	table := make([]T, count)
	if _, err := binary.Decode(data.At(offset).Bytes(binary.Size(table)), binary.LittleEndian, table); err != nil {
		return nil
	}
	return table
}

// Close releases the file, with the debug files and the temporary files opened
// for it. Reads fail from then on.
func (f *File) Close() error {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	var err error
	for _, closer := range f.closers {
		err = errors.Join(err, closer.Close())
	}
	f.closers, f.closed = nil, true
	return err
}

// adopt ties closer's life to the file's.
func (f *File) adopt(closer io.Closer) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.closed {
		_ = closer.Close()
		return
	}
	f.closers = append(f.closers, closer)
}

// Bias returns what the loader added to the module's addresses, given the start
// and the file offset of an executable line of /proc/PID/maps.
func (f *File) Bias(mapStart, fileOffset uint64) (uint64, bool) {
	pageMask := uint64(os.Getpagesize() - 1)
	// Backward, because a segment's first page may also hold the end of the one before.
	for _, segment := range slices.Backward(f.segments) {
		if elf.ProgType(segment.Type) == elf.PT_LOAD && elf.ProgFlag(segment.Flags)&elf.PF_X != 0 &&
			segment.Off&^pageMask <= fileOffset && fileOffset < segment.Off+segment.Filesz {
			return mapStart - (segment.Vaddr - segment.Off + fileOffset), true
		}
	}
	return 0, false
}

// Segment returns the first segment of a kind, or an empty Section.
func (f *File) Segment(kind elf.ProgType) Section {
	for _, segment := range f.segments {
		if elf.ProgType(segment.Type) == kind {
			return f.data.slice(segment.Off, segment.Filesz, segment.Vaddr)
		}
	}
	return Section{}
}

// Loaded returns a cursor at address, in the segment that is loaded there.
func (f *File) Loaded(address uint64) *Cursor {
	for _, segment := range f.segments {
		if elf.ProgType(segment.Type) == elf.PT_LOAD && address-segment.Vaddr < segment.Filesz {
			return f.data.slice(segment.Off, segment.Filesz, segment.Vaddr).At(address - segment.Vaddr)
		}
	}
	return Section{}.At(0)
}
