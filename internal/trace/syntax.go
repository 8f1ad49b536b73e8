package trace

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// syntax is how values are spelt: as text, or as JSON. Hexadecimal is kept for addresses
// and handles, which is how a comparison knows what to leave out.
type syntax struct{ json bool }

func (s syntax) key(name string, first bool) string {
	switch {
	case s.json && first:
		return `"` + name + `":`
	case s.json:
		return `,"` + name + `":`
	case first:
		return name + "="
	}
	return ", " + name + "="
}

func (s syntax) comma(out []byte) []byte {
	if s.json {
		return append(out, ',')
	}
	return append(out, ", "...)
}

// word is for a name, which JSON must quote.
func (s syntax) word(name string) string {
	if s.json {
		return `"` + name + `"`
	}
	return name
}

func (s syntax) quote(out []byte) []byte {
	if s.json {
		return append(out, '"')
	}
	return out
}

func (s syntax) address(out []byte, address uint64) []byte {
	switch {
	case address != 0:
		return s.quote(appendHex(append(s.quote(out), "0x"...), address, (bits.Len64(address)+3)/4))
	case s.json:
		return append(out, "null"...)
	}
	return append(out, "NULL"...)
}

func (s syntax) float(out []byte, value float64, size int) []byte {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return s.quote(strconv.AppendFloat(s.quote(out), value, 'g', -1, size))
	}
	return strconv.AppendFloat(out, value, 'g', -1, size)
}

func appendHex(out []byte, value uint64, digits int) []byte {
	var text [16]byte
	binary.BigEndian.PutUint64(text[:8], hexDigits(uint32(value>>32)))
	binary.BigEndian.PutUint64(text[8:], hexDigits(uint32(value)))
	return append(out, text[16-digits:]...)
}

// hexDigits spreads eight nibbles over eight bytes, and turns them all into characters at once.
func hexDigits(value uint32) uint64 {
	const ones = 0x0101010101010101
	x := uint64(value)
	x = (x | x<<16) & 0x0000ffff0000ffff
	x = (x | x<<8) & 0x00ff00ff00ff00ff
	x = (x | x<<4) & (0x0f * ones)
	return x + '0'*ones + (x+6*ones)>>4&ones*('a'-'0'-10)
}

func appendNumber(out []byte, n uint64) []byte {
	if n < 10 {
		return append(out, byte('0'+n))
	}
	return strconv.AppendUint(out, n, 10)
}

// appendFixed shows n with a point before its last digits.
func appendFixed(out []byte, n uint64, digits int, scale uint64) []byte {
	out = append(appendNumber(out, n/scale), '.')
	end := len(out) + digits
	out = slices.Grow(out, digits)[:end]
	for i := 1; i <= digits; i, n = i+1, n/10 {
		out[end-i] = byte('0' + n%10)
	}
	return out
}

// appendText quotes text for both formats. What a terminal would act on is escaped.
func appendText(out, text []byte, cut bool) []byte {
	out = append(out, '"')
	for len(text) > 0 {
		r, size := rune(text[0]), 1
		if r >= utf8.RuneSelf {
			r, size = utf8.DecodeRune(text)
		}
		text = text[size:]
		switch {
		case r == '"' || r == '\\':
			out = append(out, '\\', byte(r))
		case r >= ' ' && r <= '~':
			out = append(out, byte(r))
		case r == '\n':
			out = append(out, `\n`...)
		case unicode.IsPrint(r):
			out = utf8.AppendRune(out, r)
		default:
			for _, unit := range utf16.Encode([]rune{r}) {
				out = fmt.Appendf(out, `\u%04x`, unit)
			}
		}
	}
	if cut {
		out = append(out, "..."...)
	}
	return append(out, '"')
}
