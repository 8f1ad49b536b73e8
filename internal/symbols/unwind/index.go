package unwind

import (
	"debug/elf"
	"sort"

	"gpublame/internal/symbols/elffile"
)

// index returns the address of the only FDE that can cover an address.
type index func(address uint64) (entry uint64, ok bool)

func newIndex(file *elffile.File) index {
	const version = 1
	header := file.Segment(elf.PT_GNU_EH_FRAME)
	c := header.At(0)
	if c.Byte() != version {
		return scanEntries(file, file.Section(".eh_frame").Address)
	}
	entriesEncoding, countEncoding, tableEncoding := c.Byte(), c.Byte(), c.Byte()
	entries := readPointer(c, entriesEncoding)
	count := readPointer(c, countEncoding)
	// A linker leaves the table out if it could not parse one of its inputs.
	if c.Failed() || tableEncoding != fromHeader|signed|fourBytes || count > header.Size/tableRowSize {
		return scanEntries(file, entries)
	}
	return searchTable(header, c.Offset(), int(count))
}

const tableRowSize = 8

// searchTable searches .eh_frame_hdr where it lies, in the file.
func searchTable(header elffile.Section, table uint64, count int) index {
	return func(address uint64) (uint64, bool) {
		c := header.At(table)
		row := func(i int) (start, entry uint64) {
			c.MoveTo(table + uint64(i)*tableRowSize)
			return header.Address + uint64(c.Int(4)), header.Address + uint64(c.Int(4))
		}
		after := sort.Search(count, func(i int) bool {
			start, _ := row(i)
			return start > address
		})
		if after == 0 {
			return 0, false
		}
		_, entry := row(after - 1)
		return entry, !c.Failed()
	}
}

// scanEntries indexes the .eh_frame that starts at an address.
func scanEntries(file *elffile.File, start uint64) index {
	c := file.Loaded(start)
	if section := file.Section(".eh_frame"); section.Contains(start) {
		c = section.At(start - section.Address)
	}
	var spans []elffile.Span[uint64]
	reader := entryReader{file: file}
	for start != 0 && c.More() {
		offset, entry := c.Offset(), c.Address()
		end, _ := c.Record()
		if c.Failed() || end == c.Offset() {
			break
		}
		c.MoveTo(offset)
		if function, ok := reader.fde(c); ok {
			spans = append(spans, elffile.Span[uint64]{Start: function.start, End: function.start + function.size, Value: entry})
		}
		c.Reset(end, noLimit)
	}
	return elffile.NewSpans(spans).Find
}
