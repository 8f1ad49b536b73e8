package wrappers

import (
	"errors"
	"fmt"
	"iter"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"gpublame/internal/platform/listfile"
)

// ParseTable reads what Table.Text wrote, and a user may have edited since. An
// error starts with file and, if it has one, the line's number.
func ParseTable(file, text string) (Table, error) {
	p := tableParser{lines: map[[2]string]int{}}
	p.read(listfile.Entries(text))
	if p.err == nil {
		p.checkWhole()
	}
	switch {
	case p.err == nil:
		return p.table, nil
	case p.line == 0:
		return Table{}, fmt.Errorf("%s: %w", file, p.err)
	}
	return Table{}, fmt.Errorf("%s:%d: %w", file, p.line, p.err)
}

type tableParser struct {
	table Table
	types map[string]Type
	// lines has the line of each record, by kind and name. A built-in table needs none.
	lines  map[[2]string]int
	line   int
	parent string // the kind of record that fields or values now belong to
	err    error
}

func (p *tableParser) failf(format string, arguments ...any) {
	if p.err == nil {
		p.err = fmt.Errorf(format, arguments...)
	}
}

func (p *tableParser) read(entries iter.Seq2[int, string]) {
	p.types = map[string]Type{}
	var columns []string
	for number, line := range entries {
		p.line, columns = number, columns[:0]
		for column := range strings.SplitSeq(line, "\t") {
			if p.lines != nil {
				column = listfile.Trim(strings.Trim(listfile.Trim(column), `"`)) // as a spreadsheet may save it
			}
			// Tabs that line columns up count as one.
			if column != "" {
				columns = append(columns, column)
			}
		}
		if len(columns) == 0 {
			continue
		}
		p.record(strings.ToLower(columns[0]), columns[1:])
		if p.err != nil {
			return
		}
	}
}

func (p *tableParser) record(kind string, columns []string) {
	t, n := &p.table, len(columns)
	switch {
	case kind == "value" && n == 2 && p.parent == "enum":
		e := &t.Enums[len(t.Enums)-1]
		e.Values = append(e.Values, EnumValue{Name: columns[0], Value: p.integer(columns[1])})
		return
	case kind == "field" && n == 4 && p.parent == "struct":
		p.addField(Field{Name: columns[0], Offset: p.number(columns[1]), Count: p.number(columns[2]), Type: p.valueType(columns[3])})
		return
	case kind == "function" && n >= 3 && n%2 == 1:
		t.Functions = append(t.Functions, Function{
			Name: p.identifier(columns[0]), CUPTIID: uint32(p.number(columns[1])), Result: p.typeOf(columns[2]), Params: p.params(columns[3:]),
		})
	case kind == "struct" && n == 3:
		p.addStruct(Struct{Name: columns[0], Size: p.number(columns[1]), Align: p.number(columns[2])})
	case kind == "enum" && n == 1:
		t.Enums = append(t.Enums, Enum{Name: columns[0]})
	case kind == "omitted" && n == 2:
		t.Omitted = append(t.Omitted, Omission{columns[0], columns[1]})
	case kind == "library" && n >= 1:
		p.addRelease(columns)
	case kind == "table" && n == 1 && t.Name == "":
		t.Name = columns[0]
	default:
		p.err = misshapen(kind, n)
		return
	}
	p.parent = kind
	if p.lines == nil {
		return
	}
	if first, seen := p.lines[[2]string{kind, columns[0]}]; seen {
		p.failf("%s %s is on line %d already", kind, columns[0], first)
	}
	p.lines[[2]string{kind, columns[0]}] = p.line
}

func misshapen(kind string, columns int) error {
	for line := range strings.Lines(textLegend) {
		legend := strings.Fields(line)[1:]
		if legend[0] == "A" {
			continue
		}
		if rest, starts := strings.CutPrefix(kind, legend[0]); starts && columns == 0 && strings.IndexAny(rest, " ,;") == 0 {
			return errors.New("the columns must be separated by tabs")
		}
		if legend[0] == kind {
			place := map[string]string{"table": ", once in a file", "field": ", below its struct", "value": ", below its enum"}[kind]
			return fmt.Errorf("expected %s%s", strings.Join(legend, " "), place)
		}
	}
	return fmt.Errorf("%.40q is not a kind of record; is this a table from 'gpublame gen'?", kind)
}

