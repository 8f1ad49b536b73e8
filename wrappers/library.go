package wrappers

import (
	"bytes"
	"cmp"
	"embed"
	"fmt"
	"io/fs"
	"strings"

	"gpublame/internal/cbuild"
)

//go:embed preload
var handWritten embed.FS

// Numbered lists the functions of the tables in the order that the library
// numbers them, from 1.
func Numbered(tables []Table) []Function {
	var functions []Function
	for _, table := range tables {
		functions = append(functions, table.Functions...)
	}
	return functions
}

// BuildLibrary returns the path of the library that record preloads, compiling
// it unless it is cached. The tables are those of Select.
func BuildLibrary(tables []Table) (string, error) {
	files, err := preloadFiles()
	if err != nil {
		return "", err
	}
	return flavor{
		name: "library", fileName: "libgpublame.so", header: "wrapper.h", files: files, body: recordingBody, forwardsLibraries: true,
	}.build(tables)
}

// preloadFiles returns the hand-written sources with these names, or all of them.
func preloadFiles(names ...string) (map[string][]byte, error) {
	sources, err := fs.Sub(handWritten, "preload")
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		return cbuild.Files(sources)
	}
	files := map[string][]byte{}
	for _, name := range names {
		if files[name], err = fs.ReadFile(sources, name); err != nil {
			return nil, err
		}
	}
	return files, nil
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
