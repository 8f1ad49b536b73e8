package harness

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"gpublame/internal/simulation"
	"gpublame/internal/testkit/fixture"
)

// Simulation builds the simulated driver, CUPTI and runtime, or finds them cached.
func Simulation(t testing.TB) simulation.Installation {
	t.Helper()
	simulation, err := simulation.Build()
	if err != nil {
		t.Fatal(err)
	}
	return simulation
}

// CC returns the C compiler that gpublame uses.
func CC() string { return cmp.Or(os.Getenv("CC"), "cc") }

// Compile builds a C file of testdata/programs, with the headers beside it, and
// returns the result's path. That is in a cache, and must not be changed. The
// flags follow -O2 -g, so they can override those, and say what to link.
func Compile(t testing.TB, source string, flags ...string) string {
	t.Helper()
	path := Path(t, "testdata", "programs", source)
	files := headersIn(t, filepath.Dir(path))
	files[filepath.Base(path)] = ReadFile(t, path)
	return CompileFiles(t, strings.TrimSuffix(filepath.Base(source), ".c"), files, flags...)
}

func headersIn(t testing.TB, folder string) map[string][]byte {
	paths, _ := filepath.Glob(filepath.Join(folder, "*.h"))
	files := map[string][]byte{}
	for _, path := range paths {
		files[filepath.Base(path)] = ReadFile(t, path)
	}
	return files
}

// CompileFiles is Compile for sources given by name and content. Any may include those of testdata/programs/common.
func CompileFiles(t testing.TB, name string, files map[string][]byte, flags ...string) string {
	t.Helper()
	all := headersIn(t, Path(t, "testdata", "programs", "common"))
	maps.Copy(all, files)
	program, err := Simulation(t).Compile(name, all, slices.Concat([]string{"-O2", "-g"}, flags)...)
	if err != nil {
		t.Fatal(err)
	}
	return program
}

// ReadFile returns the content of a file.
func ReadFile(t testing.TB, path string) []byte {
	t.Helper()
	return fixture.Read(t, path)
}

// WriteFile creates a file that can be run, and returns its path.
func WriteFile(t testing.TB, folder, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(folder, name)
	// A child that another test forks meanwhile would hold the file open for
	// writing, and running it would fail with ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := os.WriteFile(path, content, 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}
