package wrappers

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// The text form of a table has one record a line, so that a new CUDA release
// gives a readable diff. Columns are separated by tabs, since spellings hold spaces.
const textLegend = `# Code generated from C headers by gpublame. DO NOT EDIT.
# table     NAME  [SYMBOL-VERSION]
# function  NAME  CUPTI-ID  RESULT  [PARAMETER  TYPE]...
# struct    NAME  SIZE  ALIGNMENT
# field     NAME  OFFSET  COUNT  TYPE
# A type is CLASS:SPELLING.
`

// Text returns the table in the form that ParseTable reads.
func (t *Table) Text() string {
	var text strings.Builder
	text.WriteString(textLegend)
	fmt.Fprintln(&text, strings.TrimSuffix("table\t"+t.Name+"\t"+t.SymbolVersion, "\t"))
	for _, f := range t.Functions {
		fmt.Fprintf(&text, "function\t%s\t%d\t%s", f.Name, f.CUPTIID, f.Result.text())
		for _, p := range f.Params {
			fmt.Fprintf(&text, "\t%s\t%s", p.Name, p.Type.text())
		}
		text.WriteByte('\n')
	}
	for _, s := range t.Structs {
		fmt.Fprintf(&text, "struct\t%s\t%d\t%d\n", s.Name, s.Size, s.Align)
		for _, f := range s.Fields {
			fmt.Fprintf(&text, "field\t%s\t%d\t%d\t%s\n", f.Name, f.Offset, f.Count, f.Type.text())
		}
	}
	return text.String()
}

func (t Type) text() string { return string(t.Class) + ":" + t.Spelling }

// ParseTable reads what Table.Text wrote. An error names the line.
func ParseTable(text string) (Table, error) {
	p := tableParser{table: Table{Functions: make([]Function, 0, strings.Count(text, "\nfunction\t"))}}
	var columns []string
	number := 0
	for line := range strings.Lines(text) {
		number++
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' {
			continue
		}
		columns = columns[:0]
		for column := range strings.SplitSeq(line, "\t") {
			columns = append(columns, column)
		}
		if p.record(columns[0], columns[1:]); p.err != nil {
			return Table{}, fmt.Errorf("line %d: %w", number, p.err)
		}
	}
	if p.table.Name == "" {
		return Table{}, errors.New("no line names the table")
	}
	return p.table, nil
}

type tableParser struct {
	table Table
	err   error
}

func (p *tableParser) record(kind string, columns []string) {
	t, n := &p.table, len(columns)
	switch {
	case kind == "table" && n == 1:
		t.Name = columns[0]
	case kind == "table" && n == 2:
		t.Name, t.SymbolVersion = columns[0], columns[1]
	case kind == "function" && n >= 3 && n%2 == 1:
		if last := len(t.Functions) - 1; last >= 0 {
			p.checkOrder(t.Functions[last].Name, columns[0])
		}
		t.Functions = append(t.Functions, Function{
			Name: columns[0], CUPTIID: uint32(p.number(columns[1])), Result: p.typeOf(columns[2]), Params: p.params(columns[3:]),
		})
	case kind == "struct" && n == 3:
		if last := len(t.Structs) - 1; last >= 0 {
			p.checkOrder(t.Structs[last].Name, columns[0])
		}
		t.Structs = append(t.Structs, Struct{Name: columns[0], Size: p.number(columns[1]), Align: p.number(columns[2])})
	case kind == "field" && n == 4 && len(t.Structs) > 0:
		s := &t.Structs[len(t.Structs)-1]
		s.Fields = append(s.Fields, Field{
			Name: columns[0], Offset: p.number(columns[1]), Count: p.number(columns[2]), Type: p.typeOf(columns[3]),
		})
	default:
		p.err = fmt.Errorf("unexpected %.40q record with %d columns", kind, n+1)
	}
}

func (p *tableParser) params(columns []string) []Param {
	if len(columns) == 0 {
		return nil
	}
	params := make([]Param, len(columns)/2)
	for i := range params {
		params[i] = Param{Name: columns[2*i], Type: p.typeOf(columns[2*i+1])}
	}
	return params
}

func (p *tableParser) checkOrder(previous, name string) {
	if previous >= name {
		p.err = fmt.Errorf("%s is repeated or out of order", name)
	}
}

func (p *tableParser) number(text string) int {
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		p.err = fmt.Errorf("%q is not a number below 2^31", text)
	}
	return int(n)
}

func (p *tableParser) typeOf(text string) Type {
	class, spelling, _ := strings.Cut(text, ":")
	switch Class(class) {
	case Void, Int8, Uint8, Int16, Uint16, Int32, Uint32, Int64, Uint64, Float32, Float64, Pointer, Aggregate:
	default:
		p.err = fmt.Errorf("type %q has an unknown class", text)
	}
	return Type{Spelling: spelling, Class: Class(class)}
}
