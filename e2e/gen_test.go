package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gpublame/internal/testkit/harness"
)

// standalone runs gen in a new folder, builds the library with these hooks or the default ones, and returns its setting.
func standalone(t *testing.T, hooks []byte, arguments ...string) (preload string) {
	t.Helper()
	folder := t.TempDir()
	if hooks != nil {
		harness.WriteFile(t, folder, "hooks.c", hooks)
	}
	harness.Gpublame(t, append([]string{"gen", "--standalone", folder}, arguments...)...).Succeed()
	harness.Bare(t, "make", "-j2", "-C", folder, "CC="+harness.CC()+" -Wall -Wextra "+os.Getenv("GPUBLAME_CFLAGS")).Succeed()
	return "LD_PRELOAD=" + filepath.Join(folder, "libhooks.so")
}

//gpublame:also arm64
func TestGeneratedWrappersPassEveryShapeOfValue(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	folder, header := t.TempDir(), harness.Path(t, "testdata/programs/cases/shapes.h")
	script := harness.WriteFile(t, folder, "versions", []byte("SHAPES_1 { early_*; }; SHAPES_2 { late_*; };"))
	build := func(arguments ...string) {
		harness.Bare(t, harness.CC(), append([]string{"-O2", harness.Path(t, "testdata/programs/cases/shapes.c")}, arguments...)...).In(folder).Succeed()
	}
	build("-shared", "-fPIC", "-Wl,-soname,libshapes.so.1,--version-script="+script, "-o", "libshapes.so.1")
	build("-DCALLER", "libshapes.so.1", "-Wl,-rpath,"+folder, "-o", "caller")
	program := filepath.Join(folder, "caller")
	want := harness.Bare(t, program).Succeed().Stdout
	wantText(t, want, "complex_floats 20 53\n", "by_pragma 20 53\n", "65535.5 7 42 3\n41.5\n")

	made := harness.Gpublame(t, "gen", header, "--lib", "libshapes.so.1").In(folder).Succeed()
	wantText(t, made.Stderr, "Left out shape_sum: it is variadic.", "Left out shape_wide: ", "Wrote shapes.tsv: 27 functions")
	table := filepath.Join(folder, "shapes.tsv")
	if got := harness.Record(t, "--wrap", table, program).Succeed().Stdout; got != want {
		t.Errorf("recorded, it printed\n%swant\n%s", got, want)
	}
	if got := traceOf(t, "--wrap", table, program).Succeed().Stdout; got != want {
		t.Errorf("traced, it printed\n%swant\n%s", got, want)
	}
	preload := standalone(t, nil, "--wrap", table)
	hooked := harness.Bare(t, program).With(preload).Succeed()
	if both := harness.Record(t, "--wrap", table, program).With(preload).Succeed(); both.Stdout != want || !strings.HasPrefix(both.Stderr, hooked.Stderr) {
		t.Errorf("with hooks and record: %v\nwant each call once", both)
	}
	if hooked.Stdout != want || len(strings.Fields(hooked.Stderr)) != 27 {
		t.Errorf("with hooks: %v\nwant 27 calls, and\n%s", hooked, want)
	}
}

func TestAGeneratedTableNamesWaitsInALibraryOfAnotherRelease(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	folder := t.TempDir()
	harness.Gpublame(t, "gen", harness.Path(t, "testdata/programs/cases/blas.h"), "--lib", "libcublas.so.14", "-o", "next.tsv").In(folder).Succeed()
	program := linkedTo(t, blas(t, "libcublas.so.14", 14, versioned))
	p := harness.Record(t, "--wrap", "cublas,next.tsv", program, "waits").In(folder).Succeed().Profile
	wantStack(t, p, "syncs", "dot", "waits > dot > cublasSdot")
}

