package symbols

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"gpublame/internal/symbols/elffile"
	"gpublame/internal/testkit/fixture"
)

const source = "testdata/program.cc"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// places runs the program, which is linked at a fixed address.
func places(t testing.TB, program string) map[string]uint64 {
	found := map[string]uint64{}
	for line := range strings.Lines(string(fixture.Run(t, program))) {
		var place string
		var address uint64
		_, err := fmt.Sscan(line, &place, &address)
		must(t, err)
		found[place] = address
	}
	return found
}

func build(t testing.TB, compiler, flags string) (program string, addresses map[string]uint64) {
	program = fixture.Build(t, compiler, "-g -no-pie -ffunction-sections "+flags+" "+source)
	return program, places(t, program)
}

// checkFrames expects all that DWARF can tell.
func checkFrames(t *testing.T, table *Table, addresses map[string]uint64) {
	t.Helper()
	lines := strings.Split(string(fixture.Read(t, source)), "\n")
	path, err := filepath.Abs(source)
	must(t, err)
	at := func(function, comment string) Frame {
		return Frame{Function: function, File: path, Line: 1 + slices.IndexFunc(lines, func(line string) bool {
			return strings.HasSuffix(line, "; // "+comment)
		})}
	}
	for place, want := range map[string][]Frame{
		"main":   {at("main", "main")},
		"nested": {at("outer::Box<int>::open", "open"), at("outer::Hidden::Inner::pass", "pass"), at("outer::nested", "nested")},
		"lambda": {at("outer::with_lambda::{lambda}::operator()", "in lambda"), at("outer::with_lambda", "with_lambda")},
	} {
		got := table.Lookup(addresses[place])
		for i := range got {
			if got[i].SystemName == got[i].Function && place != "main" {
				t.Errorf("pprof would rewrite %q", got[i].Function)
			}
			// clang's mangled name for the lambda.
			got[i].Function, got[i].SystemName = strings.Replace(got[i].Function, "$_0", "{lambda}", 1), ""
		}
		if !slices.Equal(got, want) {
			t.Errorf("Lookup(%s) = %+v, want %+v", place, got, want)
		}
	}
}

func TestInlinedFramesAndLines(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes about a second")
	}
	for _, test := range [][2]string{
		{"g++", "-O0"}, {"g++", "-O2 -gdwarf-5"}, {"g++", "-O2 -gdwarf-4"}, {"g++", "-O2 -gdwarf-2"},
		{"g++", "-O2 -gz"}, {"g++", "-O2 -flto"}, {"g++", "-O2 -gdwarf64"}, {"g++", "-O2 -gdwarf-4 -fdebug-types-section"},
		{"clang++", "-O2 -gdwarf-5"}, {"clang++", "-O2 -gdwarf-4"},
	} {
		t.Run(fmt.Sprint(test), func(t *testing.T) {
			program, addresses := build(t, test[0], test[1])
			checkFrames(t, New(fixture.Open(t, program)), addresses)
		})
	}
}

func TestUnitsThatNoIndexListsAreFound(t *testing.T) {
	program, addresses := build(t, "g++", "-O2")
	fixture.Run(t, "objcopy", "--remove-section=.debug_aranges", program)
	checkFrames(t, New(fixture.Open(t, program)), addresses)
}

func TestDroppedFunctionsNameNothing(t *testing.T) {
	for _, version := range []string{"-gdwarf-4", "-gdwarf-5"} {
		program := fixture.Build(t, "g++", "-O2 -pie -fPIE -ffunction-sections -Wl,--gc-sections "+version+" "+source)
		got := New(fixture.Open(t, program)).Lookup(fixture.Addresses(t, program)["_start"])
		if want := []Frame{{Function: "_start", SystemName: "_start"}}; !slices.Equal(got, want) {
			t.Errorf("%s: Lookup(_start) = %+v, want %+v", version, got, want)
		}
	}
}

func TestSeparateDebugFiles(t *testing.T) {
	for _, test := range []struct {
		name, flags, debugPath string // under the program's folder, which is the debug folder too
		link                   bool
	}{
		{"by build id", "-Wl,--build-id=0xabcdef01", ".build-id/ab/cdef01.debug", false},
		{"by link", "-Wl,--build-id", ".debug/fixture", true},
		{"by link and checksum", "-Wl,--build-id=none", "fixture.debug", true},
	} {
		t.Run(test.name, func(t *testing.T) {
			program, addresses := build(t, "g++", "-O2 "+test.flags)
			debug := filepath.Join(filepath.Dir(program), test.debugPath)
			must(t, os.MkdirAll(filepath.Dir(debug), 0o700))
			fixture.Run(t, "objcopy", "--only-keep-debug", "--compress-debug-sections", program, debug)
			fixture.Run(t, "strip", program)
			if test.link {
				fixture.Run(t, "objcopy", "--add-gnu-debuglink="+debug, program)
			}
			open := func() *Table {
				table := New(fixture.Open(t, program))
				table.debugFolder = filepath.Dir(program)
				return table
			}
			checkFrames(t, open(), addresses)

			other, _ := build(t, "g++", "-O1")
			must(t, os.Rename(other, debug))
			if got := open().Lookup(addresses["nested"]); got != nil {
				t.Errorf("with another build's debug file, Lookup = %+v, want nil", got)
			}
		})
	}
}

