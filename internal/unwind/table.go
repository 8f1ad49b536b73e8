package unwind

import (
	"debug/elf"
	"sync"

	"gpublame/internal/elffile"
)

// Table gives the rules of one module. It is safe for concurrent use.
type Table struct {
	file    *elffile.File
	machine machine // nil for an architecture that is not supported
	index   func() index

	shapes sync.Map // address to shape
	calls  sync.Map // return address to call
}

// machine is all that depends on the architecture.
type machine interface {
	// base returns SP or FP for the DWARF numbers of those registers, else Unusable.
	base(register uint64) Base
	isPC(register uint64) bool
	// bareRule is the rule for code that has no call frame information.
	bareRule(t *Table, address uint64) Rule

	// callBefore decodes the instruction that ends where code does, at address end.
	callBefore(code []byte, end uint64) call
	// fixedFrame returns a distance that fp is at least above sp, once the
	// function that starts with code is past its prologue.
	fixedFrame(code []byte) uint64
	// mayJumpAway reports whether a function may end in a tail call.
	mayJumpAway(t *Table, code []byte, start uint64) bool
}

// NewTable reads nothing until a rule is asked for.
func NewTable(file *elffile.File) *Table {
	t := &Table{file: file, index: sync.OnceValue(func() index { return newIndex(file) })}
	if file.Machine == elf.EM_X86_64 {
		t.machine = amd64{}
	}
	return t
}

// Rule returns the rule at one of the module's own addresses: an exact pc, or a
// return address minus 1. It reads the file each time, so keep the result.
func (t *Table) Rule(address uint64) Rule {
	if t.machine == nil {
		return Rule{CFABase: Unusable}
	}
	function, ok := t.function(address)
	if !ok {
		return t.machine.bareRule(t, address)
	}
	return function.rule(t.machine, address)
}

func (t *Table) function(address uint64) (fde, bool) {
	entry, ok := t.index()(address)
	if !ok {
		return fde{}, false
	}
	reader := entryReader{file: t.file}
	function, ok := reader.fde(t.file.Loaded(entry))
	return function, ok && function.contains(address)
}
