package arch

import (
	"encoding/binary"
	"iter"
)

// ARM64 is an instruction of that processor.
type ARM64 uint32

// ARM64Size is the bytes of every instruction.
const ARM64Size = 4

// ARM64Code gives the address and value of each whole instruction.
func ARM64Code(code []byte, start uint64) iter.Seq2[uint64, ARM64] {
	return func(yield func(uint64, ARM64) bool) {
		for at := 0; at+ARM64Size <= len(code); at += ARM64Size {
			if !yield(start+uint64(at), ARM64(binary.LittleEndian.Uint32(code[at:]))) {
				return
			}
		}
	}
}

// Call returns where a bl at an address leads.
func (i ARM64) Call(address uint64) (target uint64, ok bool) {
	return address + i.distance(0, 26), i&0xfc000000 == 0x94000000
}

// Jump returns where a direct jump leads, if it is taken.
func (i ARM64) Jump(address uint64) (target uint64, ok bool) {
	switch {
	case i&0xfc000000 == 0x14000000: // b
		return address + i.distance(0, 26), true
	case i&0xff000000 == 0x54000000, i&0x7e000000 == 0x34000000: // b.cond; cbz and cbnz
		return address + i.distance(5, 19), true
	case i&0x7e000000 == 0x36000000: // tbz and tbnz
		return address + i.distance(5, 14), true
	}
	return 0, false
}

// CallsRegister is true of blr, and of its forms that authenticate the address.
func (i ARM64) CallsRegister() bool { return i&0xfefff000 == 0xd63f0000 }

// JumpsToRegister is the same for br.
func (i ARM64) JumpsToRegister() bool { return i&0xfefff000 == 0xd61f0000 }

// Signed returns a field of bits as a signed number.
func (i ARM64) Signed(lowest, bits int) int64 {
	return int64(int32(i<<(32-lowest-bits)) >> (32 - bits))
}

func (i ARM64) distance(lowest, bits int) uint64 { return uint64(i.Signed(lowest, bits)) * ARM64Size }
