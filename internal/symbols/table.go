// Package symbols names the code at an address of a module, and shortens C++
// names to what a person can read. A module that is corrupt, or has changed,
// gives emptier answers, never an error.
package symbols

import (
	"debug/elf"
	"sync"

	"gpublame/internal/symbols/debuginfo"
	"gpublame/internal/symbols/elffile"
)

// Frame is a function, and a line in it where that is known.
type Frame struct {
	Function string // for people
	// SystemName is the symbol. It is empty for an inlined function that has no
	// mangled name. Keep it so: pprof rewrites a name that equals its system name.
	SystemName string
	File       string
	Line       int
}

// Table names the addresses of one module. It is safe for concurrent use.
type Table struct {
	mutex       sync.Mutex
	file        *elffile.File
	debugFolder string
	symbols     *symbolIndex    // nil before the first lookup
	debug       *debuginfo.Info // nil without DWARF
	names       map[rawName]Frame
}

// rawName is a function as debuginfo.Frame gives it.
type rawName struct{ symbol, inner string }

// New reads nothing before the first lookup. Closing file releases all that the table opened.
func New(file *elffile.File) *Table {
	return &Table{file: file, debugFolder: elffile.SystemDebugFolder, names: map[rawName]Frame{}}
}

// Lookup returns the frames at one of the module's own addresses: inlined functions
// first, from the innermost, then the real function. It returns nil if no function
// is known to cover the address. It reads the file each time, so keep the result.
func (t *Table) Lookup(address uint64) []Frame {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if t.symbols == nil {
		t.load()
	}
	var found []debuginfo.Frame
	if t.debug != nil {
		found = t.debug.Lookup(address)
	}
	// DWARF may know the real function by an internal alias, or not at all.
	if symbol := t.symbols.find(address); symbol != "" {
		if len(found) == 0 {
			found = []debuginfo.Frame{{}}
		}
		last := &found[len(found)-1]
		last.Symbol, last.Name = symbol, ""
	}
	var frames []Frame
	for _, f := range found {
		if frame := t.named(rawName{f.Symbol, f.Name}); frame.Function != "" {
			frame.File, frame.Line = t.file.Locate(f.File), f.Line
			frames = append(frames, frame)
		}
	}
	return frames
}

func (t *Table) load() {
	symbols, names := t.file.Symbols(elf.SHT_SYMTAB)
	if t.debug = debuginfo.New(t.file, t.debugFolder); t.debug == nil {
		if separate := t.file.DebugFile(t.debugFolder); separate != nil {
			t.debug = debuginfo.New(separate, t.debugFolder)
			if moved, movedNames := separate.Symbols(elf.SHT_SYMTAB); moved.Size > symbols.Size {
				symbols, names = moved, movedNames
			}
		}
	}
	if symbols.Size == 0 {
		symbols, names = t.file.Symbols(elf.SHT_DYNSYM)
	}
	t.symbols = indexSymbols(symbols, names)
}

// named demangles each function once, and lets its frames share their strings.
func (t *Table) named(raw rawName) Frame {
	frame, ok := t.names[raw]
	if ok {
		return frame
	}
	switch {
	case raw.inner == "":
		frame = Frame{Function: FunctionName(raw.symbol), SystemName: raw.symbol}
	case raw.symbol == "":
		frame.Function = shortFunction(raw.inner)
	default:
		frame.Function = FunctionName(raw.symbol) + "::" + shortFunction(raw.inner)
	}
	t.names[raw] = frame
	return frame
}
