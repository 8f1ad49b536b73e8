package e2e

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gpublame/internal/testkit/harness"
)

// sharedLibrary builds a file of testdata/programs/cases under a soname, and
// returns the flags that link to it. The first is its path.
func sharedLibrary(t testing.TB, source, soname string, flags ...string) []string {
	t.Helper()
	files := map[string][]byte{}
	for _, name := range []string{source, "blas.h"} {
		files[name] = harness.ReadFile(t, harness.Path(t, "testdata/programs/cases", name))
	}
	path := harness.CompileFiles(t, soname, files, append(flags, "-shared", "-fPIC", "-pthread", "-Wl,-soname,"+soname)...)
	return []string{path, "-Wl,-rpath," + filepath.Dir(path)}
}

const versioned = "-Wl,--default-symver"

// blas builds a release of the made-up cuBLAS. As in the real one, its runtime is static.
func blas(t testing.TB, soname string, release int, flags ...string) []string {
	t.Helper()
	return sharedLibrary(t, "blas.c", soname, slices.Concat(flags, []string{fmt.Sprint("-DRELEASE=", release)}, harness.Simulation(t).LinkStaticRuntime())...)
}

func linkedTo(t testing.TB, blas []string) string {
	t.Helper()
	solver := sharedLibrary(t, "blas.c", "libcusolver.so.12", append([]string{"-DSOLVER", versioned}, blas...)...)
	return cases(t, "libraries", slices.Concat([]string{"-DLINKED", "-ldl", "-Wl,--allow-shlib-undefined"}, solver, blas)...)
}

func TestAWaitInALibraryIsUnderTheCallThatTheUserMade(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	sharedRuntime := append([]string{"-DRELEASE=13"}, harness.Simulation(t).LinkSharedRuntime()...)
	for name, library := range map[string][]string{
		"static runtime": blas(t, "libcublas.so.13", 13, versioned),
		"shared runtime": sharedLibrary(t, "blas.c", "libcublas.so.13", sharedRuntime...),
	} {
		t.Run(name, func(t *testing.T) {
			p := harness.Record(t, "--wrap", "all", linkedTo(t, library), "waits").Succeed().Profile
			wantComplete(t, p)
			wantStack(t, p, "syncs", "dot", "waits > dot > cublasSdot")
			wantStack(t, p, "gpu_time", "solve", "waits > solve > cusolverDnSgetrf > [gpu] dot")
			wantSum(t, p, "syncs", "solve cusolverDnSgetrf reason=explicit", 2)
			wantSum(t, p, "launches", "", 5)
			wantSum(t, p, "launches", "private_work cudaLaunchKernel", 1) // on the library's thread
			wantStack(t, p, "syncs", "own_work", "own_work > cuCtxSynchronize")
			if p.Sum("wait", "cublasSdot gpu")+p.Sum("wait", "cusolverDnSgetrf gpu") == 0 {
				t.Errorf("no wait is under a library's call:\n%s", p.Dump("wait", ""))
			}
		})
	}
}

func TestALibraryThatIsNotChosenOrIsSkippedShowsItsOwnFrames(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	program, folder := linkedTo(t, blas(t, "libcublas.so.13", 13, versioned)), t.TempDir()
	list := harness.WriteFile(t, folder, "list.txt", []byte("cusolver*\ncublasSdot = sync"))
	run := harness.Record(t, "--wrap", "all", "--skip-list", list, program, "waits").Succeed()
	wantText(t, run.Stderr, "list.txt:2: cublasSdot is flagged instead")
	wantStack(t, run.Profile, "syncs", "solve", "solve > cusolverDnSgetrf > cublasSdot")
	wantStack(t, harness.Record(t, program, "waits").Succeed().Profile, "syncs", "dot", "private_work > cudaStreamSynchronize")

	printed := harness.Gpublame(t, "skiplist", "--wrap", "cublas,cusolver", "--skip-list", list).Succeed().Stdout
	wantText(t, printed, "\ncublasSdot = flagged\n", "\ncublasSdot_64 = flagged\n", "\ncusolverDnSgetrf = skipped")
	if plain := harness.Gpublame(t, "skiplist").Succeed().Stdout; strings.Contains(plain, "cublas") {
		t.Error("the skip list has cuBLAS without --wrap")
	}
}

// .ci/install runs this on a package too, where one library serves for every choice.
//
//gpublame:also prebuilt
func TestALibraryThatIsNotChosenIsLeftOutBesideOneThatIs(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	program := linkedTo(t, blas(t, "libcublas.so.13", 13, versioned))
	p := harness.Record(t, "--wrap", "cusolver", program, "waits").Succeed().Profile
	wantStack(t, p, "syncs", "solve", "solve > cusolverDnSgetrf")
	wantStack(t, p, "syncs", "dot", "private_work > cudaStreamSynchronize")
	log := traceOf(t, "--wrap", "cusolver", program, "waits").Succeed().Stderr
	if wantText(t, log, "cusolverDnSgetrf("); strings.Contains(log, "cublas") {
		t.Errorf("the trace has calls of cuBLAS:\n%s", log)
	}
}

