// Package spin recognises, in x86-64 machine code, a loop that only waits for memory to change.
package spin

import (
	"debug/elf"
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"gpublame/internal/symbols/elffile"
)

// Such a loop is no longer than this many bytes.
const longestLoop = 64

// At reports whether an instruction of a file is in such a loop.
func At(file *elffile.File, address uint64) bool {
	if file.Machine != elf.EM_X86_64 {
		return false
	}
	return isSpin(func(offset int) []byte { return file.Loaded(address + uint64(offset)).Peek(longestLoop) })
}

// isSpin reads the code at offsets from the instruction.
func isSpin(codeAt func(offset int) []byte) bool {
	_, start, closed := upToJumpBack(codeAt(0), 0)
	if !closed || start < -longestLoop {
		return false
	}
	loop, _, closed := upToJumpBack(codeAt(start), start)
	return closed && (slices.ContainsFunc(loop, func(i x86asm.Inst) bool { return i.Op == x86asm.PAUSE }) || onlyWatches(loop))
}

// upToJumpBack decodes the code at an offset, up to the first jump from offset 0 or
// later to offset 0 or earlier.
func upToJumpBack(code []byte, offset int) (passed []x86asm.Inst, target int, found bool) {
	for len(code) > 0 {
		next, err := x86asm.Decode(code, 64)
		if err != nil || next.Len == 0 || next.Op == x86asm.RET {
			break
		}
		passed, code, offset = append(passed, next), code[next.Len:], offset+next.Len
		distance, isRelative := next.Args[0].(x86asm.Rel)
		if target = offset + int(distance); isRelative && next.Op != x86asm.CALL && offset > 0 && target <= 0 {
			return passed, target, true
		}
		if next.Op == x86asm.JMP {
			break
		}
	}
	return nil, 0, false
}

// onlyWatches reports whether a loop reads memory, and each turn of it does the same:
// it stores nothing, and carries no register over to the next.
func onlyWatches(loop []x86asm.Inst) bool {
	var written, needed registers
	loads := false
	for _, instruction := range loop {
		readsFirst, writesFirst, known := effect(instruction)
		if !known {
			return false
		}
		var writes registers
		for i, argument := range instruction.Args {
			switch argument := argument.(type) {
			case x86asm.Mem:
				if i == 0 && writesFirst {
					return false
				}
				loads = loads || instruction.Op != x86asm.NOP && instruction.Op != x86asm.LEA
				needed |= (of(argument.Base) | of(argument.Index)) &^ written
			case x86asm.Reg:
				if i > 0 || readsFirst {
					needed |= of(argument) &^ written
				}
				if i == 0 && writesFirst {
					writes = of(argument)
				}
			}
		}
		written |= writes
	}
	return loads && written&needed == 0
}

// effect says what an instruction does with its first argument, if it can be part of a spin.
func effect(instruction x86asm.Inst) (reads, writes, known bool) {
	switch instruction.Op {
	case x86asm.CMP, x86asm.TEST, x86asm.BT, x86asm.NOP, x86asm.LFENCE, x86asm.MFENCE:
		return true, false, true
	case x86asm.MOV, x86asm.MOVZX, x86asm.MOVSX, x86asm.MOVSXD, x86asm.LEA,
		x86asm.SETE, x86asm.SETNE, x86asm.SETL, x86asm.SETLE, x86asm.SETG, x86asm.SETGE, x86asm.SETA, x86asm.SETAE, x86asm.SETB, x86asm.SETBE:
		return false, true, true
	case x86asm.AND, x86asm.OR, x86asm.XOR, x86asm.ADD, x86asm.SUB, x86asm.SHL, x86asm.SHR:
		return true, true, true
	}
	_, isRelative := instruction.Args[0].(x86asm.Rel)
	return false, false, isRelative && instruction.Op != x86asm.CALL && instruction.Op != x86asm.LOOP
}

// registers has a bit for each general register, whatever part of it is named.
type registers uint16

func of(register x86asm.Reg) registers {
	switch {
	case register >= x86asm.AX && register <= x86asm.R15:
		return 1 << ((register - x86asm.AX) % 16)
	case register >= x86asm.AH && register <= x86asm.R15B:
		return 1 << (register - x86asm.AH)
	case register >= x86asm.AL && register <= x86asm.BL:
		return 1 << (register - x86asm.AL)
	}
	return 0
}
