package python

// lineTable maps a code object's instructions to source lines.
type lineTable struct {
	minor     int32 // of the Python that wrote it
	firstLine int32
	data      []byte
}

// line returns the line of the instruction at a byte offset. One that has no
// line gets that of the instruction before it, and one outside the code, as in a
// frame that has not started, the first line.
func (t lineTable) line(offset int) int {
	switch {
	case offset < 0:
		return int(t.firstLine)
	case t.minor <= 9:
		return t.fromIncrements(offset)
	case t.minor == 10:
		return t.fromRanges(offset)
	}
	return t.fromLocations(offset)
}

// fromIncrements reads pairs of a step in bytes and the change of line there.
func (t lineTable) fromIncrements(offset int) int {
	line, start := int(t.firstLine), 0
	for pair := t.data; len(pair) >= 2; pair = pair[2:] {
		start += int(pair[0])
		if start > offset {
			break
		}
		line += int(int8(pair[1]))
	}
	return line
}

// fromRanges reads pairs of a length in bytes and the change of line before them.
func (t lineTable) fromRanges(offset int) int {
	const noLine = -128
	line, end := int(t.firstLine), 0
	for pair := t.data; len(pair) >= 2; pair = pair[2:] {
		if change := int8(pair[1]); change != noLine {
			line += int(change)
		}
		end += int(pair[0])
		if end > offset {
			return line
		}
	}
	return int(t.firstLine)
}

// fromLocations reads entries whose first byte, and no other, has its top bit
// set. That byte holds the entry's form and its length in 2-byte units, less 1.
func (t lineTable) fromLocations(offset int) int {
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
		end += 2 * (int(first&7) + 1)
		if end > offset {
			// The instruction that starts a module is on line 0.
			return max(line, 1)
		}
	}
	return int(t.firstLine)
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
