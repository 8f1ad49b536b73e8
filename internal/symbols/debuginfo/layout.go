package debuginfo

import (
	"debug/dwarf"

	"gpublame/internal/symbols/elffile"
)

// Limits far above what compilers write.
const (
	highestCode = 1 << 16
	mostFields  = 64
)

// layout is an abbreviation: the tag and attributes that some entries share.
type layout struct {
	fields   []field
	tag      dwarf.Tag
	size     int16 // of all the values, or variableSize
	slots    uint16
	children bool
}

type field struct {
	constant int32 // of formImplicitConst; only files and lines are wanted
	form     form
	slot     slot
	size     int8
}

func (l *layout) has(s slot) bool { return l.slots&(1<<s) != 0 }

// layoutTable is read only as far as needed, which for a unit's root is often one entry.
type layoutTable struct {
	byCode []*layout
	unread *elffile.Cursor // nil at the end
}

// readLayout reads the code that starts an entry. It returns nil at the end of a list
// of children, and on failure.
func (u *unit) readLayout(c *elffile.Cursor) *layout {
	code := c.ULEB()
	if code == 0 {
		return nil
	}
	for t := &u.layouts; ; t.readNext(u.encoding) {
		if code < uint64(len(t.byCode)) && t.byCode[code] != nil {
			return t.byCode[code]
		}
		if t.unread == nil {
			c.Fail()
			return nil
		}
	}
}

func (t *layoutTable) readNext(e encoding) {
	c := t.unread
	code := c.ULEB()
	l := &layout{tag: dwarf.Tag(c.ULEB()), children: c.Byte() != 0}
	fields := make([]field, 0, mostFields)
	for {
		attribute, f := dwarf.Attr(c.ULEB()), form(c.ULEB())
		if code == 0 || code > highestCode || c.Failed() || len(fields) == mostFields {
			t.unread = nil
			return
		}
		if f == 0 {
			break
		}
		next := field{form: f, slot: slotFor(attribute), size: int8(e.size(f))}
		if f == formImplicitConst {
			next.constant = int32(c.SLEB())
		}
		if next.size == variableSize {
			l.size = variableSize
		} else if l.size != variableSize {
			l.size += int16(next.size)
		}
		l.slots |= 1 << next.slot
		fields = append(fields, next)
	}
	l.fields = append(l.fields, fields...)
	for uint64(len(t.byCode)) <= code {
		t.byCode = append(t.byCode, nil)
	}
	t.byCode[code] = l
	if string(c.Peek(1)) == "\x00" {
		t.unread = nil // and with it, its buffer
	}
}