func TestAGeneratedTableAddsANewerDriversFunction(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	folder := t.TempDir()
	harness.Gpublame(t, "gen", harness.Path(t, "internal/simulation/c/include/sim_cuda.h"), "--lib", "libcuda.so.1").In(folder).Succeed()
	wantText(t, harness.Gpublame(t, "skiplist", "--wrap", "cuda.tsv").In(folder).Succeed().Stdout, "\ncuSimulatedAdd = flagged\n", "\ncuLaunchKernel = launch\n")
	wantSum(t, harness.Record(t, "--wrap", "cuda.tsv", cases(t, "calls"), "linked").In(folder).Succeed().Profile, "launches", "linked heavy", 5)
}

//gpublame:also arm64
func TestHooksSeeAndChangeCalls(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	const hooks = `
		#include <errno.h>
		#include <stdio.h>
		#include <string.h>
		#include "hooks.h"
		void before_call(struct gpublame_call *call) {
			double *x = call->arguments[0];
			printf("%s %s(%s of %d) %g\n", call->table, call->name, gpublame_type(call, 0), call->count, ((double (*)(double))gpublame_original("cos"))(0));
			if (strcmp(call->name, "sin") == 0) *x = 0;
			if (strcmp(call->name, "exp") == 0) call->skip = true, *(double *)call->result = 5;
		}
		void after_call(struct gpublame_call *call) {
			if (strcmp(call->name, "cos") == 0) *(double *)call->result *= 10;
			errno = EXDEV;
		}`
	const program = `
		#include <errno.h>
		#include <math.h>
		#include <stdio.h>
		int main(void) {
			volatile double zero = 0;
			double sine = sin(zero + 1), cosine = cos(zero), power = exp(zero), logarithm = log(zero);
			printf("%g %g %g %g %d\n", sine, cosine, power, logarithm, errno == ERANGE);
		}`
	// Many of libm's symbols are functions that choose a function.
	preload := standalone(t, []byte(hooks), "/usr/include/math.h", "--lib", "libm.so.6")
	got := harness.Bare(t, harness.CompileFiles(t, "sums", map[string][]byte{"sums.c": []byte(program)}, "-O0", "-lm")).With(preload).Succeed().Stdout
	want := "m sin(f64:double of 1) 1\nm cos(f64:double of 1) 1\nm exp(f64:double of 1) 1\nm log(f64:double of 1) 1\n0 10 5 -inf 1\n"
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestHooksLeaveAloneAReleaseThatTheTableDoesNotDescribe(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	folder := t.TempDir()
	header := harness.WriteFile(t, folder, "old.h", []byte("int cublasCreate_v2(void); int cublasSetStream_v2(void *handle, void *stream);"))
	preload := standalone(t, nil, header, "--lib", "libcublas.so.12")
	run := harness.Bare(t, linkedTo(t, blas(t, "libcublas.so.120", 0)), "other_signature").With(preload).Succeed()
	if !strings.HasPrefix(run.Stdout, "21 39 2 ") || run.Stderr != "" {
		t.Errorf("another release: %v", run)
	}
	run = harness.Bare(t, cases(t, "libraries", "-ldl"), "looked_up", blas(t, "libcublas-0123abcd.so.12", 12)[0]).With(preload).Succeed()
	if run.Stderr != "cublasCreate_v2\n" {
		t.Errorf("the same release in a wheel: %v", run)
	}
}

func TestTheExampleHooksPrintEveryLaunch(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	hooks := harness.ReadFile(t, harness.Path(t, "examples/print_launches.c"))
	preload := standalone(t, hooks, "--wrap", "driver")
	// Built first, so that sanitized hooks are not preloaded into the compiler.
	harness.Record(t, "true").Succeed()
	eachRuntime(t, func(t *testing.T, program string) {
		if got, want := harness.Bare(t, program, "every_wait").With(preload).Succeed().Stderr, strings.Repeat("heavy<<<(1,1,1), (1,1,1)>>>\n", 8); got != want {
			t.Errorf("got\n%swant\n%s", got, want)
		}
		run := harness.Record(t, program, "every_wait").With(preload).Succeed()
		wantSum(t, run.Profile, "launches", "every_wait heavy", 8)
		if got := strings.Count(run.Stderr, "heavy<<<"); got != 8 {
			t.Errorf("under record, the hooks printed %d launches, want 8", got)
		}
	})
	run := harness.Record(t, cases(t, "calls"), "linked").With(preload).Succeed()
	wantSum(t, run.Profile, "launches", "heavy", 5)
	if got := strings.Count(run.Stderr, "heavy<<<"); got != 5 {
		t.Errorf("under record, the hooks printed %d of a linked caller's launches, want 5", got)
	}
}

func TestGenKeepsTheUsersFiles(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	gen := func() harness.Result {
		return harness.Gpublame(t, "gen", "--wrap", "curand", "--standalone", folder).Run()
	}
	makefile := harness.WriteFile(t, folder, "Makefile", []byte("mine"))
	if run := gen(); run.Status == 0 || !strings.Contains(run.Stderr, "Makefile is not from gpublame") {
		t.Errorf("in a folder with a Makefile: %v", run)
	}
	if err := os.Remove(makefile); err != nil {
		t.Fatal(err)
	}
	gen()
	for _, name := range []string{"Makefile", "hooks.c"} {
		path := harness.WriteFile(t, folder, name, []byte("edited"))
		if run := gen(); run.Status != 0 || string(harness.ReadFile(t, path)) != "edited" {
			t.Errorf("%s was replaced, or gen failed: %v", name, run)
		}
	}
}

func TestGenExplainsBadInput(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	harness.WriteFile(t, folder, "good.h", []byte("int f(void);"))
	harness.WriteFile(t, folder, "bad.h", []byte("int f(void);\nmystery_t g(void);\n"))
	harness.WriteFile(t, folder, "none.h", []byte("typedef int number;\n"))
	for arguments, want := range map[string]string{
		"bad.h --lib libx.so":            "bad.h:2:1: unknown type name 'mystery_t'",
		"none.h --lib libx.so":           "none.h declares no function of libx.so",
		"absent.h --lib libx.so":         "absent.h: no such file",
		"good.h":                         "name the library with --lib",
		"--lib libx.so":                  "name a header",
		"good.h --lib x":                 `"x" is not a soname`,
		"good.h --lib ./good.h":          "cannot read ./good.h as a shared library",
		"good.h --lib libx.so -o good.h": "it is the input",
		"--wrap driver":                  "needs --standalone",
	} {
		run := harness.Gpublame(t, append([]string{"gen"}, strings.Fields(arguments)...)...).In(folder).Run()
		if run.Status != 1 || !strings.Contains(run.Stderr, want) {
			t.Errorf("gen %s: %v\nwant %q", arguments, run, want)
		}
	}
	if files, _ := os.ReadDir(folder); len(files) != 3 {
		t.Errorf("failures left %v", files)
	}
}

func TestTheCommandsThatGenPrintsWorkInAFolderWithASpace(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	folder := t.TempDir()
	harness.WriteFile(t, folder, "one.h", []byte("int one(void);\n"))
	harness.WriteFile(t, folder, "one.c", []byte("int one(void) { return 0; }\n"))
	harness.WriteFile(t, folder, "app.c", []byte("int one(void);\nint main(void) { return one(); }\n"))
	harness.Bare(t, harness.CC(), "-shared", "-fPIC", "-Wl,-soname,libone.so.1", "-o", "libone.so.1", "one.c").In(folder).Succeed()
	harness.Bare(t, harness.CC(), "app.c", "libone.so.1", "-Wl,-rpath,"+folder, "-o", "app").In(folder).Succeed()
	made := harness.Gpublame(t, "gen", "one.h", "--lib", "libone.so.1", "--standalone", "my hooks").In(folder).Succeed()
	_, commands, _ := strings.Cut(made.Stderr, "then run:\n")
	run := harness.Bare(t, "sh", "-ec", commands).In(folder).With("CC=" + harness.CC()).Succeed()
	if !strings.HasSuffix("\n"+run.Stderr, "\none\n") {
		t.Errorf("want the default hook to name the call: %v", run)
	}
}
