package debuginfo

import (
	"debug/dwarf"

	"gpublame/internal/symbols/elffile"
)

// slot names one of the attributes that are kept.
type slot uint8

const (
	unwanted slot = iota
	plainName
	linkageName
	origin // an entry that this one completes, or is an instance of
	declaration
	sibling
	lowPC
	highPC
	rangeList
	callFile
	callLine
	lineProgram
	compileFolder
	stringOffsetsBase
	addressBase
	rangeListsBase
	slotCount
)

func slotFor(attribute dwarf.Attr) slot {
	const mipsLinkageName = 0x2007 // before DWARF 4
	switch attribute {
	case dwarf.AttrName:
		return plainName
	case dwarf.AttrLinkageName, mipsLinkageName:
		return linkageName
	case dwarf.AttrAbstractOrigin, dwarf.AttrSpecification:
		return origin
	case dwarf.AttrDeclaration:
		return declaration
	case dwarf.AttrSibling:
		return sibling
	case dwarf.AttrLowpc:
		return lowPC
	case dwarf.AttrHighpc:
		return highPC
	case dwarf.AttrRanges:
		return rangeList
	case dwarf.AttrCallFile:
		return callFile
	case dwarf.AttrCallLine:
		return callLine
	case dwarf.AttrStmtList:
		return lineProgram
	case dwarf.AttrCompDir:
		return compileFolder
	case dwarf.AttrStrOffsetsBase:
		return stringOffsetsBase
	case dwarf.AttrAddrBase:
		return addressBase
	case dwarf.AttrRnglistsBase:
		return rangeListsBase
	}
	return unwanted
}

// entry is a debugging information entry. The one that ends a list of children has no layout.
type entry struct {
	*layout
	offset uint64
	values [slotCount]value
}

// readEntry leaves c at the entry's first child, if it has any.
func (u *unit) readEntry(c *elffile.Cursor) entry {
	e := entry{offset: c.Offset()}
	if e.layout = u.readLayout(c); e.layout != nil {
		u.readValues(c, &e)
	}
	return e
}

func (u *unit) readValues(c *elffile.Cursor, e *entry) {
	for _, field := range e.fields {
		if field.form == formImplicitConst {
			e.values[field.slot] = value{field.form, uint64(field.constant)}
		} else {
			e.values[field.slot] = u.read(c, field.form)
		}
	}
}

func (u *unit) skipValues(c *elffile.Cursor, l *layout) {
	if l.size != variableSize {
		c.Skip(uint64(l.size))
		return
	}
	pending := uint64(0)
	for _, field := range l.fields {
		if field.size != variableSize {
			pending += uint64(field.size)
			continue
		}
		c.Skip(pending)
		u.read(c, field.form)
		pending = 0
	}
	c.Skip(pending)
}
