package wrappers_test

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gpublame/internal/testkit/harness"
	"gpublame/wrappers"
)

// echoType spells a type in C, and not as the wrappers do.
func echoType(table *wrappers.Table, t wrappers.Type, declarations map[string]string) string {
	switch t.Class {
	case wrappers.Void:
		return "void"
	case wrappers.Pointer:
		return "void *"
	case wrappers.Float32:
		return "float"
	case wrappers.Float64:
		return "double"
	case wrappers.Aggregate:
		layout, _ := table.Struct(t.Spelling)
		if slices.ContainsFunc(layout.Fields, func(f wrappers.Field) bool { return f.Type.Class[0] == 'f' }) {
			return echoFields(layout, declarations)
		}
		name := fmt.Sprintf("struct words_%d_%d", layout.Size, layout.Align)
		word := min(layout.Align, 8)
		declarations[name] = fmt.Sprintf("%s { _Alignas(%d) uint%d_t words[%d]; };\n", name, layout.Align, 8*word, layout.Size/word)
		return name
	}
	return strings.NewReplacer("i", "int", "u", "uint").Replace(string(t.Class)) + "_t"
}

// echoFields overlays one struct a field, so that the compiler itself decides how they travel.
func echoFields(layout wrappers.Struct, declarations map[string]string) string {
	name, members := "union of_"+strings.ReplaceAll(layout.Name, " ", "_"), ""
	for i, field := range layout.Fields {
		cType, before := echoType(nil, field.Type, nil), ""
		if field.Offset > 0 {
			// Floats before a field leave the choice of register to the field that is really there.
			before = fmt.Sprintf("float floats[%d]; ", field.Offset/4)
			if field.Type.Class == wrappers.Float64 {
				before = fmt.Sprintf("double doubles[%d]; ", field.Offset/8)
			}
		}
		members += fmt.Sprintf("struct __attribute__((packed)) { %s%s value[%d]; } field%d; ", before, cType, field.Count, i)
	}
	declarations[name] = fmt.Sprintf("%s { %s} __attribute__((aligned(%d)));\n", name, members, layout.Align)
	return name
}

// echoSources returns a library with a table's functions, and one that calls them
// by symbol and, unless they are the runtime's, by what dlsym gives.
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
		if table.Kind == wrappers.Injected {
			id = function.Name
		}
		prototype := fmt.Sprintf("%s %s(%s)", result, function.Name, cmp.Or(strings.Join(parameters, ", "), "void"))
		form := map[bool]string{true: "_VOID"}[result == "void"]
		fmt.Fprintf(&definitions, "%s { ECHO%s(%q, %s, %s); }\n", prototype, form, id, result, strings.Join(receipts, "; "))
		fmt.Fprintf(&callers, "%s;\nstatic void call_%s(__typeof__(%[2]s) *function) { CALL%s(%q, %s, %s, function(%s)); }\n",
			prototype, function.Name, form, id, result, strings.Join(sendings, "; "), strings.Join(arguments, ", "))
		if table.Kind == wrappers.Injected {
			fmt.Fprintf(&calls, "CALL_INJECTED(call_%s, %d, %d);\n", function.Name, function.CUPTIID>>8, function.CUPTIID&0xff)
			continue
		}
		fmt.Fprintf(&calls, "call_%s(%[1]s);\n", function.Name)
		if table.Kind != wrappers.Runtime {
			fmt.Fprintf(&calls, "call_%s(dlsym(handle, %[1]q));\n", function.Name)
		}
	}
	preamble := "#include \"echo.h\"\n" + strings.Join(slices.Sorted(maps.Values(declarations)), "")
	return preamble + definitions.String(), fmt.Sprintf("%s%svoid call_all(void *handle) {\n(void)handle;\n%s}\n", preamble, &callers, &calls)
}

// echoProgram is a command that calls every function of some tables twice in each way.
type echoProgram struct {
	command     []string
	libraryPath string
	calls       float64
}

// buildEcho gives the libraries symbol versions where NVIDIA's have them.
func buildEcho(t *testing.T, tables []wrappers.Table) echoProgram {
	t.Helper()
	compile := func(name, source string, flags ...string) string {
		files := map[string][]byte{"generated.c": []byte(source), "echo.h": harness.ReadFile(t, harness.Path(t, "testdata/programs/cases/echo.h"))}
		return harness.CompileFiles(t, name, files, append(flags, "-O0", "-g0", "-shared", "-fPIC", "-fno-asynchronous-unwind-tables", "-ldl")...)
	}
	echo := echoProgram{command: []string{harness.Compile(t, "cases/echo.c", "-rdynamic", "-ldl")}, libraryPath: "LD_LIBRARY_PATH="}
	for _, table := range tables {
		soname, versions := table.Releases[0].Soname, ",--default-symver"
		if slices.Contains([]string{"driver", "nvml", "nccl"}, table.Name) {
			versions = ""
		}
		librarySource, callerSource := echoSources(&table)
		library := compile(soname, librarySource, "-Wl,-soname,"+soname+versions)
		echo.command, echo.libraryPath = append(echo.command, compile("caller.so", callerSource, library)), echo.libraryPath+filepath.Dir(library)+":"
		echo.calls += float64(2 * len(table.Functions))
		if table.Kind != wrappers.Runtime && table.Kind != wrappers.Injected {
			echo.calls += float64(2 * len(table.Functions))
		}
	}
	echo.libraryPath = strings.TrimSuffix(echo.libraryPath, ":")
	if alone := harness.Bare(t, echo.command[0], echo.command[1:]...).With(echo.libraryPath).Succeed().Printed(t, "wrapped"); alone != 0 {
		t.Fatalf("%g calls were wrapped without gpublame", alone)
	}
	return echo
}

