package python

import (
	"cmp"
	"debug/elf"
	"slices"
	"strings"

	"gpublame/internal/platform/arch"
	"gpublame/internal/symbols/elffile"
)

// machineCode finds an interpreter's functions from what stripping leaves: the
// exported symbols, and the unwind table's list of functions.
type machineCode struct {
	evalLoop, collector extents

	file    *elffile.File
	exports []export // by address
	starts  []uint64 // of all functions, and of their parts
}

type export struct {
	address uint64
	name    string
}

type extent struct{ start, end uint64 }

func (e extent) size() uint64 { return e.end - e.start }

func (e extent) holds(address uint64) bool { return address >= e.start && address < e.end }

// extents are the parts of one function.
type extents []extent

func (e extents) holds(address uint64) bool {
	return slices.ContainsFunc(e, func(part extent) bool { return part.holds(address) })
}

// readMachineCode returns nil unless the file holds an interpreter.
func readMachineCode(file *elffile.File) *machineCode {
	if file == nil {
		return nil
	}
	m := &machineCode{file: file, exports: readExports(file)}
	loop := m.exported(evalLoopSymbol)
	if loop == 0 {
		return nil
	}
	m.starts = readFunctionStarts(file)
	m.evalLoop, m.collector = m.parts(m.around(loop)), m.findCollector()
	return m
}

func readExports(file *elffile.File) (exports []export) {
	symbols, names := file.Symbols(elf.SHT_DYNSYM)
	text := names.At(0)
	for c := symbols.At(0); c.More(); {
		if symbol := c.Symbol(); elf.ST_TYPE(symbol.Info) == elf.STT_FUNC && elf.SectionIndex(symbol.Shndx) != elf.SHN_UNDEF {
			text.Reset(uint64(symbol.Name), names.Size)
			exports = append(exports, export{symbol.Value, text.CString()})
		}
	}
	// The modules that are built in may be Python's or the program's.
	exports = slices.DeleteFunc(exports, func(e export) bool { return strings.HasPrefix(e.name, "PyInit_") })
	slices.SortFunc(exports, func(a, b export) int { return cmp.Compare(a.address, b.address) })
	return exports
}

// readFunctionStarts reads .eh_frame_hdr, in the one form that linkers write.
func readFunctionStarts(file *elffile.File) (starts []uint64) {
	const versionAndEncodings = 0x3b031b01
	table := file.Segment(elf.PT_GNU_EH_FRAME)
	c := table.At(0)
	if c.Uint(4) != versionAndEncodings {
		return nil
	}
	for c.Skip(8); c.More(); c.Skip(4) {
		starts = append(starts, table.Address+uint64(c.Int(4)))
	}
	return starts
}

func (m *machineCode) exported(name string) uint64 {
	if i := slices.IndexFunc(m.exports, func(e export) bool { return e.name == name }); i >= 0 {
		return m.exports[i].address
	}
	return 0
}

func (m *machineCode) searchExports(address uint64) (index int, found bool) {
	return slices.BinarySearchFunc(m.exports, address, func(e export, address uint64) int { return cmp.Compare(e.address, address) })
}

// liesAmongPython tells the interpreter's private functions from those of a
// program that it is linked into: a linker keeps a library's code together.
func (m *machineCode) liesAmongPython(address uint64) bool {
	next, _ := m.searchExports(address + 1)
	return next > 0 && next < len(m.exports) && isPythonSymbol(m.exports[next-1].name) && isPythonSymbol(m.exports[next].name)
}

// around returns the function or part that holds an address, or an empty extent.
func (m *machineCode) around(address uint64) extent {
	next, _ := slices.BinarySearch(m.starts, address+1)
	if next == 0 || next == len(m.starts) {
		return extent{}
	}
	return extent{m.starts[next-1], m.starts[next]}
}

// branches returns where the jumps and the calls in some code lead.
func (m *machineCode) branches(code extent) (jumps, calls []uint64) {
	const largest = 1 << 20
	if code.size() > largest {
		return nil, nil
	}
	return arch.Branches(m.file.Machine, m.file.Loaded(code.start).Bytes(int(code.size())), code.start)
}

// parts adds to a function the cold code that a compiler has moved out of it.
// Only such code is entered at many places, and jumps back into the function.
func (m *machineCode) parts(function extent) extents {
	const notByChance = 3
	parts, entrances := extents{function}, map[extent]int{}
	isInside := func(target uint64) bool { return target != function.start && function.holds(target) }
	jumps, _ := m.branches(function)
	slices.Sort(jumps)
	for _, target := range slices.Compact(jumps) {
		other := m.around(target)
		entrances[other]++
		if entrances[other] == notByChance && other != function {
			if back, _ := m.branches(other); slices.ContainsFunc(back, isInside) {
				parts = append(parts, other)
			}
		}
	}
	return parts
}

// findCollector finds the function that every collection runs. It is by far the
// largest private one that PyGC_Collect calls, directly or through a small wrapper.
func (m *machineCode) findCollector() extents {
	const largestWrapper = 600
	caller := m.around(m.exported("PyGC_Collect"))
	for range 2 {
		if caller = m.largestPrivateCallee(m.parts(caller)); caller.size() > largestWrapper {
			return m.parts(caller)
		}
	}
	return nil
}

func (m *machineCode) largestPrivateCallee(function extents) (largest extent) {
	for _, part := range function {
		for _, target := range slices.Concat(m.branches(part)) {
			_, isExported := m.searchExports(target)
			if callee := m.around(target); callee.start == target && !isExported && !function.holds(target) && callee.size() > largest.size() {
				largest = callee
			}
		}
	}
	return largest
}
