package wrappers

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// effects are the C statements that a tracing wrapper runs beside writing its records.
type effects struct{ before, onSuccess string }

// HasTraceEffects reports whether a trace depends on a function's calls even when
// it does not show them: they name kernels, load modules, or bring bytes to the host.
func (t *Table) HasTraceEffects(f Function) bool { return t.effectsOf(f) != effects{} }

func (t *Table) effectsOf(f Function) effects {
	base := BaseName(f.Name)
	found := effects{onSuccess: t.capabilityStatement(base, f)}
	if t.Kind != Driver {
		return found
	}
	var route operands
	route.findStream(t, f)
	switch kernel, takesKernel := f.paramOfType("CUfunction"); {
	case strings.HasPrefix(base, "cuModuleLoad"), strings.HasPrefix(base, "cuLibraryLoad"), strings.HasPrefix(base, "cuLinkAdd"):
		found.before = imageStatement(f)
	case strings.HasPrefix(base, "cuMemcpy"):
		found.onSuccess = t.copyStatement(f, route.stream)
	case base == "cuStreamSynchronize":
		found.onSuccess = fmt.Sprintf("gb_trace_synchronized(&call, %s);", route.stream)
	case strings.HasPrefix(base, "cuLaunch") && takesKernel:
		found.onSuccess = fmt.Sprintf("gb_trace_launched(&call, %s);", kernel)
	case slices.Contains([]string{"cuModuleUnload", "cuLibraryUnload", "cuCtxDestroy", "cuDevicePrimaryCtxReset", "cuDevicePrimaryCtxRelease"}, base):
		found.onSuccess = "gb_trace_unloaded();"
	}
	return found
}

func imageStatement(f Function) string {
	if image, ok := f.paramNamed("image", "fatCubin", "code", "data"); ok {
		size, _ := f.paramNamed("size")
		return fmt.Sprintf("gb_trace_image(%s, %s);", image, cmp.Or(size, "0"))
	}
	if path, ok := f.paramNamed("fname", "fileName", "path"); ok {
		return fmt.Sprintf("gb_trace_image_file(%s);", path)
	}
	return ""
}

func (t *Table) copyStatement(f Function, stream string) string {
	if !f.Takes("CUstream") {
		stream = "0"
	}
	const statement = "gb_trace_copied(&call, &(struct gb_rows){%s, %s, %s, %s, %s, %s}, %s);"
	if bytes, ok := f.paramNamed("ByteCount"); ok {
		if to, ok := f.paramNamed("dstHost", "dst"); ok {
			return fmt.Sprintf(statement, word(to), bytes, "1", "0", "1", "0", stream)
		}
	}
	pointer, ok := f.paramNamed("pCopy")
	if !ok {
		return ""
	}
	layout, _ := t.Struct(f.Params[0].Type.Pointee.Spelling)
	read := func(name, otherwise string) string {
		if _, ok := layout.field(name); !ok {
			return otherwise
		}
		return layout.read("copy", name)
	}
	pitch := read("dstPitch", "0")
	slicePitch := pitch + " * " + read("dstHeight", "0")
	first := fmt.Sprintf("host + %s + %s * %s + %s * %s", read("dstXInBytes", "0"), read("dstY", "0"), pitch, read("dstZ", "0"), slicePitch)
	return fmt.Sprintf("const char *copy = %s; uint64_t host = copy ? %s : 0; if (host) ", pointer, layout.copyEnd("dst")) +
		fmt.Sprintf(statement, first, read("WidthInBytes", "0"), read("Height", "1"), pitch, read("Depth", "1"), slicePitch, stream)
}

// capabilityStatement covers each way to ask for a device's compute capability.
func (t *Table) capabilityStatement(base string, f Function) string {
	const statement = "gb_trace_capability(%s, %s);"
	param := func(index int) string { return variable(f.Params[index]) }
	switch base {
	case "cuDeviceComputeCapability":
		return fmt.Sprintf(statement, param(0), param(1))
	case "nvmlDeviceGetCudaComputeCapability":
		return fmt.Sprintf(statement, param(1), param(2))
	case "cuDeviceGetAttribute", "cudaDeviceGetAttribute":
		const major, minor = 75, 76
		ifAsked := func(attribute int) string { return fmt.Sprintf("%s == %d ? %s : NULL", param(1), attribute, param(0)) }
		return fmt.Sprintf(statement, ifAsked(major), ifAsked(minor))
	case "cudaGetDeviceProperties":
		layout, _ := t.Struct(f.Params[0].Type.Pointee.Spelling)
		address := func(name string) string {
			field, _ := layout.field(name)
			return fmt.Sprintf("(char *)%s + %d", param(0), field.Offset)
		}
		return fmt.Sprintf("if (%s) "+statement, param(0), address("major"), address("minor"))
	}
	return ""
}
