package symbols

import (
	"cmp"
	"debug/elf"
	"strings"

	"gpublame/internal/symbols/elffile"
)

const (
	mostSymbols = 4 << 20 // those beyond are not read
	mostAliases = 64      // compared at one address; a linker may fold thousands of functions into one
)

// symbolIndex holds the extent of each function. Names stay in the file.
type symbolIndex struct {
	functions elffile.Spans[symbolName]
	names     *elffile.Cursor
	namesSize uint64
}

// symbolName is an offset in the string table, plus isLocal.
type symbolName uint32

const isLocal symbolName = 1 << 31

func indexSymbols(symbols, names elffile.Section) *symbolIndex {
	count := min(symbols.Size/elf.Sym64Size, mostSymbols)
	spans := make([]elffile.Span[symbolName], 0, count)
	for c := symbols.At(0); count > 0 && c.More(); count-- {
		symbol := c.Symbol()
		name := symbolName(symbol.Name)
		if kind := elf.ST_TYPE(symbol.Info); kind != elf.STT_FUNC && kind != elf.STT_GNU_IFUNC ||
			elf.SectionIndex(symbol.Shndx) == elf.SHN_UNDEF || symbol.Size == 0 || name >= isLocal {
			continue
		}
		if elf.ST_BIND(symbol.Info) == elf.STB_LOCAL {
			name |= isLocal
		}
		spans = append(spans, elffile.Span[symbolName]{Start: symbol.Value, End: symbol.Value + symbol.Size, Value: name})
	}
	return &symbolIndex{elffile.NewSpans(spans), names.At(0), names.Size}
}

// alias is one of the names of a function.
type alias struct {
	name  string
	start uint64
	rank  int // lower is more public
}

// find returns the most public name of the innermost function at address, or "".
func (s *symbolIndex) find(address uint64) string {
	var best alias
	compared := 0
	for span := range s.functions.Covering(address) {
		compared++
		if compared > mostAliases || best.name != "" && span.Start != best.start {
			break
		}
		if next := s.alias(span); next.name != "" && (best.name == "" || next.before(best)) {
			best = next
		}
	}
	return best.name
}

func (s *symbolIndex) alias(span elffile.Span[symbolName]) alias {
	s.names.Reset(uint64(span.Value&^isLocal), s.namesSize)
	name := withoutVersion(s.names.CString())
	rank := len(name) - len(strings.TrimLeft(name, "_"))
	if span.Value&isLocal != 0 {
		rank += 1 << 16
	}
	return alias{name, span.Start, rank}
}

func (a alias) before(b alias) bool {
	return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(len(a.name), len(b.name)), cmp.Compare(a.name, b.name)) < 0
}

func withoutVersion(symbol string) string {
	name, _, _ := strings.Cut(symbol, "@")
	return name
}