// The program has the driver and both runtimes loaded at once.
//
//gpublame:also arm64
func TestEveryWrapperPassesArgumentsResultAndErrnoUnchanged(t *testing.T) {
	harness.Slow(t)
	echo := buildEcho(t, wrappers.Tables())
	calls := echo.calls
	// The library asks this just before a call that makes work, and would be taken for the call itself.
	const except = "\ncuDeviceGetCount = flagged\ncudaGetDeviceCount = flagged"
	for list, share := range map[string]struct{ least, most float64 }{
		"": {0.8, 1}, "!*": {1, 1}, "* = copy" + except: {1, 1}, "* = launch" + except: {1, 1}, "* = poll": {1, 1}, "*": {0, 0.5},
	} {
		t.Run("skip list "+strings.TrimSuffix(list, except), func(t *testing.T) {
			if list != "" {
				harness.SkipSanitized(t, "makes no tail calls")
			}
			file := harness.WriteFile(t, t.TempDir(), "list.txt", []byte(list))
			wrapped := harness.Record(t, append([]string{"--skip-list", file}, echo.command...)...).With(echo.libraryPath).Succeed().Printed(t, "wrapped")
			if wrapped < share.least*calls || wrapped > share.most*calls {
				t.Errorf("%g of %g calls came from a wrapper, want a share of %g to %g", wrapped, calls, share.least, share.most)
			}
		})
	}
}

func chosen(t *testing.T, choices ...string) []wrappers.Table {
	t.Helper()
	tables, err := wrappers.Choose(nil, choices)
	if err != nil {
		t.Fatal(err)
	}
	return tables
}

func libraryTables(t *testing.T, choices ...string) []wrappers.Table {
	t.Helper()
	return slices.DeleteFunc(chosen(t, choices...), func(table wrappers.Table) bool { return table.Kind != wrappers.Library })
}

//gpublame:also arm64
func TestEveryLibrarysCallsPassUnchanged(t *testing.T) {
	harness.Slow(t)
	echo := buildEcho(t, libraryTables(t, "all", "nvblas"))
	for choice, want := range map[string]float64{
		"all,nvblas": echo.calls,
		"all":        echo.calls - float64(4*wrappers.CountFunctions(libraryTables(t, "nvblas"))),
	} {
		run := harness.Record(t, append([]string{"--wrap", choice}, echo.command...)...).With(echo.libraryPath).Succeed()
		if wrapped := run.Printed(t, "wrapped"); wrapped != want {
			t.Errorf("with --wrap %s, %g calls came from a wrapper, want %g", choice, wrapped, want)
		}
	}
}

// These wrappers have the tables' signatures, where record's for a library need none.
//
//gpublame:also arm64
func TestEveryStandaloneWrapperPassesItsCallUnchanged(t *testing.T) {
	harness.Slow(t)
	folder, cases := t.TempDir(), harness.Path(t, "testdata/programs/cases")
	harness.WriteFile(t, folder, "hooks.c", harness.ReadFile(t, filepath.Join(cases, "echo_hooks.c")))
	harness.Gpublame(t, "gen", "--wrap", "all,nvblas", "--standalone", folder).Succeed()
	harness.Bare(t, "make", "-j4", "-C", folder, "CPPFLAGS=-I"+cases, "CC="+harness.CC()+" -Wall -Wextra "+os.Getenv("GPUBLAME_CFLAGS")).Succeed()
	// The program knows a wrapper by this name.
	library := filepath.Join(folder, "libgpublame-hooks.so")
	if err := os.Rename(filepath.Join(folder, wrappers.StandaloneLibrary), library); err != nil {
		t.Fatal(err)
	}
	echo := buildEcho(t, chosen(t, "all", "nvblas"))
	run := harness.Bare(t, echo.command[0], echo.command[1:]...).With(echo.libraryPath, "LD_PRELOAD="+library).Succeed()
	if wrapped := run.Printed(t, "wrapped"); wrapped != echo.calls {
		t.Errorf("%g calls came from a wrapper, want %g", wrapped, echo.calls)
	}
}
