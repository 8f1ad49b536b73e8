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
// reading gives the description. A symbol that is called in two ways is omitted,
// since a description could be right for only one.
func Merge(readings ...Library) Library {
	merged := Library{Enumerators: map[string]int64{}}
	for _, reading := range slices.Backward(readings) {
		merged.Functions = wrappers.Union(reading.Functions, merged.Functions)
		merged.Structs = wrappers.Union(reading.Structs, merged.Structs)
		merged.Omitted = wrappers.Union(reading.Omitted, merged.Omitted)
		merged.Enums = wrappers.Union(withValuesOf(reading.Enums, &merged.Table), merged.Enums)
		maps.Copy(merged.Enumerators, reading.Enumerators)
	}
	// The comparison is with the merged layouts, since a struct's name may have
	// passed to another layout while an old symbol still takes it.
	var disputed []wrappers.Omission
	for _, reading := range readings {
		for _, function := range reading.Functions {
			kept, _ := merged.Function(function.Name)
			if ours, theirs := merged.convention(kept), reading.convention(function); ours != theirs {
				disputed = append(disputed, wrappers.Omission{Name: function.Name, Reason: fmt.Sprintf("it has two signatures: %s and %s", ours, theirs)})
			}
		}
	}
	merged.Omitted = wrappers.Union(merged.Omitted, disputed)
	merged.Functions = slices.DeleteFunc(merged.Functions, func(function wrappers.Function) bool {
		return slices.ContainsFunc(merged.Omitted, func(o wrappers.Omission) bool { return o.Name == function.Name })
	})
	return merged
}

// withValuesOf adds to enumerations the values that only their older namesakes have.
func withValuesOf(enums []wrappers.Enum, older *wrappers.Table) []wrappers.Enum {
	enums = slices.Clone(enums)
	for i, enum := range enums {
		namesake, _ := older.Enum(enum.Name)
		for _, old := range namesake.Values {
			if !slices.ContainsFunc(enum.Values, func(v wrappers.EnumValue) bool { return v.Value == old.Value }) {
				enums[i].Values = append(slices.Clip(enums[i].Values), old)
			}
		}
	}
	return enums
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
		// An enumeration turns signed when it gains a negative value.
		return strings.Replace(string(t.Class), "u", "i", 1)
	}
	s, _ := l.Struct(t.Spelling)
	var floats []string
	for _, field := range s.Fields {
		if class := field.Type.Class; class == wrappers.Float32 || class == wrappers.Float64 {
			floats = append(floats, fmt.Sprintf(", %s[%d] at %d", class, field.Count, field.Offset))
		}
	}
	return fmt.Sprintf("struct{%d bytes aligned to %d%s}", s.Size, s.Align, strings.Join(floats, ""))
}
