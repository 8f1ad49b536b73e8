package unwind

import (
	"bytes"
	"debug/elf"
	"sync"

	"gpublame/internal/symbols/elffile"
)

// Table gives the rules of one module. It is safe for concurrent use.
type Table struct {
	file    *elffile.File
	machine machine // nil for an architecture that is not supported
	index   func() index
	startup func() map[uint64]Rule

	shapes    sync.Map // address to shape
	calls     sync.Map // return address to call
	callRules sync.Map // a function's start to Rule
}

// machine is all that depends on the architecture.
type machine interface {
	// base returns SP or FP for the DWARF numbers of those registers, else Unusable.
	base(register uint64) Base
	isPC(register uint64) bool
	isLinkRegister(register uint64) bool
	// trampolineRule knows a signal's return better than its call frame information does.
	trampolineRule(t *Table, address uint64) (Rule, bool)
	// describedRule is the rule that a function's call frame information gives, put right where that is known to err.
	describedRule(t *Table, function fde, address uint64) Rule
	// startupRules returns the rules of the C runtime's undescribed code, by address.
	startupRules(t *Table) map[uint64]Rule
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
	t.startup = sync.OnceValue(func() map[uint64]Rule { return t.machine.startupRules(t) })
	t.machine = map[elf.Machine]machine{elf.EM_X86_64: amd64{}, elf.EM_AARCH64: arm64{}}[file.Machine]
	return t
}

// Rule returns the rule at one of the module's own addresses: an exact pc, or a
// return address minus 1. It reads the file each time, so keep the result.
func (t *Table) Rule(address uint64) Rule {
	if t.machine == nil {
		return Rule{CFABase: Unusable}
	}
	if rule, ok := t.machine.trampolineRule(t, address); ok {
		return rule
	}
	function, ok := t.function(address)
	if !ok {
		return t.machine.bareRule(t, address)
	}
	return t.machine.describedRule(t, function, address)
}

// nearEntry reports whether an address is in the first bytes of a module's entry point,
// and its opening has a telltale instruction.
func nearEntry(t *Table, address, size, opening uint64, instruction string) bool {
	entry := t.file.Entry
	return entry != 0 && address-entry < size && bytes.Contains(t.file.Loaded(entry).Peek(opening), []byte(instruction))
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