func (p *tableParser) addRelease(columns []string) {
	release := Release{Soname: columns[0], Versions: append([]string(nil), columns[1:]...)}
	if err := release.Check(); err != nil {
		p.err = err
	}
	t := &p.table
	if len(t.Releases) > 0 && (t.Kind != Library || KindOf(release.Soname) != Library) {
		p.failf("%s and %s need a table each", t.Releases[0].Soname, release.Soname)
	}
	t.Kind, t.Releases = KindOf(release.Soname), append(t.Releases, release)
}

func (p *tableParser) addStruct(s Struct) {
	if bits.OnesCount(uint(s.Align)) != 1 {
		p.failf("the alignment, %d, is not a power of two", s.Align)
	}
	p.table.Structs = append(p.table.Structs, s)
}

func (p *tableParser) addField(field Field) {
	s := &p.table.Structs[len(p.table.Structs)-1]
	if field.Type.Class == Aggregate {
		p.failf("a field must be a scalar; list the members of %s instead", field.Name)
	}
	if field.Offset+field.Count*field.Type.Class.Size() > s.Size {
		p.failf("%s ends beyond the %d bytes of %s", field.Name, s.Size, s.Name)
	}
	s.Fields = append(s.Fields, field)
}

func (p *tableParser) params(columns []string) []Param {
	if len(columns) == 0 {
		return nil
	}
	params := make([]Param, len(columns)/2)
	for i := range params {
		params[i] = Param{Name: p.identifier(columns[2*i]), Type: p.valueType(columns[2*i+1])}
		if p.lines != nil && slices.ContainsFunc(params[:i], func(other Param) bool { return other.Name == params[i].Name }) {
			p.failf("two parameters are named %s", params[i].Name)
		}
	}
	return params
}

func (p *tableParser) identifier(name string) string {
	if p.lines != nil && !IsIdentifier(name) {
		p.failf("%.60q is not a name in C", name)
	}
	return name
}

func (p *tableParser) number(text string) int {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		p.failf("%.40q is not a number from 0 to 2^31", text)
	}
	return int(n)
}

func (p *tableParser) integer(text string) int64 {
	n, err := strconv.ParseInt(text, 0, 64)
	if err != nil {
		p.failf("%.40q is not a whole number of 64 bits", text)
	}
	return n
}

func (p *tableParser) valueType(text string) Type {
	t := p.typeOf(text)
	if t.Class == Void {
		p.failf("only a result can be void")
	}
	return t
}

func (p *tableParser) typeOf(text string) Type {
	if known, ok := p.types[text]; ok {
		return known
	}
	var whole Type
	var pointer *Type
	for part := range strings.SplitSeq(text, ">") {
		t := &whole
		if pointer != nil {
			t = &Type{Spelling: strings.TrimSuffix(pointer.Spelling, "*")}
			part, t.Array = strings.CutPrefix(part, "array ")
			part, t.Const = strings.CutPrefix(part, "const ")
			pointer.Pointee = t
			if pointer.Class != Pointer {
				p.failf("in the type %.60q, only a pointer can be followed by >", text)
			}
		}
		class, spelling, spelled := strings.Cut(part, ":")
		t.Class, pointer = Class(class), t
		if spelled {
			t.Spelling = spelling
		}
		if t.Class.Size() == 0 && t.Class != Void && t.Class != Aggregate {
			p.failf("the type %.60q has no known class; use void, i8 to i64, u8 to u64, f32, f64, ptr or struct", text)
		}
	}
	p.types[text] = whole
	return whole
}

// checkWhole sorts the lists, and checks what no single line can show.
func (p *tableParser) checkWhole() {
	t := &p.table
	p.line = 0
	if t.Name == "" || len(t.Releases) == 0 {
		p.failf("a table needs a line 'table NAME' and a line 'library SONAME'; 'gpublame gen' makes one")
		return
	}
	sortByName(t.Functions)
	sortByName(t.Structs)
	sortByName(t.Enums)
	sortByName(t.Omitted)
	for _, function := range t.Functions {
		if _, err := t.signature(function); err != nil {
			p.line, p.err = p.lines[[2]string{"function", function.Name}], err
			return
		}
	}
}
