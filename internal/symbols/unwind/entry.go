package unwind

import (
	"math"
	"strings"

	"gpublame/internal/symbols/elffile"
)

const noLimit = math.MaxUint64

// cie is a common information entry: what a number of functions share.
type cie struct {
	codeFactor      uint64
	dataFactor      int64
	returnRegister  uint64
	pointerEncoding byte
	augmented       bool // its FDEs have a block of data before their instructions
	signal          bool
	instructions    *elffile.Cursor
}

// fde is a frame description entry. It covers a function, or one part of a split one.
type fde struct {
	cie
	start, size  uint64
	instructions *elffile.Cursor
}

func (f fde) contains(address uint64) bool { return address-f.start < f.size }

// entryReader remembers the last CIE, which neighbouring FDEs mostly share.
type entryReader struct {
	file       *elffile.File
	cieAddress uint64
	cie        *cie
}

func (r *entryReader) fde(c *elffile.Cursor) (fde, bool) {
	end, _ := c.Record()
	c.Limit(end)
	here := c.Address()
	distance := c.Uint(4)
	if distance == 0 {
		return fde{}, false
	}
	if r.cie == nil || r.cieAddress != here-distance {
		r.cieAddress, r.cie = here-distance, readCIE(r.file.Loaded(here-distance))
	}
	if r.cie == nil {
		return fde{}, false
	}
	f := fde{cie: *r.cie, instructions: c}
	f.start = readPointer(c, f.pointerEncoding)
	f.size = readPointer(c, f.pointerEncoding&formatMask)
	if f.augmented {
		c.Skip(c.ULEB())
	}
	return f, !c.Failed()
}

// readCIE returns nil for one that is corrupt, or of an unknown kind.
func readCIE(c *elffile.Cursor) *cie {
	end, _ := c.Record()
	c.Limit(end)
	id, version := c.Uint(4), c.Byte()
	letters, augmented := strings.CutPrefix(c.CString(), "z")
	if id != 0 || version != 1 && version != 3 || !augmented && letters != "" {
		return nil
	}
	entry := &cie{codeFactor: c.ULEB(), dataFactor: c.SLEB(), augmented: augmented, instructions: c}
	if version == 1 {
		entry.returnRegister = uint64(c.Byte())
	} else {
		entry.returnRegister = c.ULEB()
	}
	if augmented {
		entry.readAugmentation(c, letters)
	}
	if c.Failed() {
		return nil
	}
	return entry
}

func (e *cie) readAugmentation(c *elffile.Cursor, letters string) {
	end := c.After(c.ULEB())
	for _, letter := range letters {
		switch letter {
		case 'R':
			e.pointerEncoding = c.Byte()
		case 'P': // the personality routine
			readPointer(c, c.Byte()&formatMask)
		case 'L': // the encoding of exception tables
			c.Byte()
		case 'S':
			e.signal = true
		case 'B', 'G': // arm64's second key for signing, and tagged stacks
		default:
			c.Fail()
		}
	}
	c.MoveTo(end)
}

// The parts of a DW_EH_PE pointer encoding.
const (
	formatMask = 0x0f
	native     = 0x00
	leb        = 0x01
	twoBytes   = 0x02
	fourBytes  = 0x03
	eightBytes = 0x04
	signed     = 0x08

	fromHere   = 0x10
	fromHeader = 0x30
)

func readPointer(c *elffile.Cursor, encoding byte) uint64 {
	var base uint64
	if encoding&^formatMask == fromHere {
		base = c.Address()
		encoding &= formatMask
	}
	switch encoding {
	case native, eightBytes, signed | eightBytes:
		return base + c.Uint(8)
	case fourBytes:
		return base + c.Uint(4)
	case twoBytes:
		return base + c.Uint(2)
	case leb:
		return base + c.ULEB()
	case signed | fourBytes:
		return base + uint64(c.Int(4))
	case signed | twoBytes:
		return base + uint64(c.Int(2))
	case signed | leb:
		return base + uint64(c.SLEB())
	}
	c.Fail()
	return 0
}
