package debuginfo

import "gpublame/internal/symbols/elffile"

const addressSize = 8

// encoding is what the sizes of forms depend on.
type encoding struct{ version, offsetSize int }

// unit is a compilation unit.
type unit struct {
	*Info
	encoding
	offset, end uint64
	layouts     layoutTable
	root        entry
	charged     int // against the cache's budget

	functions *functionIndex // nil until needed
	table     *lineTable     // likewise
}

// readUnit returns nil for a unit that is corrupt, or holds only a type.
func (i *Info) readUnit(offset uint64) *unit {
	u := &unit{Info: i, offset: offset}
	c := i.entries.At(offset)
	u.end, u.offsetSize = c.Record()
	c.Limit(u.end)
	u.version = int(c.Uint(2))

	const compileUnit, partialUnit, skeletonUnit = 1, 3, 4
	kind, size, abbreviations := byte(compileUnit), byte(0), uint64(0)
	switch u.version {
	case 2, 3, 4:
		abbreviations, size = c.Uint(u.offsetSize), c.Byte()
	case 5:
		kind, size, abbreviations = c.Byte(), c.Byte(), c.Uint(u.offsetSize)
	}
	if size != addressSize || kind != compileUnit && kind != partialUnit && kind != skeletonUnit {
		return nil
	}
	if kind == skeletonUnit {
		c.Skip(8) // the id of the split unit
	}
	u.layouts.unread = i.abbreviations.At(abbreviations)
	if u.root = u.readEntry(c); c.Failed() || u.root.layout == nil {
		return nil
	}
	return u
}

func (u *unit) cursor(offset uint64) *elffile.Cursor {
	c := u.entries.At(offset)
	c.Limit(u.end)
	return c
}

// text returns the string that v stands for. It was read from home.
func (u *unit) text(v value, home elffile.Section) string {
	switch v.form {
	case formString:
		return home.At(v.number).CString()
	case formStrp:
		return u.strings.At(v.number).CString()
	case formLineStrp:
		return u.lineStrings.At(v.number).CString()
	case formStrx, formStrx1, formStrx2, formStrx3, formStrx4:
		c := u.stringOffsets.At(u.root.values[stringOffsetsBase].number + v.number*uint64(u.offsetSize))
		if offset := c.Uint(u.offsetSize); !c.Failed() {
			return u.strings.At(offset).CString()
		}
	case formStrpSup, formGNUStrpAlt:
		if u.supplement != nil {
			return u.supplement.strings.At(v.number).CString()
		}
	}
	return ""
}

// address returns the address that v stands for, if it is of that class.
func (u *unit) address(v value) (uint64, bool) {
	switch v.form {
	case formAddr:
		return v.number, true
	case formAddrx, formAddrx1, formAddrx2, formAddrx3, formAddrx4:
		return u.indexedAddress(v.number), true
	}
	return 0, false
}

func (u *unit) indexedAddress(index uint64) uint64 {
	u.addresses.Reset(u.root.values[addressBase].number+index*addressSize, noLimit)
	return u.addresses.Uint(addressSize)
}

// follow returns the entry that v refers to, and its unit, which is nil if there is none.
func (u *unit) follow(v value) (*unit, entry) {
	var holder *unit
	offset := v.number
	switch v.form {
	case formRef1, formRef2, formRef4, formRef8, formRefUdata:
		holder, offset = u, u.offset+offset
	case formRefAddr:
		holder = u.unitHolding(offset)
	case formRefSup4, formRefSup8, formGNURefAlt:
		if u.supplement != nil {
			holder = u.supplement.unitHolding(offset)
		}
	}
	if holder != nil {
		if e := holder.readEntry(holder.cursor(offset)); e.layout != nil {
			return holder, e
		}
	}
	return nil, entry{}
}
