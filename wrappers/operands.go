package wrappers

import (
	"fmt"
	"slices"
	"strings"
)

// operands are the C fragments that pick out of a driver call's arguments what
// a role may need. They go by types and names alone, so any function can be
// given any role.
type operands struct {
	stream, handle string   // expressions that are safe before the call
	before         string   // statements that replace arguments
	onSuccess      []string // statements; only these may follow pointers
}

// Takes reports whether the function has a parameter of this type.
func (f Function) Takes(spelling string) bool {
	_, found := f.paramOfType(spelling)
	return found
}

func (f Function) paramOfType(spelling string) (string, bool) {
	return f.param(func(p Param) bool { return p.Type.Spelling == spelling })
}

func (f Function) paramNamed(names ...string) (string, bool) {
	return f.param(func(p Param) bool { return slices.Contains(names, p.Name) })
}

func (f Function) hasParams(names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool {
		_, found := f.paramNamed(name)
		return !found
	})
}

func (f Function) param(matches func(Param) bool) (string, bool) {
	i := slices.IndexFunc(f.Params, matches)
	if i < 0 {
		return "", false
	}
	return variable(f.Params[i]), true
}

func word(variable string) string { return "(uint64_t)" + variable }

func findOperands(w wrapper) operands {
	var found operands
	table, f := w.table, w.Function
	found.findStream(table, f)
	switch lookup := w.lookupStatement(); {
	case lookup != "":
		found.add("%s", lookup)
	case strings.HasPrefix(f.Name, "cuMemcpy"):
		found.findTransfers(table, f)
	default:
		found.findHandles(f)
		found.findSettings(table, f)
		found.findHostFunction(table, f)
	}
	return found
}

func (o *operands) add(format string, arguments ...any) {
	o.onSuccess = append(o.onSuccess, fmt.Sprintf(format, arguments...))
}

func (o *operands) findStream(table *Table, f Function) {
	byDefault := "GB_LEGACY_STREAM"
	if strings.HasSuffix(f.Name, "_ptsz") || strings.HasSuffix(f.Name, "_ptds") {
		byDefault = "GB_PER_THREAD_STREAM"
	}
	o.stream = byDefault
	if stream, ok := f.paramOfType("CUstream"); ok {
		o.stream = fmt.Sprintf("gb_stream(%s, %s)", word(stream), byDefault)
	}
	for _, settings := range []string{"CUlaunchConfig", "CUDA_LAUNCH_PARAMS"} {
		if pointer, ok := f.paramOfType(settings + "*"); ok {
			layout, _ := table.Struct(settings)
			o.add("if (%s) call.operands.stream = gb_stream(%s, %s);", pointer, layout.read(pointer, "hStream"), byDefault)
		}
	}
}

func (o *operands) findHandles(f Function) {
	var handles []string
	for _, spelling := range []string{"CUevent", "CUfunction", "CUgraph", "CUgraphExec", "CUcontext"} {
		if handle, ok := f.paramOfType(spelling); ok {
			handles = append(handles, word(handle))
		}
	}
	// What a free is given.
	if len(handles) == 0 && len(f.Params) > 0 && (f.Params[0].Type.Class == Pointer || strings.HasPrefix(f.Params[0].Type.Spelling, "CUdeviceptr")) {
		handles = append(handles, word(variable(f.Params[0])))
	}
	if len(handles) > 0 {
		o.handle = handles[0]
	}
	if len(handles) > 1 {
		o.add("call.operands.other = %s;", handles[1])
	}
	for _, spelling := range []string{"CUstream*", "CUgraph*", "CUgraphExec*"} {
		if made, ok := f.paramOfType(spelling); ok {
			o.add("if (%s) call.operands.other = gb_field64(%[1]s, 0);", made)
		}
	}
	if flags, ok := f.paramNamed("flags", "Flags"); ok && f.Takes("CUstream*") {
		o.add("call.operands.flags = %s;", flags)
	}
}

