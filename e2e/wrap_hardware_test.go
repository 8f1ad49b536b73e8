package e2e

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"gpublame/internal/testkit/harness"
)

// runOrShowHang logs the stacks of a program that runs for too long, and kills it,
// so that gpublame still writes its profile and report.
func runOrShowHang(t *testing.T, gpublame *harness.Command, limit time.Duration) harness.Result {
	t.Helper()
	pid, shown := gpublame.Start().Process.Pid, make(chan struct{})
	timer := time.AfterFunc(limit, func() {
		defer close(shown)
		lists, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
		for _, list := range lists {
			children, _ := os.ReadFile(list)
			for child := range strings.FieldsSeq(string(children)) {
				if name, _ := os.ReadFile("/proc/" + child + "/comm"); !strings.HasPrefix(string(name), "python") {
					continue
				}
				stacks, err := exec.Command("timeout", "25", "cuda-gdb", "-batch", "-p", child, "-ex", "thread apply all bt 30").CombinedOutput()
				t.Errorf("still running after %v (%v):\n%s", limit, err, stacks)
				number, _ := strconv.Atoi(child)
				_ = syscall.Kill(number, syscall.SIGKILL)
			}
		}
		// In case the program was not found.
		time.Sleep(5 * time.Second)
		_ = gpublame.Process.Signal(syscall.SIGINT)
	})
	defer func() {
		if !timer.Stop() {
			<-shown
		}
	}()
	return gpublame.Wait()
}

func TestWrappedLibrariesOnHardware(t *testing.T) {
	needGPU(t)
	for name, libraries := range map[string][]string{
		"torch":       {"cublas", "cublasLt", "cudnn", "cufft", "cusolver"},
		"cupy":        {"cublas", "cufft", "curand", "cusolver"},
		"waiting_dot": {"cublas"},
	} {
		parallel(t, name, func(t *testing.T) {
			command := []string{"python3", harness.Path(t, "testdata/gpu/libraries.py"), name}
			alone := runOnGPU(t, command).Start()
			run := runOrShowHang(t, recordOnGPU(t, append([]string{"--wrap", "all"}, command...)...), 45*time.Second)
			if bare := alone.Wait(); bare.Status != 0 || run.Status != 0 || run.Stdout != bare.Stdout {
				t.Fatalf("the result differs.\nAlone: %v\nRecorded: %v", bare, run)
			}
			p, launchers := run.Profile, map[string]int64{}
			for _, sample := range p.Samples("launches", "") {
				frames := harness.Frames(sample)
				launchers[frames[len(frames)-2]] += p.Value(sample, "launches")
			}
			t.Logf("%slaunches by call: %v\n%s", run.Stdout, launchers, run.Stderr)
			for _, library := range libraries {
				if !slices.ContainsFunc(slices.Collect(maps.Keys(launchers)), regexp.MustCompile("^"+library+"[A-Z]").MatchString) {
					t.Errorf("no launch is under a call of %s", library)
				}
			}
			if lostRecords(p) || p.Sum("launches", "unknown")+p.Sum("launches", "truncated") != 0 {
				t.Errorf("losses: %v\n%s%s", p.Totals.Losses, p.Dump("launches", "unknown"), p.Dump("launches", "truncated"))
			}
			if name != "waiting_dot" {
				return
			}
			// The kernel runs for 200 million cycles.
			if ms := p.Ms("wait", "waiting_dot cublasSdot spin"); ms < 50 {
				t.Errorf("cublasSdot waited %g ms for spin, want over 50:\n%s", ms, p.Dump("wait", ""))
			}
			wantStack(t, p, "wait", "waiting_dot spin", "cublasSdot > [gpu] spin")
		})
	}
}

func TestStandaloneHooksOnHardware(t *testing.T) {
	needGPU(t)
	preload := standalone(t, harness.ReadFile(t, harness.Path(t, "examples/print_launches.c")), "--wrap", "driver")
	run := runOnGPU(t, []string{nvcc(t, "examples/free_in_loop.cu", "-O2")}).With(preload).Succeed()
	if !strings.Contains(run.Stderr, ">>>\n") || strings.Contains(run.Stderr, "a kernel") {
		t.Errorf("want launches with their kernels' names: %.2000s", run.Stderr)
	}
	t.Logf("%.300s", run.Stderr)
}
