package wrappers_test

import (
	"debug/elf"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gpublame/internal/testkit/harness"
	"gpublame/wrappers"
)

func TestMain(m *testing.M) { harness.Main(m) }

func openELF(t *testing.T, path string) *elf.File {
	t.Helper()
	file, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	return file
}

func builtLibrary(t *testing.T) (string, *elf.File) {
	t.Helper()
	path, err := wrappers.BuildLibrary(wrappers.Tables())
	if err != nil {
		t.Fatal(err)
	}
	return path, openELF(t, path)
}

func exports(t *testing.T, file *elf.File) []elf.Symbol {
	t.Helper()
	symbols, err := file.DynamicSymbols()
	if err != nil {
		t.Fatal(err)
	}
	// The absolute ones are the names of versions.
	return slices.DeleteFunc(symbols, func(s elf.Symbol) bool { return s.Section == elf.SHN_UNDEF || s.Section == elf.SHN_ABS })
}

func TestTheLibraryExportsOnlyWrappersAndHooks(t *testing.T) {
	harness.SkipSanitized(t, "exports symbols of its own")
	_, library := builtLibrary(t)
	exported := map[string]elf.Symbol{}
	for _, symbol := range exports(t, library) {
		exported[symbol.Name+"@"+symbol.Version] = symbol
	}
	for _, table := range wrappers.Tables() {
		for _, function := range table.Functions {
			name := function.Name + "@GPUBLAME"
			if table.Kind == wrappers.Runtime {
				name = function.Name + "@" + table.Releases[0].Soname
			}
			if symbol, ok := exported[name]; !ok || !symbol.VersionIndex.IsHidden() {
				t.Errorf("%s: exported = %t; want it exported, and hidden from dlsym", name, ok)
			}
			delete(exported, name)
		}
	}
	hooks := []string{"InitializeInjectionNvtx2", "__gmon_start__"}
	const autogradHook = "_ZN5torch8autograd6Engine7execute"
	for _, name := range []string{"libc.so.6", "libdl.so.2", "libpthread.so.0"} {
		path := strings.TrimSpace(harness.Bare(t, "cc", "-print-file-name="+name).Succeed().Stdout)
		for _, symbol := range exports(t, openELF(t, path)) {
			hooks = append(hooks, symbol.Name)
		}
	}
	for name, symbol := range exported {
		isHook := slices.Contains(hooks, symbol.Name) || strings.HasPrefix(symbol.Name, autogradHook) ||
			strings.HasPrefix(symbol.Name, "cupti") && strings.HasPrefix(symbol.Version, "libcupti.so.") && symbol.VersionIndex.IsHidden()
		if !isHook || elf.ST_TYPE(symbol.Info) != elf.STT_FUNC {
			t.Errorf("%s is exported, but is neither a wrapper nor a hook", name)
		}
	}
}

func TestTheLibraryNeedsOnlyGlibcsPublicSymbols(t *testing.T) {
	harness.SkipSanitized(t, "is a library more")
	_, library := builtLibrary(t)
	needed, err := library.ImportedLibraries()
	if err != nil || !slices.Contains(needed, "libc.so.6") {
		t.Fatalf("the library needs %q, %v; want libc", needed, err)
	}
	for _, name := range needed {
		if !regexp.MustCompile(`^(libc|libdl|libpthread|librt|ld-linux.*)\.so`).MatchString(name) {
			t.Errorf("the library needs %s", name)
		}
	}
	imported, err := library.ImportedSymbols()
	if err != nil {
		t.Fatal(err)
	}
	for _, symbol := range imported {
		if !strings.HasPrefix(symbol.Version, "GLIBC_2.") {
			t.Errorf("the library imports %s, of version %q", symbol.Name, symbol.Version)
		}
	}
}

func TestTheLibraryAsksLittleOfEachThread(t *testing.T) {
	const mostThreadLocalBytes = 512
	_, library := builtLibrary(t)
	for _, segment := range library.Progs {
		if segment.Type == elf.PT_TLS && segment.Memsz > mostThreadLocalBytes {
			t.Errorf("thread-local data takes %d bytes, want at most %d", segment.Memsz, mostThreadLocalBytes)
		}
		if segment.Flags&elf.PF_X != 0 && segment.Flags&elf.PF_W != 0 {
			t.Errorf("the segment %v is both writable and executable", segment.Type)
		}
	}
}

// A process that outlives the run, or was started by hand, has the library but no collector.
func TestWithoutACollectorTheLibraryOnlyPassesCallsOn(t *testing.T) {
	path, _ := builtLibrary(t)
	program := harness.Compile(t, "cases/runtime.c", append(harness.Simulation(t).LinkSharedRuntime(), "-DWITHOUT_DRIVER")...)
	if run := harness.Bare(t, program, "every_wait").With("LD_PRELOAD=" + path).Succeed(); run.Stdout+run.Stderr != "" {
		t.Errorf("got %v, want no output", run)
	}
}