// findSettings notes a stream's priority, a pool's memory and attributes, and what makes an event known to other processes.
func (o *operands) findSettings(table *Table, f Function) {
	if priority, ok := f.paramNamed("priority"); ok && f.Takes("CUstream*") {
		// The driver takes lower numbers first, and clamps them to a few below 0.
		o.add("call.operands.flags |= (%s < -127 ? 127 : %[1]s < 0 ? -%[1]s : 0) << 8;", priority)
	}
	if pooled, ok := f.paramOfType("CUdeviceptr*"); ok && f.Takes("CUstream") {
		o.add("call.operands.other = gb_field64(%s, 0);", pooled)
	}
	if BaseName(f.Name) == "cuMemPoolSetAttribute" {
		o.add("gb_pool_was_set(&call, p_attr, p_value);")
	}
	const shared = "CUipcEventHandle"
	layout, _ := table.Struct(shared)
	if handle, ok := f.paramOfType(shared + "*"); ok {
		o.add("call.operands.other = gb_digest(%s, %d);", handle, layout.Size)
	}
	if handle, ok := f.paramOfType(shared); ok {
		opened, _ := f.paramOfType("CUevent*")
		o.add("call.operands.handle = gb_field64(%s, 0), call.operands.other = gb_digest(&%s, %d);", opened, handle, layout.Size)
	}
}

func (o *operands) findTransfers(table *Table, f Function) {
	if bytes, ok := f.paramNamed("ByteCount", "size"); ok {
		end := func(names ...string) string {
			if address, ok := f.paramNamed(names...); ok {
				return word(address)
			}
			return "0"
		}
		o.add("gb_copied(&call, %s, %s, %s);", end("srcHost", "src"), end("dstHost", "dst"), bytes)
		return
	}
	if f.hasParams("srcs", "dsts", "sizes", "count") {
		o.add("for (uint64_t i = 0; i < gb_batch_sample(p_count); i++)")
		o.add("  gb_copied(&call, gb_field64(p_srcs, 8 * i), gb_field64(p_dsts, 8 * i), gb_field64(p_sizes, 8 * i));")
		return
	}
	for _, param := range f.Params {
		layout, ok := table.Struct(strings.TrimSuffix(param.Type.Spelling, "*"))
		if !ok || !strings.HasPrefix(layout.Name, "CUDA_MEMCPY") {
			continue
		}
		count, ok := f.paramNamed("numOps")
		if !ok {
			count = "1"
		}
		o.add("for (uint64_t i = 0; i < gb_batch_sample(%s); i++) {", count)
		o.add("  const char *copy = (const char *)%s + %d * i;", variable(param), layout.Size)
		o.add("  gb_copied(&call, %s, %s, %s);", layout.copyEnd("src"), layout.copyEnd("dst"), layout.copyBytes())
		o.add("}")
	}
}

func (s Struct) field(name string) (Field, bool) {
	i := slices.IndexFunc(s.Fields, func(f Field) bool { return f.Name == name })
	if i < 0 {
		return Field{}, false
	}
	return s.Fields[i], true
}

// read gives the value of a field of the struct at pointer. A missing field
// gives C that does not compile, and says why.
func (s Struct) read(pointer, name string) string {
	field, ok := s.field(name)
	if !ok {
		return s.Name + "_has_no_field_" + name
	}
	if field.Type.Class == Int32 || field.Type.Class == Uint32 {
		return fmt.Sprintf("gb_field32(%s, %d)", pointer, field.Offset)
	}
	return fmt.Sprintf("gb_field64(%s, %d)", pointer, field.Offset)
}

func (s Struct) copyEnd(side string) string {
	if _, isBatch := s.field(side + ".type"); isBatch {
		const pointerOperand = 1
		return fmt.Sprintf("%s == %d ? %s : 0", s.read("copy", side+".type"), pointerOperand, s.read("copy", side+".op.ptr.ptr"))
	}
	return fmt.Sprintf("gb_copy_end(%s, %s, %s)", s.read("copy", side+"MemoryType"), s.read("copy", side+"Host"), s.read("copy", side+"Device"))
}

func (s Struct) copyBytes() string {
	var factors []string
	for _, name := range []string{"WidthInBytes", "Height", "Depth", "extent.width", "extent.height", "extent.depth"} {
		if _, ok := s.field(name); ok {
			factors = append(factors, s.read("copy", name))
		}
	}
	return strings.Join(factors, " * ")
}
