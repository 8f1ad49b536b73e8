package wrappers

import (
	"fmt"
	"strings"
)

// The text form of a table has one record a line, so that a new CUDA release
// gives a readable diff. Columns are separated by tabs, since spellings hold spaces.
const textLegend = `# A function table, generated from C headers by gpublame. Tabs separate the columns.
# table     NAME
# library   SONAME  [SYMBOL-VERSION]...
# function  NAME  CALLBACK-ID  RESULT  [PARAMETER  TYPE]...
# omitted   NAME  REASON
# struct    NAME  SIZE  ALIGNMENT
# field     NAME  OFFSET  COUNT  TYPE
# enum      NAME
# value     NAME  NUMBER
# A type is CLASS:SPELLING. A pointer's may go on with >[array ][const ]CLASS[:SPELLING].
`

// Text returns the table in the form that ParseTable reads.
func (t *Table) Text() string {
	var text strings.Builder
	fmt.Fprintf(&text, "%stable\t%s\n", textLegend, t.Name)
	for _, release := range t.Releases {
		fmt.Fprintln(&text, strings.Join(append([]string{"library", release.Soname}, release.Versions...), "\t"))
	}
	for _, f := range t.Functions {
		fmt.Fprintf(&text, "function\t%s\t%d\t%s", f.Name, f.CUPTIID, f.Result.text())
		for _, p := range f.Params {
			fmt.Fprintf(&text, "\t%s\t%s", p.Name, p.Type.text())
		}
		text.WriteByte('\n')
	}
	for _, o := range t.Omitted {
		fmt.Fprintf(&text, "omitted\t%s\t%s\n", o.Name, o.Reason)
	}
	for _, s := range t.Structs {
		fmt.Fprintf(&text, "struct\t%s\t%d\t%d\n", s.Name, s.Size, s.Align)
		for _, f := range s.Fields {
			fmt.Fprintf(&text, "field\t%s\t%d\t%d\t%s\n", f.Name, f.Offset, f.Count, f.Type.text())
		}
	}
	for _, e := range t.Enums {
		fmt.Fprintf(&text, "enum\t%s\n", e.Name)
		for _, v := range e.Values {
			fmt.Fprintf(&text, "value\t%s\t%d\n", v.Name, v.Value)
		}
	}
	return text.String()
}

func (t Type) spelled() string { return string(t.Class) + ":" + t.Spelling }

// text leaves out a pointee's spelling where it is the pointer's less its star.
func (t Type) text() string {
	text := t.spelled()
	for pointer := &t; pointer.Pointee != nil; pointer = pointer.Pointee {
		pointee := pointer.Pointee
		text += ">"
		if pointee.Array {
			text += "array "
		}
		if pointee.Const {
			text += "const "
		}
		text += string(pointee.Class)
		if pointee.Spelling+"*" != pointer.Spelling {
			text += ":" + pointee.Spelling
		}
	}
	return text
}
