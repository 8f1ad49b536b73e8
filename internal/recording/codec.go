package recording

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// codec is the state of an encoder or a decoder. Both apply the limits through
// it, so whatever is written can be read. After an error, reads give zeros.
type codec struct {
	data        []byte // what has been encoded, or what is left to decode
	catalogSize uint64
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

// zigzag maps differences near zero, of either sign, to small numbers.
func zigzag(difference uint64) uint64 { return difference<<1 ^ uint64(int64(difference)>>63) }

func unzigzag(n uint64) uint64 { return n>>1 ^ -(n & 1) }
