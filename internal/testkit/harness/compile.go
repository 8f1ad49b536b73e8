package harness

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"gpublame/internal/simulation"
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
	headers, err := filepath.Glob(filepath.Join(filepath.Dir(path), "*.h"))
	if err != nil {
		t.Fatal(err)
	}
	files := map[string][]byte{}
	for _, path := range append(headers, path) {
		files[filepath.Base(path)] = ReadFile(t, path)
	}
	return CompileFiles(t, strings.TrimSuffix(filepath.Base(source), ".c"), files, flags...)
}

// CompileFiles is Compile for sources given by name and content.
func CompileFiles(t testing.TB, name string, files map[string][]byte, flags ...string) string {
	t.Helper()
	program, err := Simulation(t).Compile(name, files, append([]string{"-O2", "-g"}, flags...)...)
	if err != nil {
		t.Fatal(err)
	}
	return program
}

// ReadFile returns the content of a file.
func ReadFile(t testing.TB, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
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
