package wrappers_test

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gpublame/internal/harness"
	"gpublame/wrappers"
)

// echoType spells a type in C, and not as the wrappers do.
func echoType(table *wrappers.Table, t wrappers.Type, declarations map[string]string) string {
	switch t.Class {
	case wrappers.Pointer:
		return "void *"
	case wrappers.Float32:
		return "float"
	case wrappers.Float64:
		return "double"
	case wrappers.Aggregate:
		layout, _ := table.Struct(t.Spelling)
		name := fmt.Sprintf("struct words_%d_%d", layout.Size, layout.Align)
		word := min(layout.Align, 8)
		declarations[name] = fmt.Sprintf("%s { _Alignas(%d) uint%d_t words[%d]; };\n", name, layout.Align, 8*word, layout.Size/word)
		return name
	}
	return strings.NewReplacer("i", "int", "u", "uint").Replace(string(t.Class)) + "_t"
}

// echoSources returns a library with a table's functions, and one that calls them
// by symbol, and the driver's also by what dlsym gives.
func echoSources(table *wrappers.Table) (library, caller string) {
	declarations := map[string]string{}
	var definitions, callers, calls strings.Builder
	for _, function := range table.Functions {
		var parameters, arguments, sendings, receipts []string
		for i, param := range function.Params {
			cType, name := echoType(table, param.Type, declarations), fmt.Sprint("a", i)
			parameters, arguments = append(parameters, cType+" "+name), append(arguments, name)
			sendings = append(sendings, fmt.Sprintf("SEND(%s, %s, %t)", cType, name, param.Type.Class == wrappers.Pointer))
			receipts = append(receipts, "RECEIVE("+name+")")
		}
		id, result := table.Name+" "+function.Name, echoType(table, function.Result, declarations)
		prototype := fmt.Sprintf("%s %s(%s)", result, function.Name, cmp.Or(strings.Join(parameters, ", "), "void"))
		fmt.Fprintf(&definitions, "%s { ECHO(%q, %s, %s); }\n", prototype, id, result, strings.Join(receipts, "; "))
		fmt.Fprintf(&callers, "%s;\nstatic void call_%s(__typeof__(%[2]s) *function) { CALL(%q, %s, %s, function(%s)); }\n",
			prototype, function.Name, id, result, strings.Join(sendings, "; "), strings.Join(arguments, ", "))
		fmt.Fprintf(&calls, "call_%s(%[1]s);\n", function.Name)
		if table.SymbolVersion == "" {
			fmt.Fprintf(&calls, "call_%s(dlsym(handle, %[1]q));\n", function.Name)
		}
	}
	preamble := "#include \"echo.h\"\n" + strings.Join(slices.Sorted(maps.Values(declarations)), "")
	return preamble + definitions.String(), fmt.Sprintf("%s%svoid call_all(void *handle) {\n(void)handle;\n%s}\n", preamble, &callers, &calls)
}

// The program has the driver and both runtimes loaded at once.
func TestEveryWrapperPassesArgumentsResultAndErrnoUnchanged(t *testing.T) {
	compile := func(name, source string, flags ...string) string {
		files := map[string][]byte{"generated.c": []byte(source), "echo.h": harness.ReadFile(t, harness.Path(t, "testdata/programs/cases/echo.h"))}
		return harness.CompileFiles(t, name, files, append(flags, "-O0", "-g0", "-shared", "-fPIC", "-ldl")...)
	}
	tables := wrappers.Tables()
	program := harness.Compile(t, "cases/echo.c", "-rdynamic", "-ldl")
	var callers, folders []string
	for _, table := range tables {
		soname, versions := cmp.Or(table.SymbolVersion, "libcuda.so.1"), ""
		if table.SymbolVersion != "" {
			versions = ",--default-symver"
		}
		librarySource, callerSource := echoSources(&table)
		library := compile(soname, librarySource, "-Wl,-soname,"+soname+versions)
		callers, folders = append(callers, compile("caller.so", callerSource, library)), append(folders, filepath.Dir(library))
	}
	path := "LD_LIBRARY_PATH=" + strings.Join(folders, ":")
	if alone := harness.Bare(t, program, callers...).With(path).Succeed().Printed(t, "wrapped"); alone != 0 {
		t.Fatalf("%g calls were wrapped without gpublame", alone)
	}

	calls := float64(2 * (len(wrappers.Numbered(tables)) + len(tables[0].Functions)))
	// The library asks this just before a call that makes work, and would be taken for the call itself.
	const except = "\ncuDeviceGetCount = flagged\ncudaGetDeviceCount = flagged"
	for list, share := range map[string]struct{ least, most float64 }{
		"": {0.8, 1}, "!*": {1, 1}, "* = copy" + except: {1, 1}, "* = launch" + except: {1, 1}, "* = poll": {1, 1}, "*": {0, 0.5},
	} {
		t.Run("skip list "+strings.TrimSuffix(list, except), func(t *testing.T) {
			file := harness.WriteFile(t, t.TempDir(), "list.txt", []byte(list))
			wrapped := harness.Record(t, append([]string{"--skip-list", file, program}, callers...)...).With(path).Succeed().Printed(t, "wrapped")
			if wrapped < share.least*calls || wrapped > share.most*calls {
				t.Errorf("%g of %g calls came from a wrapper, want a share of %g to %g", wrapped, calls, share.least, share.most)
			}
		})
	}
}
