package unwind

import (
	"bytes"
	"encoding/binary"

	"gpublame/internal/platform/arch"
)

type arm64 struct{}

// Register numbers, in DWARF and in instructions alike.
const (
	x16 = 16
	x17 = 17
	x29 = 29
	x30 = 30
	sp  = 31
)

// Instructions.
const (
	sigreturn  = "\x68\x11\x80\xd2\x01\x00\x00\xd4" // mov x8, #139; svc #0
	movSPToX0  = "\xe0\x03\x00\x91"
	clearX30   = "\x1e\x00\x80\xd2"
	pushX16X30 = "\xf0\x7b\xbf\xa9"
)

func (arm64) base(register uint64) Base {
	switch register {
	case sp:
		return SP
	case x29:
		return FP
	default:
		return Unusable
	}
}

func (arm64) isPC(uint64) bool { return false }

func (arm64) isLinkRegister(register uint64) bool { return register == x30 }

// trampolineRule goes by the code. Kernels describe theirs not at all, or only as far
// as the frame record, which leaves the interrupted function out.
func (arm64) trampolineRule(t *Table, address uint64) (Rule, bool) {
	// The kernel's rt_sigframe has x0 to x30 here, and then sp and pc.
	const registers = 312
	// A handler returns to the first instruction, and so is looked up in the one before.
	next := (address + 1) &^ (arch.ARM64Size - 1)
	isAt := func(start uint64) bool { return string(t.file.Loaded(start).Peek(uint64(len(sigreturn)))) == sigreturn }
	return Rule{
		CFABase: SP, CFAOffset: registers + sp*wordSize, CFAIndirect: true,
		RABase: SP, RAOffset: registers + (sp+1)*wordSize,
		FPBase: SP, FPOffset: registers + x29*wordSize,
		Signal: true, Linked: true,
	}, isAt(next) || isAt(next-arch.ARM64Size)
}

// describedRule allows for glibc's trampoline for lazy binding. Older versions leave out of its frame
// the two words that the PLT has pushed, and so find the return address above the frame.
func (m arm64) describedRule(t *Table, function fde, address uint64) Rule {
	const pushed = 2 * wordSize
	isAbove := func(r Rule) bool { return r.RABase == CFA && r.RAOffset == wordSize }
	// Its first instruction is described as any function's is. Reading a description uses it up.
	nextIsAbove := func() bool {
		again, ok := t.function(address)
		return ok && isAbove(again.rule(m, address+arch.ARM64Size))
	}
	rule := function.rule(m, address)
	switch {
	case isAbove(rule) && rule.CFAOffset == -pushed:
		return onlyLinked // it has popped them
	case isAbove(rule), address == function.start && nextIsAbove():
		rule.CFAOffset, rule.RABase, rule.RAOffset = rule.CFAOffset+pushed, CFA, -wordSize
	}
	return rule
}

func (arm64) bareRule(t *Table, address uint64) Rule {
	if rule, ok := t.startup()[address]; ok {
		return rule
	}
	// Old C libraries describe neither a program's entry nor the loader's.
	const entrySize, opening = 256, 16
	if nearEntry(t, address, entrySize, opening, movSPToX0) || nearEntry(t, address, entrySize, opening, clearX30) {
		return Rule{CFABase: Outermost}
	}
	const longestStub, headerAfterPush = 6 * arch.ARM64Size, 4 * arch.ARM64Size
	if !isStub(t.file.Loaded(address).Peek(longestStub)) {
		return Rule{CFABase: Unusable}
	}
	// Only the PLT's header, which lazy binding goes through, pushes anything.
	before := t.file.Loaded(address - headerAfterPush).Peek(headerAfterPush)
	if bytes.Contains(before, []byte(pushX16X30)) {
		return Rule{CFABase: SP, CFAOffset: 2 * wordSize, RABase: CFA, RAOffset: -wordSize, FPBase: Same, Linked: true}
	}
	return onlyLinked
}

// isStub recognises the rest of an entry of the PLT, or of the veneer of a far call. Linkers
// describe neither. Both only put an address together in x16 and x17, and jump there.
func isStub(code []byte) bool {
	isScratch := func(register arch.ARM64) bool { return register&31 == x16 || register&31 == x17 }
	for _, i := range arch.ARM64Code(code, 0) {
		if i.JumpsToRegister() {
			return isScratch(i >> 5)
		}
		if !isHint(i) && (isBranch(i) || !isScratch(i)) && i != arch.ARM64(binary.LittleEndian.Uint32([]byte(pushX16X30))) {
			break
		}
	}
	return false
}

// isHint is true of nop, bti, and the signing and authenticating of return addresses.
func isHint(i arch.ARM64) bool { return i&0xfffff01f == 0xd503201f }

// isBranch is true of the whole group, which includes hints and system calls.
func isBranch(i arch.ARM64) bool { return i&0x1c000000 == 0x14000000 }

func (arm64) callBefore(code []byte, end uint64) (found call) {
	for address, i := range arch.ARM64Code(code[max(len(code)-arch.ARM64Size, 0):], end-arch.ARM64Size) {
		if target, ok := i.Call(address); ok {
			found = call{direct: true, target: target}
		}
		found.indirect = i.CallsRegister()
	}
	if end%arch.ARM64Size != 0 {
		return call{}
	}
	return found
}

// fixedFrame follows a prologue as far as its first branch, or a change of sp that it does not know.
func (arm64) fixedFrame(code []byte) uint64 {
	const addImmediate, subImmediate, pushPair = 0x91000000, 0xd1000000, 0xa9800000
	var size uint64
	framed := false
	for _, i := range arch.ARM64Code(code, 0) {
		to, from, immediate := i&31, i>>5&31, uint64(i>>10&0xfff)<<(12*(i>>22&1))
		var grown uint64
		switch {
		case i&0xff800000 == addImmediate && to == x29 && from == sp:
			size, framed = immediate, true
		case i&0xff800000 == subImmediate && to == sp && from == sp:
			grown = immediate
		case i&0xffc00000 == pushPair && from == sp && i.Signed(15, 7) < 0:
			grown = uint64(-i.Signed(15, 7)) * wordSize
		case isBranch(i) && !isHint(i), maySetSP(i):
			return size
		}
		if framed {
			size += grown
		}
	}
	return size
}

func maySetSP(i arch.ARM64) bool {
	if isLoadOrStore := i&0x0a000000 == 0x08000000; !isLoadOrStore {
		return i&31 == sp && !isHint(i)
	}
	pairWritesBack, singleWritesBack := i&0x3a800000 == 0x28800000, i&0x3b200400 == 0x38000400
	return i>>5&31 == sp && (pairWritesBack || singleWritesBack)
}

func (arm64) mayJumpAway(_ *Table, code []byte, start uint64) bool {
	for address, i := range arch.ARM64Code(code, start) {
		if target, jumps := i.Jump(address); i.JumpsToRegister() || jumps && target-start >= uint64(len(code)) {
			return true
		}
	}
	return false
}
