package debuginfo

import (
	"iter"
	"math"

	"gpublame/internal/symbols/elffile"
)

const noLimit = math.MaxUint64

// The DW_RLE kinds of entry in a range list.
const (
	rangeBaseIndex = iota + 1
	rangeIndexIndex
	rangeIndexLength
	rangeOffsetPair
	rangeBase
	rangeStartEnd
	rangeStartLength
)

func (l *layout) hasCode() bool { return l.has(highPC) || l.has(rangeList) }

func (u *unit) appendSpans(spans []elffile.Span[uint64], e *entry, value uint64) []elffile.Span[uint64] {
	for start, end := range u.code(e) {
		spans = append(spans, elffile.Span[uint64]{Start: start, End: end, Value: value})
	}
	return spans
}

func (u *unit) covers(e *entry, address uint64) bool {
	for start, end := range u.code(e) {
		if start <= address && address < end {
			return true
		}
	}
	return false
}

// code yields the start and end of each piece of an entry's code.
func (u *unit) code(e *entry) iter.Seq2[uint64, uint64] {
	return func(yield func(start, end uint64) bool) {
		visit := func(start, end uint64) bool {
			u.rangesLeft--
			return u.rangesLeft > 0 && (!u.isCode(start, end) || yield(start, end))
		}
		switch {
		case e.has(rangeList) && u.version >= 5:
			u.readRangeList(e.values[rangeList], visit)
		case e.has(rangeList):
			u.readOldRangeList(e.values[rangeList].number, visit)
		case e.has(highPC):
			start, _ := u.address(e.values[lowPC])
			end, isAddress := u.address(e.values[highPC])
			if !isAddress {
				end = start + e.values[highPC].number
			}
			visit(start, end)
		}
	}
}

func (u *unit) readOldRangeList(offset uint64, visit func(start, end uint64) bool) {
	base, _ := u.address(u.root.values[lowPC])
	c := u.ranges
	for c.Reset(offset, noLimit); ; {
		start, end := c.Uint(addressSize), c.Uint(addressSize)
		if start == 0 && end == 0 {
			return
		}
		if start == math.MaxUint64 {
			base, start = end, end
		}
		if !visit(base+start, base+end) {
			return
		}
	}
}

func (u *unit) readRangeList(list value, visit func(start, end uint64) bool) {
	c, offset := u.rangeLists, list.number
	if list.form == formRnglistx {
		table := u.root.values[rangeListsBase].number
		c.Reset(table+list.number*uint64(u.offsetSize), noLimit)
		offset = table + c.Uint(u.offsetSize)
	}
	base, _ := u.address(u.root.values[lowPC])
	dropped := false // the base is in code that the linker left out
	for c.Reset(offset, noLimit); ; {
		var start, end uint64
		switch c.Byte() {
		case rangeBaseIndex:
			base = u.indexedAddress(c.ULEB())
			dropped = !u.isCode(base, base+1)
		case rangeBase:
			base = c.Uint(addressSize)
			dropped = !u.isCode(base, base+1)
		case rangeOffsetPair:
			start, end = base+c.ULEB(), base+c.ULEB()
			if dropped {
				end = start
			}
		case rangeIndexIndex:
			start, end = u.indexedAddress(c.ULEB()), u.indexedAddress(c.ULEB())
		case rangeStartEnd:
			start, end = c.Uint(addressSize), c.Uint(addressSize)
		case rangeIndexLength:
			start = u.indexedAddress(c.ULEB())
			end = start + c.ULEB()
		case rangeStartLength:
			start = c.Uint(addressSize)
			end = start + c.ULEB()
		default:
			return
		}
		if !visit(start, end) {
			return
		}
	}
}
