package recording

import (
	"errors"
	"slices"
)

// The numbers of so many rows are read at once.
const rowsInBatch = 512

type integer interface {
	~uint8 | ~uint16 | ~uint32 | ~uint64 | ~int64
}

// number stores each value as its difference from the one before.
func number[Row any, N integer](field func(*Row) *N) column[Row] {
	return column[Row]{
		isSet: func(row *Row) bool { return *field(row) != 0 },
		encode: func(c *codec, rows []Row) {
			var last uint64
			for i := range rows {
				value := uint64(*field(&rows[i]))
				c.put(zigzag(value - last))
				last = value
			}
		},
		decode: func(c *codec, rows []Row) { decodeNumbers(c, rows, field) },
	}
}

// decodeNumbers and decodeIntervals are apart since nothing is inlined into a closure of a generic function.
func decodeNumbers[Row any, N integer](c *codec, rows []Row, field func(*Row) *N) {
	var value uint64
	for batch := range slices.Chunk(rows, rowsInBatch) {
		for i, difference := range c.getMany(len(batch)) {
			if value += unzigzag(difference); uint64(N(value)) != value {
				c.fail(errBadNumber)
				return
			}
			*field(&batch[i]) = N(value)
		}
	}
}

func decodeIntervals[Row any](c *codec, rows []Row, fields func(*Row) (start, end *int64)) {
	var last int64
	for batch := range slices.Chunk(rows, rowsInBatch) {
		numbers := c.getMany(2 * len(batch))
		for i := range batch {
			start, end := fields(&batch[i])
			*start = last + int64(unzigzag(numbers[2*i]))
			*end = *start + int64(numbers[2*i+1])
			last = *end
		}
	}
}

// interval stores a start and an end as the gap since the last end, and a length.
func interval[Row any](fields func(*Row) (start, end *int64)) column[Row] {
	return column[Row]{
		isSet: func(row *Row) bool {
			start, end := fields(row)
			return *start != 0 || *end != 0
		},
		encode: func(c *codec, rows []Row) {
			var last int64
			for i := range rows {
				start, end := fields(&rows[i])
				c.put(zigzag(uint64(*start - last)))
				c.put(uint64(*end - *start))
				last = *end
			}
		},
		decode: func(c *codec, rows []Row) { decodeIntervals(c, rows, fields) },
	}
}

func boolean[Row any](field func(*Row) *bool) column[Row] {
	return column[Row]{
		isSet: func(row *Row) bool { return *field(row) },
		encode: func(c *codec, rows []Row) {
			for i := range rows {
				if *field(&rows[i]) {
					c.put(1)
				} else {
					c.put(0)
				}
			}
		},
		decode: func(c *codec, rows []Row) {
			for i := range rows {
				n := c.get()
				if n > 1 {
					c.fail(errBadNumber)
				}
				*field(&rows[i]) = n == 1
			}
		},
	}
}

func text[Row any](field func(*Row) *string) column[Row] {
	const what = "bytes in a name"
	return column[Row]{
		isSet: func(row *Row) bool { return *field(row) != "" },
		encode: func(c *codec, rows []Row) {
			for i := range rows {
				s := *field(&rows[i])
				if !c.admit(what, uint64(len(s)), maxTextSize, 1) {
					return
				}
				c.put(uint64(len(s)))
				c.data = append(c.data, s...)
			}
		},
		decode: func(c *codec, rows []Row) {
			for i := range rows {
				n := c.get()
				if !c.admit(what, n, maxTextSize, 1) {
					return
				}
				if n > uint64(len(c.data)) {
					c.fail(errors.New("a name is cut off"))
					return
				}
				*field(&rows[i]), c.data = string(c.data[:n]), c.data[n:]
			}
		},
	}
}
