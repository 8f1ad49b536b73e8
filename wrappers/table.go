package wrappers

import (
	"slices"
	"strings"
)

// Table lists the functions of one library, as its headers declare them.
type Table struct {
	Name string // "driver", "runtime12", "cublas"
	Kind Kind
	// Releases are the major versions that the table describes. A runtime's has one.
	Releases  []Release
	Functions []Function // by name, like the lists below
	Structs   []Struct
	Enums     []Enum
	Omitted   []Omission
}

// Kind says how a table's functions are intercepted. The library numbers
// functions in the order of these kinds.
type Kind uint8

// The kinds.
const (
	Driver   Kind = iota
	Runtime       // by versioned symbol
	Library       // by symbol and by dlsym
	Injected      // NVTX, which asks a tool for its functions
)

// Release is a major version of a library.
type Release struct {
	Soname string
	// Versions are the ELF versions of its symbols, besides the soname, which
	// NVIDIA's libraries use as theirs.
	Versions []string
}

// Function is one exported symbol: cuMemcpyDtoH_v2_ptds, say.
type Function struct {
	Name   string
	Result Type
	Params []Param
	// CUPTIID is a driver function's callback id in CUPTI. For NVTX it is
	// 256 times the function's module plus its callback id there.
	CUPTIID uint32
}

// Omission is an exported function that is left alone.
type Omission struct {
	Name, Reason string
}

// Param is a parameter of a function.
type Param struct {
	Name string
	Type Type
}

// Class is how a value is passed.
type Class string

// The classes. Enumerations are Int32 or Uint32; arrays as parameters are Pointer.
const (
	Void      Class = "void"
	Int8      Class = "i8"
	Uint8     Class = "u8"
	Int16     Class = "i16"
	Uint16    Class = "u16"
	Int32     Class = "i32"
	Uint32    Class = "u32"
	Int64     Class = "i64"
	Uint64    Class = "u64"
	Float32   Class = "f32"
	Float64   Class = "f64"
	Pointer   Class = "ptr"
	Aggregate Class = "struct"
)

// Type is the type of a parameter, a result or a field.
type Type struct {
	// Spelling is the header's, without qualifiers or spaces before stars:
	// "CUstream", "CUDA_MEMCPY2D*", "unsigned int", "void**".
	Spelling string
	Class    Class
	// Pointee is what a pointer leads to. A handle and a pointer to a function have none.
	Pointee *Type
	// These describe a pointee: it is const; the parameter was written as an array of it.
	Const, Array bool
}

// Struct is the layout of a struct or union that some function takes or returns
// by value, or through a pointer. Its name is the spelling of that type.
type Struct struct {
	Name        string
	Size, Align int
	Fields      []Field // by offset
}

// Field is a scalar inside a Struct, or an array of Count scalars. Nested
// members have dotted names: "src.op.ptr.ptr".
type Field struct {
	Name   string
	Offset int
	Count  int
	Type   Type
}

// Enum is an enumeration that some type of the table is. Its name is the spelling of that type.
type Enum struct {
	Name   string
	Values []EnumValue // in the header's order
}

// EnumValue is a constant of an Enum.
type EnumValue struct {
	Name  string
	Value int64
}

// Named is what the lists of a table hold.
type Named interface{ Key() string }

// Key returns the name, by which a table sorts its functions.
func (f Function) Key() string { return f.Name }

// Key returns the name, by which a table sorts its structs.
func (s Struct) Key() string { return s.Name }

// Key returns the name, by which a table sorts its enumerations.
func (e Enum) Key() string { return e.Name }

// Key returns the name, by which a table sorts its omissions.
func (o Omission) Key() string { return o.Name }

func find[T Named](sorted []T, name string) (item T, found bool) {
	i, found := slices.BinarySearchFunc(sorted, name, func(item T, name string) int { return strings.Compare(item.Key(), name) })
	if found {
		item = sorted[i]
	}
	return item, found
}

func sortByName[T Named](items []T) {
	slices.SortStableFunc(items, func(a, b T) int { return strings.Compare(a.Key(), b.Key()) })
}

// Union returns the items of all the lists, by name. Of namesakes it keeps the first.
func Union[T Named](lists ...[]T) []T {
	all := slices.Concat(lists...)
	sortByName(all)
	return slices.CompactFunc(all, func(a, b T) bool { return a.Key() == b.Key() })
}

// Function returns the function with this symbol.
func (t *Table) Function(name string) (Function, bool) { return find(t.Functions, name) }

// Struct returns the layout of the type with this spelling.
func (t *Table) Struct(name string) (Struct, bool) { return find(t.Structs, name) }

// Enum returns the constants of the type with this spelling.
func (t *Table) Enum(name string) (Enum, bool) { return find(t.Enums, name) }
