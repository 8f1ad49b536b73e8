package wrappers

// Table lists the functions of one library, as its headers declare them.
type Table struct {
	Name string // "driver", "runtime12", "runtime13"
	// SymbolVersion is the ELF version of the library's symbols, if they have one.
	SymbolVersion string
	Functions     []Function // by name
	Structs       []Struct   // by name
}

// Function is one exported symbol: cuMemcpyDtoH_v2_ptds, say.
type Function struct {
	Name   string
	Result Type
	Params []Param
	// CUPTIID is the function's callback id in CUPTI's driver domain, or 0.
	CUPTIID uint32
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
