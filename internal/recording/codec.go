package recording

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// codec is the state of an encoder or a decoder. Both apply the limits through
// it, so whatever is written can be read. After an error, reads give zeros.
type codec struct {
	data        []byte // what has been encoded, or what is left to decode
	catalogSize uint64
	numbers     []uint64 // scratch space
	err         error
}

var errBadNumber = errors.New("a number is cut off or too large for its field")

func (c *codec) fail(err error) {
	if c.err == nil {
		c.err = err
	}
	c.data = nil
}

// admit reports whether n items, of the given size towards the catalog's
// limit, may follow.
func (c *codec) admit(what string, n, limit, size uint64) bool {
	if n > limit {
		c.fail(fmt.Errorf("%d %s, above the limit of %d", n, what, limit))
	} else if c.catalogSize += n * size; c.catalogSize > maxCatalogSize {
		c.fail(fmt.Errorf("the names and stacks are above the limit of %d MiB", maxCatalogSize>>20))
	}
	return c.err == nil
}

func (c *codec) put(n uint64) { c.data = binary.AppendUvarint(c.data, n) }

func (c *codec) get() uint64 {
	n, size := binary.Uvarint(c.data)
	if size <= 0 {
		c.fail(errBadNumber)
		return 0
	}
	c.data = c.data[size:]
	return n
}

// getMany reads n numbers, into a slice that lasts until the next call.
func (c *codec) getMany(n int) []uint64 {
	c.numbers = slices.Grow(c.numbers[:0], n)[:n]
	numbers, data, at := c.numbers, c.data, 0
	for i := 0; i < n; i++ {
		// Many columns hardly ever change.
		for i+8 < n && at+8 <= len(data) && binary.LittleEndian.Uint64(data[at:]) == 0 {
			*(*[8]uint64)(numbers[i:]), i, at = [8]uint64{}, i+8, at+8
		}
		// Nearly all other numbers take one byte or two.
		if at+1 < len(data) && data[at]&data[at+1] < 0x80 {
			first := uint64(data[at])
			isLong := first >> 7
			numbers[i], at = first&0x7f|uint64(data[at+1])<<7&-isLong, at+1+int(isLong)
			continue
		}
		number, size := binary.Uvarint(data[at:])
		if size <= 0 {
			c.fail(errBadNumber)
			clear(numbers[i:])
			return numbers
		}
		numbers[i], at = number, at+size
	}
	c.data = data[at:]
	return numbers
}

// zigzag maps differences near zero, of either sign, to small numbers.
func zigzag(difference uint64) uint64 { return difference<<1 ^ uint64(int64(difference)>>63) }

func unzigzag(n uint64) uint64 { return n>>1 ^ -(n & 1) }