func TestHostTimeInALibraryIsUnderItsCall(t *testing.T) {
	t.Parallel()
	p := harness.Record(t, "--wrap", "all", linkedTo(t, blas(t, "libcublas.so.13", 13, versioned)), "computes").Succeed().Profile
	wantStack(t, p, "host_time", "cublasSnrm2 state=running", "main > computes > cublasSnrm2")
	wantStack(t, p, "host_time", "cublasSnrm2 state=blocked", "main > computes > cublasSnrm2")
	wantSum(t, p, "host_time", "private_computing", 0)
}

func TestASampleWaitsForNoLockThatALibrarysCallHolds(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	program, part := linkedTo(t, blas(t, "libcublas.so.13", 13, versioned)), blas(t, "libcublas.so.12", 12, versioned)[0]
	p := harness.Record(t, "--wrap", "all", program, "loads", part).Succeed().Profile
	wantStack(t, p, "host_time", "cublasSetLoggerCallback state=running", "loads > cublasSetLoggerCallback")
}

func TestALibraryIsFoundByDlsymUnderAWheelsName(t *testing.T) {
	t.Parallel()
	wheel := blas(t, "libcublas-0123abcd.so.12", 12)
	p := harness.Record(t, "--wrap", "all", cases(t, "libraries", "-ldl"), "looked_up", wheel[0]).Succeed().Profile
	wantStack(t, p, "syncs", "", "cublasSdot")
}

//gpublame:also arm64
func TestALibraryCallThatIsLeftOrOnACoroutineMisnamesNothing(t *testing.T) {
	t.Parallel()
	p := harness.Record(t, "--wrap", "all", linkedTo(t, blas(t, "libcublas.so.13", 13, versioned)), "jumps").Succeed().Profile
	wantStack(t, p, "syncs", "own_work", "deeper > own_work > cuCtxSynchronize")
	wantStack(t, p, "syncs", "solve", "jumps > solve > cusolverDnSgetrf")
	wantSum(t, p, "syncs", "", 4)
}

func wantSameOutput(t *testing.T, want string, command ...string) {
	t.Helper()
	alone := harness.Bare(t, command[0], command[1:]...).Succeed().Stdout
	if got := harness.Record(t, append([]string{"--wrap", "all"}, command...)...).Succeed().Stdout; got != want || alone != want {
		t.Errorf("it printed %q, and alone %q; want %q", got, alone, want)
	}
}

//gpublame:also arm64-ci
func TestASignatureThatDiffersFromTheTablesPassesUnchanged(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	for soname, flags := range map[string][]string{"libcublas.so.13": {versioned}, "libcublas.so.14": {versioned}, "libcublas.so.15": nil} {
		want := strings.Repeat("21 39 2 "+soname+" cublasSetStream_v2\n", 2)
		wantSameOutput(t, want, linkedTo(t, blas(t, soname, 0, flags...)), "other_signature")
	}
}

//gpublame:also arm64
func TestEachPluginReachesItsOwnRelease(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	for _, flags := range [][]string{{versioned}, nil} {
		command := []string{cases(t, "libraries", "-ldl"), "plugins"}
		for _, release := range []int{12, 13} {
			command = append(command, sharedLibrary(t, "blas_plugin.c", "plugin.so", blas(t, fmt.Sprint("libcublas.so.", release), release, flags...)...)[0])
		}
		wantSameOutput(t, "1212 1313 1212 12 0 1313 13 0 1313 1212 1313 13 0 1212 12 0 ", command...)
	}
}

//gpublame:also arm64
func TestAProbeForAnAbsentFunctionFindsNothing(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	wantSameOutput(t, "", cases(t, "libraries", "-ldl"), "probes", blas(t, "libcublas.so.13", 13, versioned)[0])
}

func TestABadChoiceOfLibraryIsAnErrorBeforeTheProgramStarts(t *testing.T) {
	t.Parallel()
	table := harness.WriteFile(t, t.TempDir(), "my.tsv", []byte("table\tmy\nlibrary\tlibmy.so\nfunction\tf\t0\tint\n"))
	for choice, want := range map[string]string{"cublas,cudn": `"cudn" is neither`, table: "my.tsv:3: the type", t.TempDir(): "is a directory"} {
		run := harness.Record(t, "--wrap", choice, "echo", "ran").Run()
		if wantText(t, run.Stderr, want); run.Status != 125 || run.Stdout != "" {
			t.Errorf("--wrap %s: %v", choice, run)
		}
	}
}

// BenchmarkLibraryCall gives the time that --wrap adds to a call, by the program's own clock.
func BenchmarkLibraryCall(b *testing.B) {
	const calls = 2_000_000
	command := []string{linkedTo(b, blas(b, "libcublas.so.13", 13, versioned)), "repeat", fmt.Sprint(calls)}
	bareMs, wrappedMs := math.Inf(1), math.Inf(1)
	for b.Loop() {
		bareMs = min(bareMs, harness.Record(b, command...).Timed().Printed(b, "calls"))
		wrappedMs = min(wrappedMs, harness.Record(b, append([]string{"--wrap", "all"}, command...)...).Timed().Printed(b, "calls"))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric((wrappedMs-bareMs)*1e6/calls, "added-ns/call")
}
