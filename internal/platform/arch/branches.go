package arch

import (
	"debug/elf"
	"encoding/binary"
)

// Branches returns where the direct jumps and calls in some code lead. It does not decode
// x86-64, so there it leaves short jumps out, and adds some addresses that mean nothing.
func Branches(machine elf.Machine, code []byte, start uint64) (jumps, calls []uint64) {
	if machine == elf.EM_X86_64 {
		return x86Branches(code, start)
	}
	if machine != elf.EM_AARCH64 {
		return nil, nil
	}
	for address, instruction := range ARM64Code(code, start) {
		if target, ok := instruction.Call(address); ok {
			calls = append(calls, target)
		} else if target, ok := instruction.Jump(address); ok {
			jumps = append(jumps, target)
		}
	}
	return jumps, calls
}

func x86Branches(code []byte, start uint64) (jumps, calls []uint64) {
	const call, jump, escape, conditional = 0xe8, 0xe9, 0x0f, 0x80
	for i := 1; i+5 <= len(code); i++ {
		target := start + uint64(i+5) + uint64(int32(binary.LittleEndian.Uint32(code[i+1:])))
		if code[i] == call {
			calls = append(calls, target)
		} else if code[i] == jump || code[i-1] == escape && code[i]&0xf0 == conditional {
			jumps = append(jumps, target)
		}
	}
	return jumps, calls
}
