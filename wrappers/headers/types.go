package headers

import (
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"

	"modernc.org/cc/v4"

	"gpublame/wrappers"
)

// describer collects the structs and enumerations that the functions it describes use.
type describer struct {
	structs map[string]wrappers.Struct
	enums   map[string]wrappers.Enum
}

func newDescriber() describer {
	return describer{structs: map[string]wrappers.Struct{}, enums: map[string]wrappers.Enum{}}
}

func (d describer) adopt(other describer) {
	maps.Copy(d.structs, other.structs)
	maps.Copy(d.enums, other.enums)
}

func (d describer) function(symbol string, declared *cc.FunctionType) (wrappers.Function, error) {
	if declared.IsVariadic() {
		return wrappers.Function{}, errors.New("it is variadic")
	}
	if !wrappers.IsIdentifier(symbol) {
		return wrappers.Function{}, errors.New("its symbol has more than letters, digits and _")
	}
	if hasAttribute(declared, "ms_abi") || hasAttribute(declared.Result(), "ms_abi") {
		return wrappers.Function{}, errors.New("it has Windows' calling convention")
	}
	// The types of an omitted function stay out of the library.
	used := newDescriber()
	result, err := used.passed(declared.Result())
	if err != nil {
		return wrappers.Function{}, fmt.Errorf("its result: %w", err)
	}
	function := wrappers.Function{Name: symbol, Result: result}
	for i, parameter := range declared.Parameters() {
		if parameter.Type().Kind() == cc.Void {
			continue
		}
		name := parameterName(declared.Parameters(), i)
		described, err := used.passed(parameter.Type())
		if err != nil {
			return wrappers.Function{}, fmt.Errorf("parameter %s: %w", name, err)
		}
		function.Params = append(function.Params, wrappers.Param{Name: name, Type: described})
	}
	d.adopt(used)
	return function, nil
}

func hasAttribute(t cc.Type, name string) bool {
	attributes := t.Attributes()
	return attributes != nil && (attributes.IsAttrSet(name) || attributes.IsAttrSet("__"+name+"__"))
}

// parameterName makes one up where the header gives none that a table can hold.
func parameterName(parameters []*cc.Parameter, index int) string {
	name := parameters[index].Name()
	if wrappers.IsIdentifier(name) {
		return name
	}
	name = fmt.Sprintf("arg%d", index+1)
	for slices.ContainsFunc(parameters, func(other *cc.Parameter) bool { return other.Name() == name }) {
		name += "_"
	}
	return name
}

// passed describes a parameter or a result, and notes the struct that it holds or points to.
func (d describer) passed(t cc.Type) (wrappers.Type, error) {
	described, err := d.describe(t)
	if err != nil {
		return described, err
	}
	if described.Class == wrappers.Aggregate {
		if err := d.note(t, maxFields); err != nil {
			return described, err
		}
		if runtime.GOARCH == "arm64" && travelsByMembersAlignment(t) {
			return described, fmt.Errorf("%s is passed by value, but has a member that is aligned to 16 bytes", described.Spelling)
		}
		return described, d.structs[described.Spelling].CheckPassable()
	}
	if described.Pointee != nil && described.Pointee.Class == wrappers.Aggregate {
		// A pointer is forwarded exactly even if its target has no layout.
		_ = d.note(t.Decay().(*cc.PointerType).Elem(), maxFieldsBehindPointer)
	}
	return described, nil
}

func (d describer) note(t cc.Type, mostFields int) error {
	used := newDescriber()
	s, err := used.layOut(t, mostFields)
	if err == nil {
		used.structs[s.Name] = s
		d.adopt(used)
	}
	return err
}

func (d describer) describe(t cc.Type) (wrappers.Type, error) {
	described := wrappers.Type{Spelling: spell(t), Class: classify(t)}
	if described.Class == "" {
		return described, fmt.Errorf("the type %s is not supported", described.Spelling)
	}
	if enum, ok := t.(*cc.EnumType); ok && described.Spelling != "enum" {
		d.noteEnum(described.Spelling, enum)
	}
	if pointer, ok := t.Decay().(*cc.PointerType); ok && !isOpaque(pointer.Elem()) {
		if pointee, err := d.describe(pointer.Elem()); err == nil {
			pointee.Const, pointee.Array = pointer.Elem().Attributes().IsConst(), t.Undecay().Kind() == cc.Array
			described.Pointee = &pointee
		}
	}
	return described, nil
}

// isOpaque reports whether a pointer to t is only ever shown as an address.
func isOpaque(t cc.Type) bool {
	switch kind := t.Undecay().Kind(); {
	case kind == cc.Function || kind == cc.Array:
		return true
	case isAggregate(t):
		// What is inside these is glibc's business.
		return t.IsIncomplete() || spell(t) == "FILE" || strings.Contains(spell(t), "va_list")
	}
	return false
}

func (d describer) noteEnum(spelling string, t *cc.EnumType) {
	enum := wrappers.Enum{Name: spelling}
	for _, enumerator := range t.Enumerators() {
		if value, ok := valueOf(enumerator); ok {
			enum.Values = append(enum.Values, wrappers.EnumValue{Name: enumerator.Token.SrcStr(), Value: value})
		}
	}
	d.enums[spelling] = enum
}

func isAggregate(t cc.Type) bool { return t.Kind() == cc.Struct || t.Kind() == cc.Union }

// classify returns "" for a type that is passed in a way that no class covers.
func classify(t cc.Type) wrappers.Class {
	if t.VectorSize() > 0 {
		return ""
	}
	if enum, ok := t.(*cc.EnumType); ok {
		t = enum.UnderlyingType()
	}
	switch t.Kind() {
	case cc.Void:
		return wrappers.Void
	case cc.Ptr, cc.Array, cc.Function:
		return wrappers.Pointer
	case cc.Struct, cc.Union:
		return wrappers.Aggregate
	case cc.Float:
		return wrappers.Float32
	case cc.Double:
		return wrappers.Float64
	case cc.Char, cc.SChar: // plain char too, so that x86-64 and arm64 give one table
		return wrappers.Int8
	case cc.UChar, cc.Bool:
		return wrappers.Uint8
	case cc.Short:
		return wrappers.Int16
	case cc.UShort:
		return wrappers.Uint16
	case cc.Int:
		return wrappers.Int32
	case cc.UInt:
		return wrappers.Uint32
	case cc.Long, cc.LongLong:
		return wrappers.Int64
	case cc.ULong, cc.ULongLong:
		return wrappers.Uint64
	}
	return ""
}

// spell names a type by the typedef that its declaration used, if any.
func spell(t cc.Type) string {
	// Undecay recovers an array parameter's typedef, but loses that of a true pointer.
	if written := t.Undecay(); written.Kind() == cc.Array {
		t = written
	}
	if typedef := t.Typedef(); typedef != nil {
		return typedef.Name()
	}
	switch t := t.(type) {
	case *cc.PointerType:
		return spell(t.Elem()) + "*"
	case *cc.ArrayType:
		return spell(t.Elem()) + "*"
	case *cc.FunctionType:
		return spell(t.Result()) + "()"
	case *cc.StructType:
		return tagged("struct", t.Tag())
	case *cc.UnionType:
		return tagged("union", t.Tag())
	case *cc.EnumType:
		return tagged("enum", t.Tag())
	}
	if t.Kind() == cc.UInt {
		return "unsigned int"
	}
	return t.Kind().String()
}

func tagged(keyword string, tag cc.Token) string {
	if tag.SrcStr() == "" {
		return keyword
	}
	return keyword + " " + tag.SrcStr()
}
