package python

import (
	"encoding/json"
	"path/filepath"
	"testing"

	"gpublame/internal/testkit/harness"
)

func TestOffsetsAreThoseOfTheInterpretersHeaders(t *testing.T) {
	eachPython(t, func(t *testing.T, python interpreter) {
		python.needHeaders(t)
		files := map[string][]byte{"layout.c": harness.ReadFile(t, testdata(t, "layout.c"))}
		for _, name := range []string{"shared/shared.h", "record/python/python_shared.h", "record/python/python_layout.h"} {
			files[filepath.Base(name)] = harness.ReadFile(t, harness.Path(t, "wrappers", "c", name))
		}
		internal := filepath.Join(python.Include, "internal")
		library := harness.CompileFiles(t, "layout", files, "-shared", "-fPIC",
			"-isystem", python.Include, "-isystem", internal, "-isystem", filepath.Join(internal, "mimalloc"))
		run := harness.Bare(t, python.Path, "-c", "import ctypes, sys; ctypes.PyDLL(sys.argv[1]).check()", library).Succeed()
		if run.Stdout != "checked\n" {
			t.Error(run.Stdout)
		}
	})
}

func TestLineTablesAreReadAsPythonReadsThem(t *testing.T) {
	eachPython(t, func(t *testing.T, python interpreter) {
		var codes []struct {
			Minor, First int32
			Table        []byte
			Lines        []int // by instruction; not positive where there is none
		}
		run := harness.Bare(t, python.Path, "-I", testdata(t, "lines.py")).Succeed()
		if err := json.Unmarshal([]byte(run.Stdout), &codes); err != nil || len(codes) < 100 {
			t.Fatalf("got %d line tables, and %v", len(codes), err)
		}
		for _, code := range codes {
			for i, want := range code.Lines {
				if got, _ := (lineTable{code.Minor, code.First, code.Table}).line(2 * i); got != want && (want > 0 || got <= 0) {
					t.Fatalf("instruction %d of the code from line %d is on line %d, want %d", i, code.First, got, want)
				}
			}
		}
	})
}
