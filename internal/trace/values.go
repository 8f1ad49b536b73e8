package trace

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"slices"
	"strconv"
	"strings"

	"gpublame/internal/capture/shared"
	"gpublame/wrappers"
)

// form is how the values of one type are shown.
type form struct {
	shape shape
	size  int
	syntax

	names   map[int64]string // of an enumeration, spelt
	members []member
	element *form
}

type shape uint8

const (
	unsigned shape = iota
	signed
	floating
	address
	enumeration
	structure
	array
	characters
	opaque
)

// forms makes the forms of one table's types.
type forms struct {
	table *wrappers.Table
	syntax
	known map[string]*form
}

func (f *forms) of(t wrappers.Type) *form {
	key := string(t.Class) + t.Spelling
	if made := f.known[key]; made != nil {
		return made
	}
	made := &form{size: f.table.SizeOf(t), syntax: f.syntax}
	switch constants, isEnum := f.table.Enum(t.Spelling); {
	case t.Class == wrappers.Aggregate:
		made.shape, made.members = structure, f.membersOf(t)
	case t.Class == wrappers.Float32 || t.Class == wrappers.Float64:
		made.shape = floating
	case isEnum:
		made.shape, made.names = enumeration, map[int64]string{}
		for _, constant := range slices.Backward(constants.Values) {
			made.names[made.signExtended(uint64(constant.Value))] = f.word(constant.Name)
		}
	case t.Class == wrappers.Pointer || isHandle(t.Spelling):
		made.shape = address
	case t.Class[0] == 'i':
		made.shape = signed
	}
	f.known[key] = made
	return made
}

// isHandle tells the integers that stand for something, as CUdeviceptr and cufftHandle do.
func isHandle(spelling string) bool {
	return slices.ContainsFunc([]string{"ptr", "Handle", "Object", "RangeId"}, func(part string) bool { return strings.Contains(spelling, part) })
}

func (f *forms) ofField(field wrappers.Field) *form {
	element := f.of(field.Type)
	// A table has only the bytes that a bit-field touches, which are not its value.
	if field.Count == 1 && !isBitField(field) {
		return element
	}
	made := &form{shape: array, size: field.Count * element.size, syntax: f.syntax, element: element}
	if element.size == 1 {
		made.shape = opaque
		last := field.Name[strings.LastIndexByte(field.Name, '.')+1:]
		if field.Type.Spelling == "char" && !slices.Contains([]string{"bytes", "internal", "luid", "data", "reserved"}, last) {
			made.shape = characters
		}
	}
	return made
}

func (f *form) bits(data []byte) uint64 {
	switch f.size {
	case 4:
		return uint64(binary.LittleEndian.Uint32(data))
	case 8:
		return binary.LittleEndian.Uint64(data)
	case 2:
		return uint64(binary.LittleEndian.Uint16(data))
	}
	return uint64(data[0])
}

func (f *form) integer(data []byte) int64 { return f.signExtended(f.bits(data)) }

func (f *form) signExtended(bits uint64) int64 {
	unused := 64 - 8*f.size
	return int64(bits) << unused >> unused
}

// append shows the value at the start of data, which must hold it.
func (f *form) append(out, data []byte) []byte {
	switch f.shape {
	case unsigned:
		return appendNumber(out, f.bits(data))
	case address:
		return f.address(out, f.bits(data))
	case enumeration:
		if name, ok := f.names[f.integer(data)]; ok {
			return append(out, name...)
		}
		fallthrough
	case signed:
		return strconv.AppendInt(out, f.integer(data), 10)
	case floating:
		if f.size == 4 {
			return f.float(out, float64(math.Float32frombits(uint32(f.bits(data)))), 32)
		}
		return f.float(out, math.Float64frombits(f.bits(data)), 64)
	case structure:
		return f.appendMembers(out, data)
	case array:
		shown := min(f.size, shared.MaxElements*f.element.size)
		return f.element.appendList(out, data[:shown], shown < f.size)
	case characters:
		text, _, _ := bytes.Cut(data[:f.size], []byte{0})
		return appendText(out, text, false)
	}
	const shown = 16
	return f.quote(hex.AppendEncode(append(f.quote(out), "0x"...), data[:min(f.size, shown)]))
}

func (f *form) appendList(out, data []byte, cut bool) []byte {
	out = append(out, '[')
	for at := 0; at+f.size <= len(data); at += f.size {
		if at > 0 {
			out = f.comma(out)
		}
		out = f.append(out, data[at:])
	}
	return f.endList(out, cut)
}

func (s syntax) endList(out []byte, cut bool) []byte {
	if cut && out[len(out)-1] != '[' {
		out = append(s.comma(out), s.word("...")...)
	}
	return append(out, ']')
}
