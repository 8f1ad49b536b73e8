package unwind

import "gpublame/internal/symbols/elffile"

// The DW_OP operations that the PLT, signal trampolines and realigned frames use.
const (
	opDeref      = 0x06
	opConst1u    = 0x08
	opAnd        = 0x1a
	opMinus      = 0x1c
	opPlus       = 0x22
	opPlusUconst = 0x23
	opShl        = 0x24
	opGe         = 0x2a
	opLit0       = 0x30
	opLit31      = 0x4f
	opBreg0      = 0x70
	opBreg31     = 0x8f
)

const (
	// constant is the base of a place that is a plain number.
	constant = Same + 1

	longestExpression = 256
)

// evaluate reduces an expression to a place, given what is on its stack at the
// start. The pc counts as a number: the PLT's expression looks only at its low
// bits, which the load bias leaves alone.
func (in *interpreter) evaluate(c *elffile.Cursor, stack ...place) place {
	size := c.ULEB()
	end := c.After(size)
	defer c.MoveTo(end)
	for size <= longestExpression && c.More() && c.Offset() < end {
		op, top := c.Byte(), len(stack)-1
		switch {
		case opLit0 <= op && op <= opLit31:
			stack = append(stack, place{base: constant, offset: int64(op - opLit0)})
		case op == opConst1u:
			stack = append(stack, place{base: constant, offset: int64(c.Byte())})
		case opBreg0 <= op && op <= opBreg31:
			stack = append(stack, in.register(uint64(op-opBreg0), c.SLEB()))
		case op == opDeref && top >= 0 && !stack[top].indirect:
			stack[top].indirect = true
		case op == opPlusUconst && top >= 0:
			stack[top] = combine(opPlus, stack[top], place{base: constant, offset: int64(c.ULEB())})
		case top >= 1 && (op == opPlus || op == opMinus || op == opAnd || op == opShl || op == opGe):
			stack = append(stack[:top-1], combine(op, stack[top-1], stack[top]))
		default:
			return place{base: Unusable}
		}
	}
	if c.Offset() != end || len(stack) == 0 || stack[len(stack)-1].base == constant {
		return place{base: Unusable}
	}
	return stack[len(stack)-1]
}

func (in *interpreter) register(number uint64, offset int64) place {
	if in.machine.isPC(number) {
		return place{base: constant, offset: int64(in.target) + offset}
	}
	return place{base: in.machine.base(number), offset: offset}
}

func combine(op byte, a, b place) place {
	switch {
	case a.indirect || b.indirect || b.base != constant:
		a.base = Unusable
	case op == opPlus:
		a.offset += b.offset
	case op == opMinus:
		a.offset -= b.offset
	case a.base != constant:
		a.base = Unusable
	case op == opAnd:
		a.offset &= b.offset
	case op == opShl:
		a.offset <<= uint64(b.offset)
	case op == opGe && a.offset >= b.offset:
		a.offset = 1
	default:
		a.offset = 0
	}
	return a
}
