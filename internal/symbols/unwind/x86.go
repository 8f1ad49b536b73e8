package unwind

import (
	"bytes"
	"encoding/binary"
)

type amd64 struct{}

// DWARF register numbers.
const (
	rbp = 6
	rsp = 7
	rip = 16
)

// Instructions, or the bytes that they start with.
const (
	endbr64     = "\xf3\x0f\x1e\xfa"
	movRSPToRBP = "\x48\x89\xe5"
	movRSPToRDI = "\x48\x89\xe7"
	subRSP8     = "\x48\x83\xec"
	subRSP32    = "\x48\x81\xec"
	addRSPM128  = "\x48\x83\xc4\x80"     // add $-128, which is shorter than sub $128
	probeStack  = "\x48\x83\x0c\x24\x00" // or $0, (%rsp)
	jumpViaGOT  = "\xff\x25"

	call32       = 0xe8
	jump32       = 0xe9
	jump8        = 0xeb
	indirect     = 0xff // the middle bits of the next byte choose between:
	indirectCall = 2
	indirectJump = 4
)

func (amd64) base(register uint64) Base {
	switch register {
	case rsp:
		return SP
	case rbp:
		return FP
	default:
		return Unusable
	}
}

func (amd64) isPC(register uint64) bool { return register == rip }

func (amd64) isLinkRegister(uint64) bool { return false }

func (amd64) trampolineRule(*Table, uint64) (Rule, bool) { return Rule{}, false }

func (m amd64) describedRule(_ *Table, function fde, address uint64) Rule {
	return function.rule(m, address)
}

func (amd64) bareRule(t *Table, address uint64) Rule {
	if inLoaderEntry(t, address) || inProgramEntry(t, address) {
		return Rule{CFABase: Outermost}
	}
	// glibc ends the description of clone just before its system call, since the
	// child comes back on another stack. A thread seen there is the parent.
	const syscall, afterSyscall = "\x0f\x05", 10
	for start := address; start+afterSyscall > address && start > 0; start-- {
		if code := t.file.Loaded(start).Peek(2); string(code) == syscall {
			if function, ok := t.function(start - 1); ok && !function.contains(start) {
				return function.rule(t.machine, start-1)
			}
		}
	}
	// lld describes no PLT. Where a stub jumps through the GOT, nothing has been
	// pushed, except in the header that lazy binding goes through.
	const headerSize = 16
	if plt := t.file.Section(".plt"); plt.Contains(address) && address-plt.Address >= headerSize && address%headerSize == 0 &&
		string(t.file.Loaded(address).Peek(2)) == jumpViaGOT {
		return justCalled
	}
	if rule, ok := t.startup()[address]; ok {
		return rule
	}
	return Rule{CFABase: Unusable}
}

// inProgramEntry recognises a _start that old C libraries left undescribed, by its
// clearing of the frame pointer.
func inProgramEntry(t *Table, address uint64) bool {
	const size, opening, clearRBP = 64, 8, "\x31\xed"
	return nearEntry(t, address, size, opening, clearRBP)
}

// inLoaderEntry recognises the few instructions from which the dynamic loader runs
// constructors. The entry point alone will not do, as old linkers give libraries
// one, so look for the initial stack being passed to a function.
func inLoaderEntry(t *Table, address uint64) bool {
	const size, opening = 128, 16
	return nearEntry(t, address, size, opening, movRSPToRDI)
}

func (amd64) callBefore(code []byte, end uint64) call {
	var found call
	if start := len(code) - 5; start >= 0 && code[start] == call32 {
		found.direct, found.target = true, end+displacement32(code[start+1:])
	}
	for start := range len(code) - 1 {
		operand := code[start+1:]
		if code[start] == indirect && operand[0]>>3&7 == indirectCall && operandSize(operand) == len(operand) {
			found.indirect = true
		}
	}
	return found
}

func displacement32(code []byte) uint64 { return uint64(int32(binary.LittleEndian.Uint32(code))) }

// operandSize returns the length of a ModRM byte with its SIB byte and displacement.
func operandSize(operand []byte) int {
	const hasSIB, noBase = 4, 5
	mode, base, size := operand[0]>>6, operand[0]&7, 1
	if mode != 3 && base == hasSIB {
		size++
		if len(operand) > 1 {
			base = operand[1] & 7
		}
	}
	switch {
	case mode == 1:
		return size + 1
	case mode == 2 || mode == 0 && base == noBase:
		return size + 4
	default:
		return size
	}
}

// fixedFrame follows a prologue for as long as it knows the instructions.
func (amd64) fixedFrame(code []byte) uint64 {
	var size uint64
	framed := false
	for len(code) > 0 {
		length, grown := prologueInstruction(code)
		if length == 0 || length > len(code) {
			break
		}
		if framed {
			size += grown
		}
		framed = framed || bytes.HasPrefix(code, []byte(movRSPToRBP))
		code = code[length:]
	}
	return size
}

// prologueInstruction returns the length of an instruction, and how far it lowers
// sp. The length is 0 for one that is not known, and so might branch or raise sp.
func prologueInstruction(code []byte) (length int, grown uint64) {
	var padded [16]byte
	copy(padded[:], code)
	code = padded[:]
	switch starts := func(prefix string) bool { return bytes.HasPrefix(code, []byte(prefix)) }; {
	case starts(endbr64):
		return len(endbr64), 0
	case starts(probeStack):
		return len(probeStack), 0
	case starts(addRSPM128):
		return len(addRSPM128), 128
	case starts(subRSP8) && code[3] < 0x80:
		return len(subRSP8) + 1, uint64(code[3])
	case starts(subRSP32) && code[6] < 0x80:
		return len(subRSP32) + 4, displacement32(code[3:])
	}
	const rex, push, movImmediate, xor, store, load, lea = 0x40, 0x50, 0xb8, 0x31, 0x89, 0x8b, 0x8d
	var prefix byte
	if code[0]&0xf0 == rex {
		prefix, code, length = code[0], code[1:], 1
	}
	const rexW, rexR, rexB, stackPointer = 8, 4, 1, 4
	namesSP := code[1]>>3&7 == stackPointer && prefix&rexR == 0
	switch op := code[0]; {
	case op&^7 == push:
		return length + 1, wordSize
	case op&^7 == movImmediate && prefix&rexW == 0:
		return length + 5, 0
	case (op == load || op == lea) && !namesSP,
		(op == store || op == xor) && (code[1]&0xc7 != 0xc0|stackPointer || prefix&rexB != 0):
		return length + 1 + operandSize(code[1:]), 0
	}
	return 0, 0
}

// mayJumpAway tries every offset rather than decode the function, so it may see a
// jump that is not there. That only lets a candidate through to the other checks.
func (amd64) mayJumpAway(t *Table, code []byte, start uint64) bool {
	// A direct jump counts if it goes to other described code: to its start, if a
	// short one, whose bytes turn up by chance far more often.
	leaves := func(offset uint64, short bool) bool {
		if offset < uint64(len(code)) {
			return false
		}
		target, ok := t.function(start + offset)
		return ok && (!short || target.start == start+offset)
	}
	for i := range len(code) - 1 {
		op, operand, after := code[i], code[i+1:], uint64(i+1)
		conditional32 := i > 0 && code[i-1] == 0x0f && op&0xf0 == 0x80
		switch {
		case op == indirect && operand[0]>>3&7 == indirectJump,
			op == jump8 && leaves(after+1+uint64(int8(operand[0])), true),
			(op == jump32 || conditional32) && len(operand) >= 4 && leaves(after+4+displacement32(operand), false):
			return true
		}
	}
	return false
}
