package headers

import (
	"cmp"
	"fmt"
	"slices"

	"modernc.org/cc/v4"

	"gpublame/wrappers"
)

// These keep a large array of structs from swamping a table.
const maxFields, maxFieldsBehindPointer = 4096, 128

// layOut flattens a struct or union into its scalars.
func (d describer) layOut(t cc.Type, mostFields int) (wrappers.Struct, error) {
	name := spell(t)
	if t.IsIncomplete() {
		return wrappers.Struct{}, fmt.Errorf("%s is incomplete", name)
	}
	list := fieldList{describer: d, most: mostFields}
	if err := list.add("", 0, t); err != nil {
		return wrappers.Struct{}, fmt.Errorf("%s: %w", name, err)
	}
	slices.SortStableFunc(list.fields, func(a, b wrappers.Field) int { return cmp.Compare(a.Offset, b.Offset) })
	return wrappers.Struct{Name: name, Size: int(t.Size()), Align: t.Align(), Fields: list.fields}, nil
}

type fieldList struct {
	describer
	fields []wrappers.Field
	most   int
}

type aggregate interface {
	NumFields() int
	FieldByIndex(int) *cc.Field
}

func (l *fieldList) add(name string, offset int, t cc.Type) error {
	count, isArray := 1, false
	for t.Undecay().Kind() == cc.Array {
		array := t.Undecay().(*cc.ArrayType)
		count, isArray, t = count*max(int(array.Len()), 0), true, array.Elem()
	}
	if count == 0 {
		return nil
	}
	members, nested := t.(aggregate)
	if !nested {
		described, err := l.describe(t)
		l.fields = append(l.fields, wrappers.Field{Name: name, Offset: offset, Count: count, Type: described})
		return err
	}
	if !isArray {
		return l.addMembers(name, offset, members)
	}
	for i := range count {
		if max(i, len(l.fields)) >= l.most {
			return fmt.Errorf("it has more than %d fields", l.most)
		}
		if err := l.addMembers(fmt.Sprintf("%s[%d]", name, i), offset+i*int(t.Size()), members); err != nil {
			return err
		}
	}
	return nil
}

func (l *fieldList) addMembers(outer string, offset int, members aggregate) error {
	for i := range members.NumFields() {
		member := members.FieldByIndex(i)
		name, start := dotted(outer, member.Name()), offset+int(member.Offset())
		if member.IsBitfield() {
			l.addBits(name, start, member)
		} else if err := l.add(name, start, member.Type()); err != nil {
			return err
		}
	}
	return nil
}

// addBits describes a bit-field as the bytes that it touches.
func (l *fieldList) addBits(name string, offset int, member *cc.Field) {
	width := int(member.ValueBits())
	if width == 0 {
		return
	}
	first, last := member.OffsetBits()/8, (member.OffsetBits()+width-1)/8
	l.fields = append(l.fields, wrappers.Field{
		Name: name, Offset: offset + first, Count: last - first + 1,
		Type: wrappers.Type{Spelling: fmt.Sprintf("%s:%d", spell(member.Type()), width), Class: wrappers.Uint8},
	})
}

// dotted joins two names, either of which is empty for an anonymous member.
func dotted(outer, inner string) string {
	if outer == "" || inner == "" {
		return outer + inner
	}
	return outer + "." + inner
}

// travelsByMembersAlignment reports whether arm64 may place a struct otherwise than its table line
// implies. There the alignment of the members counts, and a table has only that of the whole.
// The parser tells a member's type, but not an attribute on the member itself.
func travelsByMembersAlignment(t cc.Type) bool {
	const largestInRegisters, pairAlign = 32, 16
	members, ok := t.(aggregate)
	if !ok || t.Size() > largestInRegisters {
		return false
	}
	for i := range members.NumFields() {
		if members.FieldByIndex(i).Type().Align() >= pairAlign {
			return true
		}
	}
	return false
}
