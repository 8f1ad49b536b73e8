package e2e

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gpublame/internal/testkit/harness"
)

//gpublame:also sanitizers arm64
func TestCudaLibReplacesTheDriverByEveryRoute(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	// It has two functions, no soname, and version 0.
	tiny := harness.ReadFile(t, harness.Compile(t, "cases/tiny_driver.c", "-DDRIVER", "-shared", "-fPIC"))
	own := harness.Simulation(t).LinkDriver()[0]
	program := cases(t, "traced", "-ldl", "-Wl,-z,now,--disable-new-dtags,-rpath,"+filepath.Dir(own))
	for _, test := range []struct{ file, opened, program string }{
		{"other driver.so", "libcuda.so.1", traced(t)},
		{"other.so", "libcuda.so", traced(t)},
		{"other.so", own, traced(t)},
	} {
		folder := t.TempDir()
		harness.WriteFile(t, folder, test.file, tiny)
		run := traceOf(t, "--cuda-lib", test.file, "-e", "cuDriver*", test.program, "which_driver", test.opened).In(folder).Succeed()
		if run.Stdout != "0 0 lacking: 500 500 500 0\n" || strings.Count(run.Stderr, "cuProfilerStop") != 1 || !strings.Contains(run.Stderr, "The driver lacks cuProfilerStop") {
			t.Errorf("%+v: want the other driver's version, and errors that are named once: %v", test, run)
		}
	}
	// Its own search path leads this program to the simulation, which is loaded too.
	folder := t.TempDir()
	harness.WriteFile(t, folder, "libcuda.so.1", tiny)
	if run := traceOf(t, "--cuda-lib", folder, program, "which_driver", "libcuda.so.1").Succeed(); run.Stdout != "0 0 lacking: 500 500 500 0\n" {
		t.Errorf("want the chosen driver alone to answer: %v", run)
	}
	if run := traceOf(t, "--cuda-lib", own, traced(t), "sampler").WithoutSimulation().Run(); run.Stdout != "4\n" {
		t.Errorf("want the program to run on a machine with no driver: %v", run)
	}
}

func TestComputeCapabilityIsOverridden(t *testing.T) {
	t.Parallel()
	for want, flags := range map[string][]string{
		"9.0 32\n": nil, "7.5 32\n": {"--compute-capability", "7.5"}, "12.1 32\n": {"--compute-capability=12.1", "-e", "cuInit"},
	} {
		if run := traceOf(t, append(flags, traced(t), "capability")...).Succeed(); run.Stdout != want {
			t.Errorf("want %q: %v", want, run)
		}
	}
}

func TestDumpModulesSavesEachImageExactly(t *testing.T) {
	t.Parallel()
	fatbin := func(payload string) []byte {
		return append(binary.LittleEndian.AppendUint64([]byte("\x50\xed\x55\xba\x01\x00\x10\x00"), uint64(len(payload))), payload...)
	}
	images := []struct {
		name, extension string
		content         []byte
	}{
		{"text", ".ptx", []byte(".version 8.0\n" + strings.Repeat("// long\n", 20000))},
		{"elf", ".cubin", harness.ReadFile(t, harness.Compile(t, "cases/tiny_driver.c", "-DDRIVER", "-c"))},
		{"fat", ".fatbin", fatbin("one\x00")},
		{"wrapped", ".fatbin", fatbin("another\x00")},
		{"by-path", ".ptx", []byte(".version 7.0\n")},
		{"again", ".fatbin", fatbin("one\x00")},
	}
	folder := t.TempDir()
	arguments := append(asJSON, "--dump-modules", "new/modules", "-e", "cuModuleLoad*", traced(t), "modules")
	for _, image := range images {
		arguments = append(arguments, filepath.Base(harness.WriteFile(t, folder, image.name, image.content)))
	}
	run := traceOf(t, arguments...).In(folder).Succeed()
	calls := callsOf(t, run)
	saved, _ := os.ReadDir(filepath.Join(folder, "new/modules"))
	if len(calls) != len(images) || len(saved) != len(images)-1 {
		t.Fatalf("got the calls %+v and the files %v", calls, saved)
	}
	for i, image := range images {
		if path := calls[i].Module; filepath.Ext(path) != image.extension || !bytes.Equal(harness.ReadFile(t, filepath.Join(folder, path)), image.content) {
			t.Errorf("%s is not what was loaded as %s", path, image.name)
		}
	}
}

