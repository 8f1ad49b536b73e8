package simulation

import (
	"context"
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
)

func install(t testing.TB) Installation {
	t.Helper()
	simulation, err := Build()
	if err != nil {
		t.Fatal(err)
	}
	return simulation
}

// compile builds the files that match a pattern into one program.
func compile(t testing.TB, simulation Installation, pattern string, flags ...[]string) string {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	if err != nil {
		t.Fatal(err)
	}
	files := map[string][]byte{}
	for _, path := range paths {
		if files[filepath.Base(path)], err = os.ReadFile(path); err != nil {
			t.Fatal(err)
		}
	}
	program, err := simulation.Compile("program", files, append(slices.Concat(flags...), "-O2", "-g")...)
	if err != nil {
		t.Fatal(err)
	}
	return program
}

// run gives up on a program that waits for work that never ends.
func run(t testing.TB, env []string, program string, arguments ...string) (string, error) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	command := exec.CommandContext(ctx, program, arguments...)
	command.Env = append(os.Environ(), env...)
	output, err := command.CombinedOutput()
	return string(output), err
}

func mustRun(t testing.TB, env []string, program string, arguments ...string) string {
	t.Helper()
	output, err := run(t, env, program, arguments...)
	if err != nil {
		t.Fatalf("%s %v: %v\n%s", filepath.Base(program), arguments, err, output)
	}
	return output
}

func TestChecks(t *testing.T) {
	if testing.Short() {
		t.Skip("it takes about a second")
	}
	simulation := install(t)
	program := compile(t, simulation, "testdata/checks/*", simulation.LinkDriver(), simulation.LinkCUPTI(), simulation.LinkStaticRuntime())
	names := strings.Fields(mustRun(t, simulation.Env(), program))
	if len(names) == 0 {
		t.Fatal("the program lists no checks")
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			mustRun(t, simulation.Env(), program, name)
		})
	}
}

func TestRuntimeWorksStaticAndShared(t *testing.T) {
	simulation := install(t)
	for name, link := range map[string][]string{"static": simulation.LinkStaticRuntime(), "shared": simulation.LinkSharedRuntime()} {
		got := mustRun(t, simulation.EnvWithoutCUPTI(), compile(t, simulation, "testdata/runtime.c", link))
		if want := "text=ok-- ran_in_turn=1 oversized_block=1\n"; got != want {
			t.Errorf("with the %s runtime, output = %q, want %q", name, got, want)
		}
	}
}

func TestProgramsNameLibrariesBySonameAndVersionOnly(t *testing.T) {
	simulation := install(t)
	file, err := elf.Open(compile(t, simulation, "testdata/runtime.c", simulation.LinkSharedRuntime()))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	for _, tag := range []elf.DynTag{elf.DT_NEEDED, elf.DT_RPATH, elf.DT_RUNPATH} {
		if values, err := file.DynString(tag); err != nil || strings.Contains(strings.Join(values, ""), "/") {
			t.Errorf("%v = %q, %v; want no paths", tag, values, err)
		}
	}
	symbols, err := file.ImportedSymbols()
	want := elf.ImportedSymbol{Name: "cudaMalloc", Version: "libcudart.so.13", Library: "libcudart.so.13"}
	if !slices.Contains(symbols, want) {
		t.Errorf("imports = %v, %v; want %v among them", symbols, err, want)
	}
}

func TestEnvKeepsTheInheritedLibraryPathLast(t *testing.T) {
	t.Setenv("LD_LIBRARY_PATH", "/mine")
	got := Installation{Driver: "/d", Runtime: "/r", CUPTI: "/c"}.EnvWithoutCUPTI()
	if want := []string{"LD_LIBRARY_PATH=/d:/r:/mine"}; !slices.Equal(got, want) {
		t.Errorf("EnvWithoutCUPTI = %q, want %q", got, want)
	}
}

// The target is well under 1 µs a launch.
func BenchmarkLaunch(b *testing.B) {
	simulation := install(b)
	program := compile(b, simulation, "testdata/launches.c", simulation.LinkDriver(), simulation.LinkCUPTI())
	env := append(simulation.Env(), "GPUBLAME_SIM_INSTANT=1")
	b.Run("bare", func(b *testing.B) { mustRun(b, env, program, strconv.Itoa(b.N)) })
	b.Run("cupti", func(b *testing.B) { mustRun(b, env, program, strconv.Itoa(b.N), "cupti") })
}
