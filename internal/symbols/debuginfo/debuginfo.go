// Package debuginfo finds the source line and the inlined functions at an address,
// from DWARF 2 to 5.
//
// The standard library's reader needs whole sections in memory. This one leaves
// them in the file: it indexes a unit when an address first falls in it, and keeps
// only where to start reading. Corrupt data gives fewer frames, or emptier ones.
package debuginfo

import (
	"slices"

	"gpublame/internal/symbols/elffile"
)

// Frame is a function, and a line in it. Whatever is not known is empty.
type Frame struct {
	// Symbol is a mangled name, and Name a plain one with its scopes. With both,
	// the function is Name inside the function Symbol.
	Symbol, Name string
	File         string
	Line         int
}

// mostRanges bounds the time and memory of one lookup, as any number of entries
// can name the same long list of ranges.
const mostRanges = 2 << 20

// Info is the DWARF of one file. It is not safe for concurrent use.
type Info struct {
	entries, abbreviations, lines       elffile.Section
	strings, lineStrings, stringOffsets elffile.Section
	// These are read in small pieces that lie close together, so the buffers are kept.
	addresses, ranges, rangeLists *elffile.Cursor

	supplement *Info // what dwz moved out, or nil
	// Linkers move the debug information of code that they drop to address 0, where
	// a long function can reach into real code.
	codeStart  uint64
	rangesLeft int

	directory
	cache unitCache
}

// New returns nil if the file has no DWARF. Debug files are looked for under debugFolder.
func New(file *elffile.File, debugFolder string) *Info {
	info := open(file)
	if info.entries.Size == 0 {
		return nil
	}
	if supplement := file.Supplement(debugFolder); supplement != nil {
		info.supplement = open(supplement)
	}
	info.readAddressRanges(file.Section(".debug_aranges"))
	return info
}

func open(file *elffile.File) *Info {
	return &Info{
		entries:       file.Section(".debug_info").Cached(),
		abbreviations: file.Section(".debug_abbrev"),
		lines:         file.Section(".debug_line").Cached(),
		strings:       file.Section(".debug_str").Cached(),
		lineStrings:   file.Section(".debug_line_str").Cached(),
		stringOffsets: file.Section(".debug_str_offsets").Cached(),
		addresses:     file.Section(".debug_addr").Cached().At(0),
		ranges:        file.Section(".debug_ranges").Cached().At(0),
		rangeLists:    file.Section(".debug_rnglists").Cached().At(0),
		codeStart:     file.CodeStart(),
		cache:         unitCache{units: map[uint64]*unit{}},
	}
}

// Lookup returns the frames at an address, innermost first, or nil. The last one
// is the function that the others were inlined into.
func (i *Info) Lookup(address uint64) []Frame {
	i.rangesLeft = mostRanges
	u := i.unitCovering(address)
	if u == nil {
		return nil
	}
	nest := u.functionsAt(address)
	file, line, ok := u.lineTable().find(address)
	if len(nest) == 0 && ok {
		return []Frame{{File: u.fileName(file), Line: int(line)}}
	}
	var frames []Frame
	for _, function := range slices.Backward(nest) {
		frame := Frame{Line: int(line)}
		if ok {
			frame.File = u.fileName(file)
		}
		frame.Symbol, frame.Name = u.name(function)
		frames = append(frames, frame)
		file, line, ok = function.values[callFile].number, uint32(function.values[callLine].number), function.has(callFile)
	}
	return frames
}

func (i *Info) isCode(start, end uint64) bool { return i.codeStart <= start && start < end }
