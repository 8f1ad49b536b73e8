package headers

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"gpublame/wrappers"
)

// Merge returns the union of several readings of one library: its versions, or
// its headers under different macros. Where they share a name, the earliest
// reading gives the description. It fails if one symbol is called in two ways,
// since a wrapper could then be right for only one.
func Merge(readings ...Library) (Library, error) {
	functions := map[string]wrappers.Function{}
	structs := map[string]wrappers.Struct{}
	omitted := map[string]Omission{}
	conventions := map[string]string{}
	agree := func(symbol, convention string) error {
		if other, seen := conventions[symbol]; seen && other != convention {
			return fmt.Errorf("%s has two ABIs: %s and %s", symbol, convention, other)
		}
		conventions[symbol] = convention
		return nil
	}
	merged := Library{Enumerators: map[string]int64{}}
	for _, reading := range slices.Backward(readings) {
		for _, function := range reading.Functions {
			if err := agree(function.Name, reading.convention(function)); err != nil {
				return Library{}, err
			}
			functions[function.Name] = function
		}
		for _, omission := range reading.Omitted {
			if err := agree(omission.Name, "one that cannot be wrapped"); err != nil {
				return Library{}, err
			}
			omitted[omission.Name] = omission
		}
		for _, s := range reading.Structs {
			structs[s.Name] = s
		}
		maps.Copy(merged.Enumerators, reading.Enumerators)
	}
	merged.Functions, merged.Structs, merged.Omitted = byName(functions), byName(structs), byName(omitted)
	for _, function := range merged.Functions {
		// A struct's name may have passed to another layout while an old symbol still takes it.
		if err := agree(function.Name, merged.convention(function)); err != nil {
			return Library{}, err
		}
	}
	return merged, nil
}

// convention is equal for functions whose arguments and results travel alike.
func (l Library) convention(function wrappers.Function) string {
	var params []string
	for _, param := range function.Params {
		params = append(params, l.passing(param.Type))
	}
	return fmt.Sprintf("%s(%s)", l.passing(function.Result), strings.Join(params, ", "))
}

func (l Library) passing(t wrappers.Type) string {
	if t.Class != wrappers.Aggregate {
		return string(t.Class)
	}
	table := wrappers.Table{Structs: l.Structs}
	s, _ := table.Struct(t.Spelling)
	var floats []string
	for _, field := range s.Fields {
		if class := field.Type.Class; class == wrappers.Float32 || class == wrappers.Float64 {
			floats = append(floats, fmt.Sprintf(", %s[%d] at %d", class, field.Count, field.Offset))
		}
	}
	return fmt.Sprintf("struct{%d bytes aligned to %d%s}", s.Size, s.Align, strings.Join(floats, ""))
}
