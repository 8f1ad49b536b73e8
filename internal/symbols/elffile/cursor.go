package elffile

import (
	"bytes"
	"encoding/binary"
	"slices"
)

const (
	// A cursor's reads start small, for single lookups, and double during a scan.
	firstRead   = 512
	largestRead = 64 << 10

	longestString = 64 << 10
)

// Cursor decodes a section in order, through a small buffer. A read that fails,
// or passes the limit, gives zero and stops the cursor until Reset. So a caller
// can decode a whole record, and ask Failed once.
type Cursor struct {
	section Section
	buffer  []byte // the section's bytes from base on
	base    uint64
	next    int // index in buffer
	stop    int // index in buffer of the limit, or its length
	limit   uint64
	failed  bool
}

// At returns a cursor that reads from offset to the section's end.
func (s Section) At(offset uint64) *Cursor {
	c := &Cursor{section: s}
	c.Reset(offset, s.Size)
	return c
}

// Reset forgets any failure, and makes the cursor read from offset up to limit.
func (c *Cursor) Reset(offset, limit uint64) {
	c.failed, c.limit = false, min(limit, c.section.Size)
	c.MoveTo(offset)
}

// Limit makes the cursor stop at an offset, if that is before its present limit.
func (c *Cursor) Limit(limit uint64) {
	c.limit = min(c.limit, limit)
	c.MoveTo(c.Offset())
}

// MoveTo goes to an offset in the section.
func (c *Cursor) MoveTo(offset uint64) {
	if c.failed || offset > c.limit {
		c.Fail()
		return
	}
	if offset < c.base || offset-c.base > uint64(len(c.buffer)) {
		c.base, c.buffer = offset, c.buffer[:0]
	}
	c.next = int(offset - c.base)
	c.stop = int(min(uint64(len(c.buffer)), c.limit-c.base))
}

// Skip passes over count bytes.
func (c *Cursor) Skip(count uint64) {
	if count <= uint64(c.stop-c.next) {
		c.next += int(count)
		return
	}
	c.MoveTo(c.After(count))
}

// Align goes on to the next offset that is a multiple of a power of two.
func (c *Cursor) Align(multiple uint64) { c.Skip(-c.Offset() & (multiple - 1)) }

// After returns the offset count bytes ahead, and fails if that is past the limit.
func (c *Cursor) After(count uint64) uint64 {
	if c.failed || count > c.limit-c.Offset() {
		c.Fail()
		return c.Offset()
	}
	return c.Offset() + count
}

// Offset returns the position in the section.
func (c *Cursor) Offset() uint64 { return c.base + uint64(c.next) }

// Address returns the position as an address.
func (c *Cursor) Address() uint64 { return c.section.Address + c.Offset() }

// More reports whether there is anything left to read.
func (c *Cursor) More() bool { return !c.failed && c.Offset() < c.limit }

// Failed reports whether the cursor has been stopped.
func (c *Cursor) Failed() bool { return c.failed }

// Fail stops the cursor, as a failed read does.
func (c *Cursor) Fail() { c.failed, c.stop = true, c.next }

// fill buffers at least the next count bytes.
func (c *Cursor) fill(count int) bool {
	c.After(uint64(count))
	if c.failed {
		return false
	}
	offset := c.Offset()
	size := max(count, min(max(2*len(c.buffer), firstRead), largestRead))
	size = int(min(uint64(size), c.section.Size-offset))
	buffer := slices.Grow(c.buffer[:0], size)[:size]
	read, _ := c.section.source.ReadAt(buffer, int64(c.section.start+offset))
	c.base, c.buffer = offset, buffer[:read]
	c.MoveTo(offset)
	if read < count {
		c.Fail()
	}
	return !c.failed
}

// Bytes returns the next count bytes, or nil. They are valid until the next read.
func (c *Cursor) Bytes(count int) []byte {
	if count > c.stop-c.next && !c.fill(count) {
		return nil
	}
	c.next += count
	return c.buffer[c.next-count : c.next]
}

// Peek returns up to count bytes without moving. They are valid until the next read.
func (c *Cursor) Peek(count uint64) []byte {
	if c.failed {
		return nil
	}
	data := c.Bytes(int(min(count, c.limit-c.Offset())))
	c.next -= len(data)
	return data
}

// Byte reads one byte.
func (c *Cursor) Byte() byte {
	if c.next == c.stop && !c.fill(1) {
		return 0
	}
	c.next++
	return c.buffer[c.next-1]
}

// Uint reads an unsigned number of up to 8 bytes.
func (c *Cursor) Uint(size int) uint64 {
	if c.stop-c.next >= 8 {
		word := binary.LittleEndian.Uint64(c.buffer[c.next:])
		c.next += size
		return word & (1<<(8*uint(size)) - 1)
	}
	var word [8]byte
	copy(word[:], c.Bytes(size))
	return binary.LittleEndian.Uint64(word[:])
}

// Int reads a signed number of up to 8 bytes.
func (c *Cursor) Int(size int) int64 {
	unused := 64 - 8*uint(size)
	return int64(c.Uint(size)<<unused) >> unused
}

// ULEB reads an unsigned LEB128 number.
func (c *Cursor) ULEB() uint64 {
	// Nearly all have one byte or two, and which is too random to branch on.
	if c.next+1 < c.stop {
		if low, high := uint64(c.buffer[c.next]), uint64(c.buffer[c.next+1]); low&high < 0x80 {
			more := low >> 7
			c.next += 1 + int(more)
			return low&0x7f | high<<7&-more
		}
	}
	value, _ := c.leb()
	return value
}

// SLEB reads a signed LEB128 number.
func (c *Cursor) SLEB() int64 {
	value, bits := c.leb()
	unused := 64 - min(bits, 64)
	return int64(value<<unused) >> unused
}

func (c *Cursor) leb() (value uint64, bits uint) {
	for {
		group := c.Byte()
		value |= uint64(group&0x7f) << bits
		bits += 7
		if group < 0x80 {
			return value, bits
		}
	}
}

// CString reads a string that ends in NUL. One of over 64 KiB is a failure.
func (c *Cursor) CString() string { return string(c.cString()) }

// SkipCString passes over what CString would read.
func (c *Cursor) SkipCString() { c.cString() }

func (c *Cursor) cString() []byte {
	for {
		buffered := c.buffer[c.next:c.stop]
		if length := bytes.IndexByte(buffered, 0); length >= 0 {
			c.next += length + 1
			return buffered[:length]
		}
		if len(buffered) >= longestString || !c.fill(len(buffered)+1) {
			c.Fail()
			return nil
		}
	}
}

// Record reads the length that starts a DWARF unit or a call frame entry. It
// returns where the record ends, and the size of the offsets in it: 4 or 8.
func (c *Cursor) Record() (end uint64, offsetSize int) {
	length := c.Uint(4)
	if length == 0xffffffff {
		return c.After(c.Uint(8)), 8
	}
	return c.After(length), 4
}
