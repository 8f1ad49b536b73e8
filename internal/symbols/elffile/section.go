package elffile

import (
	"debug/elf"
	"io"
	"math"
)

// Section is a run of bytes that can be read at any offset. The zero value is
// empty, and stands for a section that the file lacks.
type Section struct {
	Address, Size uint64

	source io.ReaderAt
	start  uint64 // in source
}

// slice returns as much of the given part as there is.
func (s Section) slice(offset, size, address uint64) Section {
	if offset > s.Size {
		return Section{}
	}
	return Section{Address: address, Size: min(size, s.Size-offset), source: s.source, start: s.start + offset}
}

func (s Section) reader() io.Reader {
	return io.NewSectionReader(s.source, int64(s.start), int64(s.Size))
}

// Contains reports whether the section is loaded at address.
func (s Section) Contains(address uint64) bool { return address-s.Address < s.Size }

type sectionHeader struct {
	elf.Section64
	name string
}

// readSectionHeaders reports no error, as a program runs without them too.
func readSectionHeaders(data Section, header elf.Header64) []sectionHeader {
	table := readTable[elf.Section64](data, header.Shoff, header.Shnum)
	if int(header.Shstrndx) >= len(table) {
		return nil
	}
	const longestName = 64 // of those that are ever asked for
	names := data.slice(table[header.Shstrndx].Off, table[header.Shstrndx].Size, 0)
	cursor := names.At(0)
	sections := make([]sectionHeader, len(table))
	for i, section := range table {
		cursor.Reset(uint64(section.Name), uint64(section.Name)+longestName)
		sections[i] = sectionHeader{section, cursor.CString()}
	}
	return sections
}

// Section returns the contents of the named section. A compressed one is
// inflated as it is read, anew for each call, so keep the result.
func (f *File) Section(name string) Section {
	for _, header := range f.sections {
		if header.name == name {
			return f.contents(header)
		}
	}
	return Section{}
}

// Symbols returns the symbol table of a kind, and its string table.
func (f *File) Symbols(kind elf.SectionType) (symbols, names Section) {
	for _, header := range f.sections {
		if elf.SectionType(header.Type) == kind && uint64(header.Link) < uint64(len(f.sections)) {
			return f.contents(header), f.contents(f.sections[header.Link])
		}
	}
	return Section{}, Section{}
}

// CodeStart returns the lowest address of any code. It works on debug files too.
func (f *File) CodeStart() uint64 {
	start := uint64(math.MaxUint64)
	for _, header := range f.sections {
		if elf.SectionFlag(header.Flags)&elf.SHF_EXECINSTR != 0 {
			start = min(start, header.Addr)
		}
	}
	return start
}

func (f *File) contents(header sectionHeader) Section {
	if elf.SectionType(header.Type) == elf.SHT_NOBITS {
		return Section{}
	}
	stored := f.data.slice(header.Off, header.Size, header.Addr)
	if elf.SectionFlag(header.Flags)&elf.SHF_COMPRESSED != 0 {
		return f.inflated(stored)
	}
	return stored
}

// Symbol reads an entry of a symbol table.
func (c *Cursor) Symbol() elf.Sym64 {
	return elf.Sym64{Name: uint32(c.Uint(4)), Info: c.Byte(), Other: c.Byte(), Shndx: uint16(c.Uint(2)), Value: c.Uint(8), Size: c.Uint(8)}
}
