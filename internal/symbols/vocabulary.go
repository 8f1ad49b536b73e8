package symbols

import (
	"slices"
	"strings"
)

// What the names in PyTorch, Thrust, CUB and CUTLASS mean. A name that is not
// known here is taken for an operation, so a gap costs brevity, not meaning.

func isLibrary(namespace string) bool {
	switch namespace {
	case "at", "c10", "at_cuda_detail", "cub", "thrust", "cutlass", "cute", "cuda", "std":
		return true
	}
	return false
}

func isVague(title string) bool {
	switch title {
	case "functor", "type", "kernel", "Kernel", "Kernel2", "static_kernel", "dynamic_kernel":
		return true
	}
	return false
}

// isLiteral recognises 4, -1, true and (Mode)2.
func isLiteral(n name) bool {
	text := n[0].text
	return text == "" || text == "true" || text == "false" || text[0] == '-' || text[0] == '(' || isDigit(text[0])
}

// isElement recognises the types of numbers.
func isElement(n name) bool {
	s := n.last()
	switch text := strings.TrimPrefix(strings.TrimPrefix(s.text, "unsigned "), "signed "); text {
	case "bool", "char", "short", "int", "long", "long long", "__int128", "float", "double", "long double",
		"Half", "BFloat16", "complex", "__half", "half_t", "bfloat16_t", "tfloat32_t", "__nv_bfloat16":
		return s.tail == ""
	default:
		return s.tail == "" && hasAnyPrefix(text, "Float8_", "Float4_", "float_e", "float_ue", "__nv_fp", "qint", "quint")
	}
}

// isPlumbing recognises the types that move data, tune a kernel or wrap a functor.
// Operations among their arguments still count.
func isPlumbing(title string) bool {
	switch title {
	case "void", "array", "Array", "tuple", "pair", "C", "Layout", "device_ptr", "pointer", "use_default", "NullType",
		"OpaqueType", "identity", "__identity", "identity_decomposer_t", "integral_constant", "KeyValuePair",
		"AUnaryFunctor", "BUnaryFunctor", "BinaryFunctor", "ReduceOp", "actor", "composite", "operator_adaptor", "argument", "value",
		"float2", "float4", "double2", "double4", "uint4", "ulonglong2", "offset_t", "tag",
		"GridQueue", "GridEvenShare", "NoPermute", "CollectiveMma", "TiledMMA", "MMA_Atom":
		return true
	}
	lower := strings.ToLower(title)
	return hasAnyPrefix(title, "RowMajor", "ColumnMajor", "LoadWith", "StoreWith", "TensorList", "enable_", "streaming_context", "__nv_dl_", "__nv_hdl_") ||
		slices.ContainsFunc([]string{"iterator", "policy", "offsetcalculator", "tilestate", "wrapper", "metadata", "threadmap", "shape"},
			func(part string) bool { return strings.Contains(lower, part) })
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}
