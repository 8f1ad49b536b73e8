package python

import (
	"iter"
	"math"
)

// lineTable maps a code object's instructions to source lines.
type lineTable struct {
	minor     int32 // of the Python that wrote it
	firstLine int32
	data      []byte
}

// line returns the line of the instruction at a byte offset. One that has no
// line gets that of the instruction before it, and one outside the code, as in a
// frame that has not started, the first line. Visit is as in Frame.
func (t lineTable) line(offset int) (line, visit int) {
	if offset < 0 {
		return int(t.firstLine), 0
	}
	visits, latest := map[int]int{}, 0
	for end, line := range t.ranges() {
		if line != latest {
			visits[line], latest = visits[line]+1, line
		}
		if end > offset {
			return line, max(visits[line]-1, 0)
		}
	}
	return int(t.firstLine), 0
}

// ranges gives the end of each range of instructions, and its line.
func (t lineTable) ranges() iter.Seq2[int, int] {
	switch {
	case t.minor <= 9:
		return t.fromIncrements
	case t.minor == 10:
		return t.fromRanges
	}
	return t.fromLocations
}

// fromIncrements reads pairs of a step in bytes and the change of line there.
func (t lineTable) fromIncrements(yield func(end, line int) bool) {
	line, start := int(t.firstLine), 0
	for pair := t.data; len(pair) >= 2; pair = pair[2:] {
		if start += int(pair[0]); pair[0] > 0 && !yield(start, line) {
			return
		}
		line += int(int8(pair[1]))
	}
	yield(math.MaxInt, line)
}

// fromRanges reads pairs of a length in bytes and the change of line before them.
func (t lineTable) fromRanges(yield func(end, line int) bool) {
	const noLine = -128
	line, end := int(t.firstLine), 0
	for pair := t.data; len(pair) >= 2; pair = pair[2:] {
		if change := int8(pair[1]); change != noLine {
			line += int(change)
		}
		if end += int(pair[0]); pair[0] > 0 && !yield(end, line) {
			return
		}
	}
}

// fromLocations reads entries whose first byte, and no other, has its top bit
// set. That byte holds the entry's form and its length in 2-byte units, less 1.
func (t lineTable) fromLocations(yield func(end, line int) bool) {
	const sameLine, twoLinesOn, noColumns, long = 10, 12, 13, 14
	line, end := int(t.firstLine), 0
	for i, first := range t.data {
		if first&0x80 == 0 {
			continue
		}
		switch form := int(first >> 3 & 0xf); {
		case form == noColumns || form == long:
			line += signedVarint(t.data[i+1:])
		case form >= sameLine && form <= twoLinesOn:
			line += form - sameLine
		}
		// The instruction that starts a module is on line 0.
		if end += 2 * (int(first&7) + 1); !yield(end, max(line, 1)) {
			return
		}
	}
}

// signedVarint reads six bits a byte, lowest first. The lowest bit is the sign.
func signedVarint(data []byte) int {
	const more, longest = 0x40, 6
	value := 0
	for i, next := range data[:min(len(data), longest)] {
		value |= int(next&(more-1)) << (6 * i)
		if next&more == 0 {
			break
		}
	}
	if value&1 != 0 {
		return -(value >> 1)
	}
	return value >> 1
}
