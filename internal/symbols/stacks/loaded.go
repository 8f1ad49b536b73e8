package stacks

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"gpublame/internal/symbols/elffile"
)

// These bound what one deleted library may cost.
const (
	maxImage    = 128 << 20
	maxSegments = 64
)

// openLoaded returns the file whose header a process has mapped at an address, though
// it has been deleted or replaced since, or nil.
func openLoaded(pid int, header uint64) *elffile.File {
	// Few users may open these links, but anybody may read them, and open the executable's.
	links, _ := filepath.Glob(fmt.Sprintf("/proc/%d/map_files/%x-*", pid, header))
	executable := fmt.Sprintf("/proc/%d/exe", pid)
	for _, link := range links {
		name, _ := os.Readlink(link)
		if own, err := os.Readlink(executable); err == nil && own == name {
			link = executable
		}
		if file, err := elffile.Open(link); err == nil {
			return file
		}
	}
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	if err != nil {
		return nil
	}
	defer func() { _ = memory.Close() }()
	file, _ := elffile.FromBytes(readImage(memory, header))
	return file
}

// readImage rebuilds a file from its loaded segments, which hold the unwind tables
// and the exported names, but no other names and no lines.
func readImage(memory io.ReaderAt, at uint64) []byte {
	read := func(address uint64, into any) bool {
		return binary.Read(io.NewSectionReader(memory, int64(address), maxImage), binary.LittleEndian, into) == nil
	}
	var header elf.Header64
	if !read(at, &header) || string(header.Ident[:4]) != elf.ELFMAG || header.Phnum > maxSegments {
		return nil
	}
	segments := make([]elf.Prog64, header.Phnum)
	if !read(at+header.Phoff, segments) {
		return nil
	}
	var image []byte
	var bias uint64
	var dynamic []elf.Dyn64
	var first elf.Prog64
	for _, segment := range segments {
		if elf.ProgType(segment.Type) != elf.PT_LOAD {
			continue
		}
		if image == nil {
			first, bias = segment, at+segment.Off-segment.Vaddr
		}
		if segment.Off > maxImage || segment.Filesz > maxImage-segment.Off {
			return nil
		}
		image = append(image, make([]byte, max(0, int(segment.Off+segment.Filesz)-len(image)))...)
		if _, err := memory.ReadAt(image[segment.Off:][:segment.Filesz], int64(bias+segment.Vaddr)); err != nil {
			return nil
		}
	}
	for _, segment := range segments {
		if elf.ProgType(segment.Type) == elf.PT_DYNAMIC {
			dynamic = make([]elf.Dyn64, min(segment.Filesz/16, 1024))
			read(bias+segment.Vaddr, dynamic)
		}
	}
	sections := exportSections(dynamic, bias, first)
	header.Shoff, header.Shnum, header.Shstrndx = uint64(len(image)), uint16(len(sections)), 0
	image, _ = binary.Append(image, binary.LittleEndian, sections)
	_, _ = binary.Encode(image, binary.LittleEndian, header)
	return image
}

// exportSections describes the dynamic symbols and their names, which linkers put in
// the first segment. The symbols end where the next table begins.
func exportSections(dynamic []elf.Dyn64, bias uint64, first elf.Prog64) []elf.Section64 {
	offsets := map[elf.DynTag]uint64{}
	var namesSize uint64
	for _, entry := range dynamic {
		switch tag := elf.DynTag(entry.Tag); tag {
		case elf.DT_STRSZ:
			namesSize = entry.Val
		case elf.DT_SYMTAB, elf.DT_STRTAB, elf.DT_HASH, elf.DT_GNU_HASH, elf.DT_VERSYM, elf.DT_VERDEF, elf.DT_VERNEED:
			// The loader relocates some of these entries and not others.
			if entry.Val >= bias {
				entry.Val -= bias
			}
			offsets[tag] = entry.Val - first.Vaddr + first.Off
		}
	}
	start, end := offsets[elf.DT_SYMTAB], first.Off+first.Filesz
	for _, offset := range offsets {
		if offset > start {
			end = min(end, offset)
		}
	}
	if start == 0 || start > end {
		return nil
	}
	return []elf.Section64{
		{},
		{Type: uint32(elf.SHT_DYNSYM), Off: start, Size: end - start, Link: 2},
		{Type: uint32(elf.SHT_STRTAB), Off: offsets[elf.DT_STRTAB], Size: namesSize},
	}
}
