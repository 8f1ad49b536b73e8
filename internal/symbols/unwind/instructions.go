package unwind

import "gpublame/internal/symbols/elffile"

// The DW_CFA instructions. The first three hold an operand in their low six bits.
const (
	cfaAdvanceLoc = 0x40
	cfaOffset     = 0x80
	cfaRestore    = 0xc0

	cfaNop              = 0x00
	cfaSetLoc           = 0x01
	cfaAdvanceLoc1      = 0x02
	cfaAdvanceLoc2      = 0x03
	cfaAdvanceLoc4      = 0x04
	cfaOffsetExtended   = 0x05
	cfaRestoreExtended  = 0x06
	cfaUndefined        = 0x07
	cfaSameValue        = 0x08
	cfaRegister         = 0x09
	cfaRememberState    = 0x0a
	cfaRestoreState     = 0x0b
	cfaDefCFA           = 0x0c
	cfaDefCFARegister   = 0x0d
	cfaDefCFAOffset     = 0x0e
	cfaDefCFAExpression = 0x0f
	cfaExpression       = 0x10
	cfaOffsetExtendedSF = 0x11
	cfaDefCFASF         = 0x12
	cfaDefCFAOffsetSF   = 0x13
	cfaValOffset        = 0x14
	cfaValOffsetSF      = 0x15
	cfaValExpression    = 0x16
	cfaNegateRAStatePC  = 0x2c
	cfaNegateRAState    = 0x2d
	cfaGNUArgsSize      = 0x2e
)

const deepestRemembered = 64

// place is a register plus an offset, or what is stored there.
type place struct {
	base     Base
	offset   int64
	indirect bool
}

func (p place) fits() bool { return p.base != Unusable && p.offset == int64(int32(p.offset)) }

// row is the part of the call frame table that a Rule needs. For a saved
// register, the base Outermost means undefined.
type row struct{ cfa, ra, fp place }

type interpreter struct {
	fde
	machine          machine
	location, target uint64
	row, initial     row
	remembered       []row
}

func (f fde) rule(m machine, address uint64) Rule {
	found, ok := f.row(m, address)
	if !ok {
		return Rule{CFABase: Unusable}
	}
	return found.rule(f.signal, m.isLinkRegister(f.returnRegister))
}

func (f fde) row(m machine, address uint64) (row, bool) {
	in := interpreter{fde: f, machine: m, location: f.start, target: address}
	in.row = row{cfa: place{base: Unusable}, ra: place{base: Unusable}, fp: place{base: Same}}
	if m.isLinkRegister(f.returnRegister) {
		in.row.ra.base = Same
	}
	in.initial = in.row
	ok := in.run(f.cie.instructions)
	in.initial = in.row
	ok = ok && in.run(f.instructions)
	return in.row, ok
}

func (r row) rule(signal, linked bool) Rule {
	if r.ra.base == Outermost {
		return Rule{CFABase: Outermost}
	}
	// At the end of a function that realigns the stack, gcc still says that fp is
	// saved where fp points, though it has been popped.
	if r.fp.base == Outermost || r.fp.base == FP && r.cfa.base == SP {
		r.fp = place{base: Same}
	}
	if !r.cfa.fits() || !r.ra.fits() || !r.fp.fits() || r.ra.base == Same && !linked || r.ra.indirect || r.fp.indirect {
		return Rule{CFABase: Unusable}
	}
	return Rule{
		CFABase: r.cfa.base, CFAOffset: int32(r.cfa.offset), CFAIndirect: r.cfa.indirect,
		RABase: r.ra.base, RAOffset: int32(r.ra.offset),
		FPBase: r.fp.base, FPOffset: int32(r.fp.offset),
		Signal: signal, Linked: linked,
	}
}

// run applies instructions until the row is the target's.
func (in *interpreter) run(c *elffile.Cursor) bool {
	for c.More() && in.location <= in.target {
		op := c.Byte()
		switch operand := uint64(op & 0x3f); op &^ 0x3f {
		case cfaAdvanceLoc:
			in.location += operand * in.codeFactor
		case cfaOffset:
			in.saveAt(operand, int64(c.ULEB()))
		case cfaRestore:
			in.restore(operand)
		default:
			in.apply(op, c)
		}
	}
	return !c.Failed()
}

func (in *interpreter) apply(op byte, c *elffile.Cursor) {
	switch op {
	case cfaNop:
	case cfaNegateRAState, cfaNegateRAStatePC:
		if !in.machine.isLinkRegister(in.returnRegister) {
			c.Fail()
		}
	case cfaGNUArgsSize:
		c.ULEB()
	case cfaSetLoc:
		in.location = readPointer(c, in.pointerEncoding)
	case cfaAdvanceLoc1, cfaAdvanceLoc2, cfaAdvanceLoc4:
		in.location += c.Uint(1<<(op-cfaAdvanceLoc1)) * in.codeFactor

	case cfaDefCFA:
		in.row.cfa = place{base: in.machine.base(c.ULEB()), offset: int64(c.ULEB())}
	case cfaDefCFASF:
		in.row.cfa = place{base: in.machine.base(c.ULEB()), offset: c.SLEB() * in.dataFactor}
	case cfaDefCFARegister:
		in.row.cfa = place{base: in.machine.base(c.ULEB()), offset: in.row.cfa.offset}
	case cfaDefCFAOffset:
		in.row.cfa.offset = int64(c.ULEB())
	case cfaDefCFAOffsetSF:
		in.row.cfa.offset = c.SLEB() * in.dataFactor
	case cfaDefCFAExpression:
		in.row.cfa = in.evaluate(c)

	case cfaOffsetExtended:
		in.saveAt(c.ULEB(), int64(c.ULEB()))
	case cfaOffsetExtendedSF:
		in.saveAt(c.ULEB(), c.SLEB())
	case cfaExpression:
		in.set(c.ULEB(), in.evaluate(c, place{base: CFA}))
	case cfaRestoreExtended:
		in.restore(c.ULEB())
	case cfaUndefined:
		in.set(c.ULEB(), place{base: Outermost})
	case cfaSameValue:
		in.set(c.ULEB(), place{base: Same})
	case cfaRegister, cfaValOffset, cfaValOffsetSF:
		in.set(c.ULEB(), place{base: Unusable})
		c.ULEB()
	case cfaValExpression:
		in.set(c.ULEB(), place{base: Unusable})
		c.Skip(c.ULEB())

	case cfaRememberState:
		if in.remembered = append(in.remembered, in.row); len(in.remembered) > deepestRemembered {
			c.Fail()
		}
	case cfaRestoreState:
		last := len(in.remembered) - 1
		if last < 0 {
			c.Fail()
			return
		}
		in.row, in.remembered = in.remembered[last], in.remembered[:last]
	default:
		c.Fail()
	}
}

func (in *interpreter) saveAt(register uint64, factored int64) {
	in.set(register, place{base: CFA, offset: factored * in.dataFactor})
}

func (in *interpreter) set(register uint64, p place) { in.copy(register, row{ra: p, fp: p}) }

func (in *interpreter) restore(register uint64) { in.copy(register, in.initial) }

func (in *interpreter) copy(register uint64, from row) {
	if register == in.returnRegister {
		in.row.ra = from.ra
	} else if in.machine.base(register) == FP {
		in.row.fp = from.fp
	}
}