func TestDWARFThatDwzMovedToASupplement(t *testing.T) {
	program, addresses := build(t, "g++", "-O2")
	twin, _ := build(t, "g++", "-O2")
	fixture.Run(t, "dwz", "--relative", "--multifile", program+".common", program, twin)
	file := fixture.Open(t, program)
	if file.Section(".gnu_debugaltlink").Size == 0 {
		t.Fatal("dwz moved nothing")
	}
	checkFrames(t, New(file), addresses)
}

func TestSymbolsCoverOnlyTheirOwnCode(t *testing.T) {
	library := fixture.Build(t, "gcc", fixture.Small+"testdata/aliases.s -Wl,--version-script=testdata/aliases.map")
	addresses := fixture.Addresses(t, library)
	check := func(want map[string]string) {
		t.Helper()
		table := New(fixture.Open(t, library))
		for label, want := range want {
			got := table.Lookup(addresses[label] + 7)
			if want == "" && got != nil || want != "" && (len(got) != 1 || got[0].Function != want) {
				t.Errorf("Lookup(%s) = %+v, want %q", label, got, want)
			}
		}
	}
	check(map[string]string{"r": "read", "hidden": "hidden", "gap": "", "inner.cold": "inner", "after_inner": "outer", "__write": "write"})
	fixture.Run(t, "strip", library)
	check(map[string]string{"r": "read", "hidden": "", "gap": "", "inner.cold": "outer", "__write": "write"})
}

func TestAFileThatShrinksGivesNoFrames(t *testing.T) {
	program, addresses := build(t, "g++", "-O2")
	used, unused := New(fixture.Open(t, program)), New(fixture.Open(t, program))
	before := used.Lookup(addresses["nested"])
	must(t, os.Truncate(program, 0))
	// What was read may still be in memory.
	if got := used.Lookup(addresses["nested"]); len(before) < 2 || len(got) > 1 && !slices.Equal(got, before) {
		t.Errorf("Lookup = %+v, and before %+v", got, before)
	}
	if got := unused.Lookup(addresses["nested"]); got != nil {
		t.Errorf("Lookup = %+v", got)
	}
}

func lookUpEverywhere(t *testing.T, file *elffile.File) {
	table, text := New(file), file.Section(".text")
	table.debugFolder = os.DevNull
	for i := range uint64(6) {
		for _, frame := range table.Lookup(text.Address + i*(text.Size/6)) {
			if frame.Function == "" || frame.Line < 0 {
				t.Fatalf("Lookup gave %+v", frame)
			}
		}
	}
}

func smallFiles(t testing.TB) (paths []string) {
	small := filepath.Join(t.TempDir(), "small.cc")
	text := bytes.Replace(fixture.Read(t, source), []byte("100000"), []byte("1"), 1)
	must(t, os.WriteFile(small, bytes.Replace(text, []byte("#include <cstdio>"), []byte("namespace std { int printf(const char *, ...); }"), 1), 0o600))
	for _, version := range []string{"-gdwarf-4", "-gdwarf-5"} {
		paths = append(paths, fixture.Build(t, "g++", fixture.Small+"-O2 -fno-var-tracking "+version, small))
	}
	return paths
}

func TestDamagedFilesGiveWellFormedFrames(t *testing.T) {
	fixture.Damage(t, smallFiles(t), lookUpEverywhere)
}

func FuzzLookup(f *testing.F) { fixture.Fuzz(f, smallFiles(f), lookUpEverywhere) }

// BenchmarkLookup opens the module named in GPUBLAME_BENCH_MODULE, or else a small one.
func BenchmarkLookup(b *testing.B) {
	path := os.Getenv("GPUBLAME_BENCH_MODULE")
	if path == "" {
		path, _ = build(b, "g++", "-O2")
	}
	anywhere := func(file *elffile.File) uint64 {
		text := file.Section(".text")
		return text.Address + rand.Uint64N(max(text.Size, 1))
	}
	b.Run("first", func(b *testing.B) {
		for b.Loop() {
			file, err := elffile.Open(path)
			must(b, err)
			New(file).Lookup(anywhere(file))
			must(b, file.Close())
		}
	})
	b.Run("steady", func(b *testing.B) {
		file := fixture.Open(b, path)
		table := New(file)
		for range 5000 {
			table.Lookup(anywhere(file))
		}
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		for b.Loop() {
			table.Lookup(anywhere(file))
		}
		b.ReportMetric(float64(memory.HeapAlloc)/1e6, "MB-after-5000")
	})
}