func TestEveryBlockingCopyToTheHostHasADigest(t *testing.T) {
	t.Parallel()
	calls := callsOf(t, traceOf(t, append(asJSON, "-e", "cuMemcpy*,cuStreamSynchronize", traced(t), "copies")...).Succeed())
	var got []string
	for _, call := range calls {
		got = append(got, map[string]string{"": "none", calls[1].Digest: "same"}[call.Digest])
	}
	// To the device; blocking; unified; on the device; to pageable; to pinned, its sync, and another; 2D; other bytes.
	if want := []string{"none", "same", "same", "none", "same", "none", "same", "none", "same", ""}; !slices.Equal(got, want) {
		t.Errorf("the digests are %q, want %q: %+v", got, want, calls)
	}
}

func TestAgainstFindsTheFirstDifference(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	for _, format := range []string{"text", "json"} {
		parallel(t, format, func(t *testing.T) {
			folder := t.TempDir()
			compare := func(arguments ...string) string {
				run := traceOf(t, append([]string{"--against", "log"}, arguments...)...).In(folder).Run()
				return regexp.MustCompile(` +`).ReplaceAllString(run.Stderr, " ")
			}
			traceOf(t, "--format", format, "-o", "log", traced(t), "sampler").In(folder).Run()
			if got, want := compare(traced(t), "sampler"), "gpublame: No difference from log in 17 calls.\n"; got != want {
				t.Errorf("got %q, want %q", got, want)
			}
			wantText(t, compare(traced(t), "sampler", "5"), "the log, line 16 this run, line 16", "(function) cuMemcpyDtoH cuMemcpyDtoH", "\n! (bytes copied) ")
			wantText(t, compare("-e", "!cuMemcpyDtoH", traced(t), "sampler", "5"), "No difference")

			traceOf(t, "--format", format, "-o", "log", traced(t), "capability").In(folder).Succeed()
			wantText(t, compare("--compute-capability", "8.0", traced(t), "capability"), "\n! pi 9 8\n")
			wantText(t, compare("env", "GPUBLAME_SIM_DEVICES=0", traced(t), "capability"), "\n! (result) CUDA_SUCCESS CUDA_ERROR_NO_DEVICE\n")

			traceOf(t, "--format", format, "-o", "log", traced(t), "pool").In(folder).Succeed()
			wantText(t, compare(traced(t), "pool"), "No difference")
			wantText(t, compare(traced(t), "pool", "30"), "\n! gridDimX 30 99\n")
		})
	}
}

func TestADifferenceFailsTheRunOnRequest(t *testing.T) {
	t.Parallel()
	folder, program := t.TempDir(), traced(t)
	log := traceOf(t, "-o", "-", "sh", "-c", `"$0" capability >/dev/null`, program).In(folder).Succeed().Stdout
	harness.WriteFile(t, folder, "log", []byte(log))
	for _, test := range []struct {
		arguments []string
		status    int
		want      string
	}{
		{[]string{"--fail-on-difference", program, "capability"}, 0, "No difference"},
		{[]string{"--fail-on-difference", "--compute-capability", "8.0", program, "capability"}, 1, "first difference"},
		{[]string{"--fail-on-difference", "-e", "cuGraphLaunch", program, "capability"}, 1, "Nothing was compared"},
		{[]string{"--fail-on-difference", "sh", "-c", "exit 7"}, 7, "first difference"},
		{[]string{"--compute-capability", "8.0", program, "capability"}, 0, "first difference"},
	} {
		run := traceOf(t, append([]string{"--against", "log"}, test.arguments...)...).In(folder).Run()
		if run.Status != test.status || !strings.Contains(run.Stderr, test.want) {
			t.Errorf("want status %d and %q: %v", test.status, test.want, run)
		}
	}
}

func TestTheLogToCompareWithIsNeverReplaced(t *testing.T) {
	t.Parallel()
	const line = "1/1 0.000001 cuInit(Flags=0) = CUDA_SUCCESS <1.000 us>\n"
	for _, against := range []string{"log", "log.old"} {
		folder := t.TempDir()
		harness.WriteFile(t, folder, "log", nil)
		path := harness.WriteFile(t, folder, against, []byte(line))
		run := traceOf(t, "-o", "log", "--against", against, "true").In(folder).Run()
		if run.Status != 125 || !strings.Contains(run.Stderr, "the log to compare with") || string(harness.ReadFile(t, path)) != line {
			t.Errorf("want a refusal, and %s as it was: %v", against, run)
		}
	}
}
