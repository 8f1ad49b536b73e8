package debuginfo

import (
	"slices"

	"gpublame/internal/symbols/elffile"
)

// The DW_LNS opcodes that move the address, the file or the line, and the DW_LNE ones.
const (
	lineExtended       = 0
	lineCopy           = 1
	lineAdvancePC      = 2
	lineAdvanceLine    = 3
	lineSetFile        = 4
	lineConstAddPC     = 8
	lineFixedAdvancePC = 9

	lineEndSequence = 1
	lineSetAddress  = 2
)

// rowsPerMark trades the memory of a line table against the rows decoded for a lookup.
const rowsPerMark = 256

// lineTable is a line program, with marks from which it can be resumed.
type lineTable struct {
	section elffile.Section
	end     uint64
	marks   elffile.Spans[mark] // each starts at the address of its row
	fileTable

	instructionSize       uint64
	lineBase              int8
	lineRange, opcodeBase uint8
	operandCounts         []byte // of the standard opcodes, from 1
}

type mark struct {
	next       uint64 // the offset of the opcode after the row
	file, line uint32
}

type lineRow struct {
	address      uint64
	file, line   uint32
	endsSequence bool
}

func (u *unit) lineTable() *lineTable {
	if u.table != nil {
		return u.table
	}
	t := &lineTable{section: u.lines}
	u.table = t
	if u.root.has(lineProgram) {
		c := u.lines.At(u.root.values[lineProgram].number)
		t.readHeader(c)
		t.placeMarks(c, u.Info)
		u.cache.charge(u, t.marks.Bytes()+t.sourceBytes())
	}
	return t
}

func (t *lineTable) readHeader(c *elffile.Cursor) {
	var e encoding
	t.end, e.offsetSize = c.Record()
	c.Limit(t.end)
	if e.version = int(c.Uint(2)); e.version >= 5 {
		c.Skip(2) // the sizes of addresses and segments
	}
	program := c.After(c.Uint(e.offsetSize))
	t.instructionSize = uint64(c.Byte())
	if e.version >= 4 {
		c.Skip(1) // operations per instruction
	}
	c.Skip(1) // whether rows are statements
	t.lineBase, t.lineRange, t.opcodeBase = int8(c.Byte()), c.Byte(), c.Byte()
	if e.version < 2 || e.version > 5 || t.lineRange == 0 || t.opcodeBase == 0 {
		c.Fail()
		return
	}
	t.operandCounts = slices.Clone(c.Bytes(int(t.opcodeBase) - 1))
	t.fileTable = readFileTable(c, e)
	c.MoveTo(program)
}

func (t *lineTable) placeMarks(c *elffile.Cursor, info *Info) {
	var marks []elffile.Span[mark]
	for c.More() && len(marks) < mostRanges {
		row := lineRow{file: 1, line: 1}
		t.nextRow(c, &row)
		live := info.isCode(row.address, row.address+1)
		for !row.endsSequence && len(marks) < mostRanges {
			span := elffile.Span[mark]{Start: row.address, Value: mark{c.Offset(), row.file, row.line}}
			for rows := 0; !row.endsSequence && (rows < rowsPerMark || row.address == span.Start); rows++ {
				t.nextRow(c, &row)
			}
			if span.End = row.address; live && span.Start < span.End {
				marks = append(marks, span)
			}
		}
	}
	t.marks = elffile.NewSpans(slices.Clone(marks))
}

// find returns the last row at or before address.
func (t *lineTable) find(address uint64) (file uint64, line uint32, ok bool) {
	for span := range t.marks.Covering(address) {
		c := t.section.At(span.Value.next)
		c.Limit(t.end)
		row := lineRow{address: span.Start, file: span.Value.file, line: span.Value.line}
		for ; !row.endsSequence && row.address <= address; t.nextRow(c, &row) {
			file, line = uint64(row.file), row.line
		}
		return file, line, !c.Failed()
	}
	return 0, 0, false
}

// nextRow runs the program up to its next row. A failure ends the sequence.
func (t *lineTable) nextRow(c *elffile.Cursor, row *lineRow) {
	for !c.Failed() {
		switch op := c.Byte(); {
		case op >= t.opcodeBase:
			row.address += t.specialAdvance(op)
			row.line += uint32(t.lineBase) + uint32((op-t.opcodeBase)%t.lineRange)
			return
		case op == lineCopy:
			return
		case op == lineAdvancePC:
			row.address += c.ULEB() * t.instructionSize
		case op == lineConstAddPC:
			row.address += t.specialAdvance(0xff)
		case op == lineFixedAdvancePC:
			row.address += c.Uint(2)
		case op == lineAdvanceLine:
			row.line += uint32(c.SLEB())
		case op == lineSetFile:
			row.file = uint32(c.ULEB())
		case op == lineExtended:
			end := c.After(c.ULEB())
			extended := c.Byte()
			if extended == lineSetAddress {
				row.address = c.Uint(addressSize)
			}
			c.MoveTo(end)
			if extended == lineEndSequence {
				row.endsSequence = true
				return
			}
		default:
			for range t.operandCounts[op-1] {
				c.ULEB()
			}
		}
	}
	row.endsSequence = true
}

func (t *lineTable) specialAdvance(op byte) uint64 {
	return uint64((op-t.opcodeBase)/t.lineRange) * t.instructionSize
}
