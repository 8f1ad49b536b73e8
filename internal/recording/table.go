package recording

import (
	"fmt"
	"slices"
)

// table stores rows one field at a time, which puts like values side by side
// for the compressor.
type table[Row any] []column[Row]

// column stores one field of every row.
type column[Row any] struct {
	isSet  func(*Row) bool
	encode func(*codec, []Row)
	decode func(*codec, []Row) // into rows where the field is zero
}

// encode leaves out the columns that are zero throughout. A file from before a
// column existed is therefore like any other.
func (t table[Row]) encode(c *codec, rows []Row) {
	for i, column := range t {
		for j := range rows {
			if column.isSet(&rows[j]) {
				c.put(uint64(i + 1))
				column.encode(c, rows)
				break
			}
		}
	}
	c.put(0)
}

// decode fills rows, which must be zero.
func (t table[Row]) decode(c *codec, rows []Row) {
	for last := uint64(0); ; {
		n := c.get()
		if n == 0 {
			return
		}
		if n <= last || n > uint64(len(t)) {
			c.fail(fmt.Errorf("unexpected column %d in a table of %T", n, rows))
			return
		}
		t[n-1].decode(c, rows)
		last = n
	}
}

// list stores a field that is a slice: the length in each row, then the items
// of all rows as one table. What it decodes is the caller's to keep.
func list[Row, Item any](what string, limit, itemSize uint64, items table[Item], field func(*Row) *[]Item) column[Row] {
	return column[Row]{
		isSet: func(row *Row) bool { return len(*field(row)) > 0 },
		encode: func(c *codec, rows []Row) {
			parts := make([][]Item, len(rows))
			for i := range rows {
				parts[i] = *field(&rows[i])
				if !c.admit(what, uint64(len(parts[i])), limit, itemSize) {
					return
				}
				c.put(uint64(len(parts[i])))
			}
			items.encode(c, slices.Concat(parts...))
		},
		decode: func(c *codec, rows []Row) {
			lengths, total := make([]int32, len(rows)), 0
			for i := range rows {
				n := c.get()
				if !c.admit(what, n, limit, itemSize) {
					return
				}
				lengths[i], total = int32(n), total+int(n)
			}
			all := make([]Item, total)
			items.decode(c, all)
			for i, n := range lengths {
				if n > 0 {
					*field(&rows[i]), all = all[:n:n], all[n:]
				}
			}
		},
	}
}

// events is a list of a chunk that no one keeps: it neither counts towards the
// catalog's limit nor is copied, and each decode reuses the memory of the last.
func events[Event any](what string, items table[Event], field func(*chunkRow) *[]Event) column[chunkRow] {
	what += " in one chunk"
	var buffer []Event
	return column[chunkRow]{
		isSet: func(row *chunkRow) bool { return len(*field(row)) > 0 },
		encode: func(c *codec, rows []chunkRow) {
			if all := *field(&rows[0]); c.admit(what, uint64(len(all)), maxEvents, 0) {
				c.put(uint64(len(all)))
				items.encode(c, all)
			}
		},
		decode: func(c *codec, rows []chunkRow) {
			if n := c.get(); c.admit(what, n, maxEvents, 0) {
				buffer = slices.Grow(buffer[:0], int(n))[:n]
				clear(buffer)
				items.decode(c, buffer)
				*field(&rows[0]) = buffer
			}
		},
	}
}
