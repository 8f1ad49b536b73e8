package wrappers

import (
	"cmp"
	"fmt"
	"strings"
)

// Size returns the bytes of a scalar, and 0 for any other class.
func (c Class) Size() int {
	switch c {
	case Int8, Uint8:
		return 1
	case Int16, Uint16:
		return 2
	case Int32, Uint32, Float32:
		return 4
	case Int64, Uint64, Float64, Pointer:
		return 8
	}
	return 0
}

// signature is a function's type, in C types that travel exactly as the header's do.
type signature struct {
	result, parameters, arguments string
	types                         []string // of the parameters
	structs                       []string // the definitions that it needs
}

func (t *Table) signature(function Function) (s signature, err error) {
	if s.result, err = s.cType(t, function.Result); err != nil {
		return s, err
	}
	var parameters, arguments []string
	for _, param := range function.Params {
		cType, err := s.cType(t, param.Type)
		if err != nil {
			return s, err
		}
		s.types = append(s.types, cType)
		parameters, arguments = append(parameters, cType+" "+variable(param)), append(arguments, variable(param))
	}
	s.parameters, s.arguments = cmp.Or(strings.Join(parameters, ", "), "void"), strings.Join(arguments, ", ")
	return s, nil
}

// passRegisters is for a function with no known parameters. Before C23, f() may take any.
func (s *signature) passRegisters() {
	s.parameters = "long i0, long i1, long i2, long i3, long i4, long i5, double f0, double f1, double f2, double f3, double f4, double f5, double f6, double f7"
	s.arguments = "i0, i1, i2, i3, i4, i5, f0, f1, f2, f3, f4, f5, f6, f7"
}

// variable names a parameter so that it cannot clash with a wrapper's own names.
func variable(param Param) string { return "p_" + param.Name }

// stackBytes is at least what a function's arguments take on the stack.
func (t *Table) stackBytes(function Function) (size int) {
	for _, param := range function.Params {
		size += 8
		if param.Type.Class == Aggregate {
			layout, _ := t.Struct(param.Type.Spelling)
			size += layout.Size + layout.Align
		}
	}
	return size
}

func (s *signature) cType(table *Table, t Type) (string, error) {
	switch t.Class {
	case Void:
		return "void", nil
	case Int8, Int16, Int32, Int64:
		return "int" + string(t.Class[1:]) + "_t", nil
	case Uint8, Uint16, Uint32, Uint64:
		return "uint" + string(t.Class[1:]) + "_t", nil
	case Float32:
		return "float", nil
	case Float64:
		return "double", nil
	case Pointer:
		return "void *", nil
	}
	layout, ok := table.Struct(t.Spelling)
	if !ok {
		return "", fmt.Errorf("%s is passed by value, so it needs a struct line", t.Spelling)
	}
	if err := layout.CheckPassable(); err != nil {
		return "", err
	}
	x86Code, x86 := layout.x86Members()
	arm64Code, arm64 := layout.arm64Members()
	name := fmt.Sprintf("struct gb_%s_%s_%d_%d", x86Code, arm64Code, layout.Size, layout.Align)
	s.structs = append(s.structs, fmt.Sprintf("struct __attribute__((packed, aligned(%d))) %s {\n#ifdef __aarch64__\n  %s\n#else\n  %s\n#endif\n};\n",
		layout.Align, name[len("struct "):], arm64, x86))
	return name, nil
}

// Up to this size a struct travels in registers, which its fields' types choose.
const registerBytes = 16

// CheckPassable returns an error if no wrapper can pass the struct on by value.
func (s Struct) CheckPassable() error {
	const mostBytes, mostAlign = 32 << 10, 64
	switch {
	case s.Size == 0 || s.Size <= registerBytes && len(s.Fields) == 0:
		return fmt.Errorf("%s is passed by value, but has no fields", s.Name)
	case s.Size%s.Align != 0:
		return fmt.Errorf("the size of %s is not a multiple of its alignment", s.Name)
	case s.Size > mostBytes || s.Align > mostAlign:
		return fmt.Errorf("%s is passed by value, but is over %d bytes long or aligned to more than %d", s.Name, mostBytes, mostAlign)
	}
	return nil
}

// x86Members returns those of a C struct that the System V ABI treats like this
// one, and a code that tells it from others of its size.
func (s Struct) x86Members() (code, members string) {
	if s.Size > registerBytes {
		return "bytes", fmt.Sprintf("char bytes[%d]; ", s.Size)
	}
	const empty, floats, integers = 0, 1, 2
	var words [registerBytes / 8]int
	for _, field := range s.Fields {
		size, kind := field.Type.Class.Size(), integers
		if field.Offset%size != 0 { // which puts it all on the stack
			return "unaligned", fmt.Sprintf("char first; short second; char rest[%d]; ", s.Size-3)
		}
		if field.Type.Class == Float32 || field.Type.Class == Float64 {
			kind = floats
		}
		for at := field.Offset; at < field.Offset+field.Count*size; at += size {
			words[at/8] = max(words[at/8], kind)
		}
	}
	for i, kind := range words {
		switch size := min(s.Size-8*i, 8); kind {
		case floats:
			members += fmt.Sprintf("float word%d[%d]; ", i, size/4)
		case integers:
			members += fmt.Sprintf("char word%d[%d]; ", i, size)
		case empty: // padding takes no register
		}
	}
	return fmt.Sprintf("words%d%d", words[0], words[1]), members
}

// arm64Members is x86Members for the AAPCS64. A struct that is all filled by up to four floats,
// or doubles, travels in a vector register each. Of any other, only the size counts.
func (s Struct) arm64Members() (code, members string) {
	const mostFloats = 4
	for class, cType := range map[Class]string{Float32: "float", Float64: "double"} {
		size, filled := class.Size(), 0
		for _, field := range s.Fields {
			if field.Type.Class != class || field.Offset%size != 0 || s.Size > mostFloats*size {
				filled = 0
				break
			}
			filled |= (1<<field.Count - 1) << (field.Offset / size)
		}
		if filled != 0 && s.Size%size == 0 && filled == 1<<(s.Size/size)-1 {
			return cType, fmt.Sprintf("%s values[%d];", cType, s.Size/size)
		}
	}
	return "bytes", fmt.Sprintf("char bytes[%d];", s.Size)
}

// SizeOf returns the size of a value in bytes, or 0 if it has none or it is not known.
func (t *Table) SizeOf(value Type) int {
	if value.Class != Aggregate {
		return value.Class.Size()
	}
	layout, _ := t.Struct(value.Spelling)
	return layout.Size
}
