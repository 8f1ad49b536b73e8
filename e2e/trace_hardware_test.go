package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gpublame/internal/testkit/harness"
)

func traceOnGPU(t testing.TB, arguments ...string) *harness.Command {
	return traceOf(t, arguments...).WithoutSimulation()
}

func TestOpenedDriverIsTracedAndBlamedOnHardware(t *testing.T) {
	needGPU(t)
	checkOpener(t, (*harness.Command).WithoutSimulation)
}

// wantReadable has cuobjdump read the first few modules of each kind, and returns what it printed.
func wantReadable(t *testing.T, folder string) (all string) {
	t.Helper()
	if files, _ := filepath.Glob(filepath.Join(folder, "*.bin")); len(files) > 0 {
		t.Errorf("%d modules are of no known kind; one starts with %.64q", len(files), harness.ReadFile(t, files[0]))
	}
	for _, kind := range []string{"*.fatbin", "*.cubin"} {
		files, _ := filepath.Glob(filepath.Join(folder, kind))
		t.Logf("%d of %s", len(files), kind)
		for _, file := range files[:min(len(files), 3)] {
			output, err := exec.Command("cuobjdump", "--dump-resource-usage", file).CombinedOutput()
			if err != nil {
				t.Errorf("cuobjdump %s: %v\n%.2000s", file, err, output)
			}
			all += string(output)
		}
	}
	return all
}

func TestTraceOfFrameworksOnHardware(t *testing.T) {
	needGPU(t)
	traceOnGPU(t, "--wrap", "all", "true").Succeed()
	for framework, prefixes := range map[string][]string{
		"torch": {"cublasS", "cublasLt", "cudnn", "cufft", "cusolver", "nvtx", "(__)?cudaLaunchKernel", "cuLaunchKernel"},
		"cupy":  {"cublas", "cufft", "cusolver", "curand", "cuLaunchKernel"},
	} {
		parallel(t, framework, func(t *testing.T) {
			command := []string{"python3", harness.Path(t, "testdata/gpu/libraries.py"), framework}
			// First, so that CuPy has compiled its kernels for both traces alike.
			bare := runOnGPU(t, command).Succeed()
			run := traceOnGPU(t, slices.Concat(asJSON, []string{"--wrap", "all", "--dump-modules", "modules"}, command)...).Succeed()
			if run.Stdout != bare.Stdout {
				t.Errorf("the result differs.\nAlone: %v\nTraced: %v", bare, run)
			}
			calls := callsOf(t, run)
			counts, unnamed := map[string]int{}, 0
			for _, call := range calls {
				if counts[call.Function]++; strings.HasPrefix(call.Function, "cuLaunchKernel") && call.Kernel == "" || call.Unfinished {
					unnamed++
				}
			}
			t.Logf("%d calls: %v\n%s", len(calls), counts, run.Stderr)
			log := string(harness.ReadFile(t, filepath.Join(run.Dir, "trace.json")))
			for _, prefix := range prefixes {
				lines := regexp.MustCompile(`"function":"`+prefix+`.*`).FindAllString(log, -1)
				if len(lines) == 0 {
					t.Errorf("no call of %s*", prefix)
				}
				for _, line := range lines[:min(len(lines), 4)] {
					t.Logf("%.500s", line)
				}
			}
			if unnamed > 0 || strings.Contains(run.Stderr, "trace is incomplete") || strings.Contains(run.Stderr, "lacks") {
				t.Errorf("%d launches have no kernel or did not return; %s", unnamed, run.Stderr)
			}
			wantText(t, wantReadable(t, filepath.Join(run.Dir, "modules")), "Function")

			again := traceOnGPU(t, append([]string{"--wrap", "all", "--against", "trace.json"}, command...)...).In(run.Dir).With("COLUMNS=200").Succeed()
			wantText(t, again.Stderr, "No difference")
			if folder := os.Getenv("GPUBLAME_TEST_KEEP"); folder != "" && t.Failed() {
				t.Log(exec.Command("tar", "czf", filepath.Join(folder, framework+"-trace.tgz"), "-C", run.Dir, "trace.json").Run())
			}
		})
	}
	parallel(t, "capability", func(t *testing.T) {
		run := traceOnGPU(t, "--compute-capability", "8.6", "--failed", "python3", harness.Path(t, "testdata/gpu/libraries.py"), "capability").Succeed()
		wantText(t, run.Stdout, "((8, 6), '86')")
	})
}

func TestTraceOfDriversOnHardware(t *testing.T) {
	needGPU(t)
	maps := runOnGPU(t, []string{"python3", "-c", "import ctypes; ctypes.CDLL('libcuda.so.1'); print(open('/proc/self/maps').read())"}).Succeed().Stdout
	driver := regexp.MustCompile(`/\S*/libcuda\.so\S*`).FindString(maps)
	for _, runtime := range []string{"static", "shared"} {
		t.Run(runtime, func(t *testing.T) {
			program := nvcc(t, "testdata/gpu/traced.cu", "-O2", "-cudart", runtime)
			bare := runOnGPU(t, []string{program}).Succeed()
			run := traceOnGPU(t, "-o", "log", "--dump-modules", "modules", program).Succeed()
			log := string(harness.ReadFile(t, filepath.Join(run.Dir, "log")))
			t.Log(regexp.MustCompile(`.*(cuGetProcAddress|cuDeviceGetAttribute).*\n`).ReplaceAllString(log, ""))
			wantText(t, log, `kernel="scale<int>"`, "digest=", "module=")
			wantText(t, wantReadable(t, filepath.Join(run.Dir, "modules")), "scale")

			same := traceOnGPU(t, "--cuda-lib", driver, "--against", "log", program).In(run.Dir).Succeed()
			if wantText(t, same.Stderr, "No difference"); same.Stdout != bare.Stdout || run.Stdout != bare.Stdout {
				t.Errorf("the result differs.\nAlone: %v\nTraced: %v\nOn %s: %v", bare, run, driver, same)
			}
			wantText(t, traceOnGPU(t, "--against", "log", program).In(run.Dir).With("START=5").Succeed().Stderr, "cuMemcpyDtoH", "! (bytes copied)")
			wantText(t, traceOnGPU(t, "--compute-capability", "8.6", "--failed", program).Succeed().Stdout, "8.6 8 ")

			for range 2 {
				alone, logged := runOnGPU(t, []string{program, "cost"}).Succeed(), traceOnGPU(t, "-o", "log", program, "cost").Succeed()
				t.Logf("ns a call, alone: %sand traced: %s", alone.Stdout, logged.Stdout)
			}
			t.Log(traceOnGPU(t, "--summary", "-e", "*Query,*Launch*,*Ctx*,*GetKernel*", program, "cost").Succeed().Stderr)
		})
	}
}
