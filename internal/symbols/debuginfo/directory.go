package debuginfo

import (
	"slices"

	"gpublame/internal/symbols/elffile"
)

// directory leads to units, by their offsets in .debug_info.
type directory struct {
	listed   elffile.Spans[uint64] // by .debug_aranges
	isListed map[uint64]bool
	unlisted *elffile.Spans[uint64] // by the other units' own entries; nil until needed

	starts  []uint64 // of the units before scanned
	scanned uint64
}

func (i *Info) readAddressRanges(section elffile.Section) {
	i.isListed = map[uint64]bool{}
	var spans []elffile.Span[uint64]
	for c := section.At(0); c.More() && len(i.isListed) < mostRanges; {
		start := c.Offset()
		end, offsetSize := c.Record()
		c.Skip(2) // the version
		unit := c.Uint(offsetSize)
		if c.Byte() != addressSize || c.Byte() != 0 {
			break
		}
		const pairSize = 2 * addressSize
		c.Skip((start - c.Offset()) % pairSize)
		for c.More() && c.Offset()+pairSize <= end && len(spans) < mostRanges {
			if low, size := c.Uint(addressSize), c.Uint(addressSize); i.isCode(low, low+size) {
				spans = append(spans, elffile.Span[uint64]{Start: low, End: low + size, Value: unit})
			}
		}
		i.isListed[unit] = true
		c.MoveTo(end)
	}
	i.listed = elffile.NewSpans(spans)
}

func (i *Info) unitCovering(address uint64) *unit {
	offset, ok := firstUnit(i.listed, address)
	if !ok {
		// clang writes no .debug_aranges, and its objects get linked with gcc's.
		offset, ok = firstUnit(i.unlistedSpans(), address)
	}
	if !ok {
		return nil
	}
	return i.unitAt(offset)
}

// firstUnit prefers the earliest unit: all that use an inline function may claim
// its code, and the linker kept the first one's.
func firstUnit(spans elffile.Spans[uint64], address uint64) (offset uint64, ok bool) {
	var start uint64
	for span := range spans.Covering(address) {
		if ok && span.Start != start {
			break
		}
		if !ok || span.Value < offset {
			start, offset, ok = span.Start, span.Value, true
		}
	}
	return offset, ok
}

func (i *Info) unlistedSpans() elffile.Spans[uint64] {
	if i.unlisted != nil {
		return *i.unlisted
	}
	i.scanPast(i.entries.Size)
	var spans []elffile.Span[uint64]
	for _, offset := range i.starts {
		if i.isListed[offset] {
			continue
		}
		if u := i.readUnit(offset); u != nil {
			spans = u.appendSpans(spans, &u.root, offset)
		}
	}
	i.unlisted = new(elffile.NewSpans(spans))
	return *i.unlisted
}

// scanPast finds the start of each unit up to offset.
func (i *Info) scanPast(offset uint64) {
	const shortestUnit = 12
	for c := i.entries.At(i.scanned); c.More() && i.scanned <= offset && len(i.starts) < mostRanges; {
		end, _ := c.Record()
		if end-i.scanned < shortestUnit {
			return
		}
		i.starts, i.scanned = append(i.starts, i.scanned), end
		c.MoveTo(end)
	}
}

// unitHolding returns the unit in which an offset lies, or nil.
func (i *Info) unitHolding(offset uint64) *unit {
	i.scanPast(offset)
	after, _ := slices.BinarySearch(i.starts, offset)
	if after == 0 {
		return nil
	}
	return i.unitAt(i.starts[after-1])
}

// cacheBudget is the memory for the indexes of one file's units.
const cacheBudget = 48 << 20

type unitCache struct {
	units map[uint64]*unit
	bytes int
}

func (i *Info) unitAt(offset uint64) *unit {
	if u, ok := i.cache.units[offset]; ok {
		return u
	}
	u := i.readUnit(offset)
	if u != nil {
		i.cache.units[offset] = u
		const typicalAbbreviations = 16 << 10
		i.cache.charge(u, typicalAbbreviations)
	}
	return u
}

// charge counts more memory against u, and makes room by dropping other units at random.
func (c *unitCache) charge(u *unit, bytes int) {
	if c.units[u.offset] != u {
		return
	}
	u.charged += bytes
	c.bytes += bytes
	for offset, other := range c.units {
		if c.bytes <= cacheBudget {
			return
		}
		if other != u {
			c.bytes -= other.charged
			delete(c.units, offset)
		}
	}
}
