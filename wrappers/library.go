package wrappers

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
)

// BuildLibrary returns the path of the library that record preloads, compiling
// it unless it is cached. The tables are those of Select.
func BuildLibrary(tables []Table) (string, error) {
	return flavor{
		name: "library", fileName: "libgpublame.so", header: "wrapper.h", files: sources("shared/...", "record/..."), body: recordingBody, forwardsLibraries: true,
	}.build(tables)
}

func recordingBody(out *bytes.Buffer, w wrapper, route string) {
	var found operands
	if w.table.Kind == Driver {
		found = findOperands(w)
	}
	if route == bySymbol {
		fmt.Fprintf(out, "  gb_type_%d *shortcut = gb_shortcuts[%[1]d];\n  if (shortcut) return shortcut(%s);\n", w.number, w.arguments)
	}
	fmt.Fprintf(out, "  struct gb_call call;\n  gb_type_%d *target = GB_ENTER(&call, %[1]d, %s, %s, %s);\n  if (!target) %s\n",
		w.number, route, cmp.Or(found.stream, "0"), cmp.Or(found.handle, "0"), w.returnIfMissing())
	out.WriteString(found.before)
	if w.table.Kind == Driver && w.returnsStatus() {
		out.WriteString(beforeWork(w, found))
	}
	if w.Result.Class == Void {
		fmt.Fprintf(out, "  target(%s);\n  gb_leave(&call, 0);\n", w.arguments)
		return
	}
	fmt.Fprintf(out, "  %s result = target(%s);\n", w.result, w.arguments)
	status := "0"
	if w.returnsStatus() {
		status = "result"
		if len(found.onSuccess) > 0 {
			fmt.Fprintf(out, "  if (result == 0) {\n    %s\n  }\n", strings.Join(found.onSuccess, "\n    "))
		}
	}
	fmt.Fprintf(out, "  gb_leave(&call, %s);\n  return result;\n", status)
}
