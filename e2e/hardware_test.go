package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"
	"github.com/ianlancetaylor/demangle"

	"gpublame/attribution/event"
	"gpublame/internal/testkit/harness"
)

// These tests need a GPU, nvcc, and a python3 with the frameworks; see docs/contributing/testing.md.

func needGPU(t testing.TB) {
	t.Helper()
	if !harness.OnGPU() {
		t.Skip("needs a GPU; set GPUBLAME_TEST_GPU=1")
	}
}

func recordOnGPU(t testing.TB, arguments ...string) *harness.Command {
	return harness.Record(t, arguments...).WithoutSimulation()
}

func runOnGPU(t testing.TB, command []string) *harness.Command {
	return harness.Bare(t, command[0], command[1:]...).WithoutSimulation()
}

// nvcc builds a source file of the repository, and returns the program's path.
func nvcc(t testing.TB, source string, flags ...string) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), strings.TrimSuffix(filepath.Base(source), ".cu"))
	compile := exec.Command("nvcc", append(flags, "-arch=native", source, "-o", program)...)
	compile.Dir = harness.Path(t)
	// The recordings of these programs are committed, so they name no local folder.
	compile.Args = append(compile.Args, "-Xcompiler", "-fdebug-prefix-map="+compile.Dir+"=.")
	if output, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", compile, err, output)
	}
	return program
}

// lostRecords allows for samples in code that has no unwind tables.
func lostRecords(p *harness.Profile) bool {
	return slices.ContainsFunc(p.Totals.Losses, func(loss event.Loss) bool { return loss.Kind != event.TruncatedStacks })
}

// keepFlags saves a recording in GPUBLAME_TEST_KEEP, which is how testdata/recordings is made.
func keepFlags(name string) []string {
	if folder := os.Getenv("GPUBLAME_TEST_KEEP"); folder != "" {
		return []string{"--keep", filepath.Join(folder, name+".rec")}
	}
	return nil
}

func checkScenes(t *testing.T, build, pattern string, program ...string) {
	answers := harness.ReadAnswers(t, harness.Path(t, "testdata/gpu/scenes.tsv"))
	for _, scene := range slices.Sorted(maps.Keys(answers)) {
		if !regexp.MustCompile(pattern).MatchString(scene) {
			continue
		}
		t.Run(scene, func(t *testing.T) {
			run := recordOnGPU(t, slices.Concat(keepFlags(scene+build), program, []string{scene})...).Succeed()
			if err := run.Profile.Check(answers[scene]...); err != nil {
				t.Error(err, run)
			}
		})
	}
}

func TestRuntimeScenesOnHardware(t *testing.T) {
	needGPU(t)
	for build, flags := range map[string][]string{"-O2": {"-O2"}, "-O0": {"-O0"}, "-shared": {"-O2", "-cudart", "shared"}} {
		t.Run(build, func(t *testing.T) {
			checkScenes(t, build, `^[^-]+$`, nvcc(t, "testdata/gpu/scenes.cu", append(flags, "-g")...))
		})
	}
}

func TestTorchScenesOnHardware(t *testing.T) {
	needGPU(t)
	checkScenes(t, "", `^torch-`, "python3", harness.Path(t, "testdata/gpu/scenes.py"))
}

func workload(t *testing.T, arguments ...string) []string {
	return append([]string{"python3", harness.Path(t, "testdata/gpu/frameworks.py")}, arguments...)
}

// bareAndRecorded runs a command both ways at once, and checks its first line.
func bareAndRecorded(t *testing.T, name string, command []string) (bare, recorded harness.Result) {
	alone := runOnGPU(t, command).Start()
	recorded = recordOnGPU(t, append(keepFlags(name), command...)...).Succeed()
	bare = alone.Wait()
	want, _, _ := strings.Cut(bare.Stdout, "\n")
	if got, _, _ := strings.Cut(recorded.Stdout, "\n"); bare.Status != 0 || got != want {
		t.Errorf("the result differs.\nAlone: %v\nRecorded: %v", bare, recorded)
	}
	return bare, recorded
}

func TestFrameworksOnHardware(t *testing.T) {
	needGPU(t)
	for name, expected := range map[string][][2]string{
		"gpt2":          {{"launches", "main generate GPT2Attention"}, {"syncs", "generate reason=blocking_copy"}},
		"resnet":        {{"launches", "train_step backward ConvolutionBackward0"}, {"gpu_idle", "meanwhile decode_image"}},
		"compiled":      {{"launches", "infer cudaGraphLaunch captured"}},
		"triton_kernel": {{"launches", "scale scale_kernel"}},
		"jax_training":  {{"launches", "fit"}, {"syncs", ""}},
		"cupy_fft":      {{"launches", "spectrum rfft"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, run := bareAndRecorded(t, name, workload(t, name))
			p := run.Profile
			launches, truncated := p.Sum("launches", ""), p.Sum("launches", "truncated")
			t.Logf("%d launches, %d with truncated stacks; %d kernels, %d records unmatched\n%s",
				launches, truncated, p.Totals.Kernels, p.Totals.UnmatchedWork, run.Stderr)
			if truncated*1000 > launches || p.Totals.Kernels == 0 || p.Sum("launches", "unknown") != 0 || lostRecords(p) {
				t.Errorf("launches are incomplete:\n%s%s", p.Dump("launches", "truncated"), p.Dump("launches", "unknown"))
			}
			for _, want := range expected {
				if p.Sum(want[0], want[1]) == 0 {
					t.Errorf("no %s under %q:\n%s", want[0], want[1], p.Dump(want[0], ""))
				}
			}
		})
	}
}

// peerKernels reads what frameworks.py says that another profiler saw.
func peerKernels(t *testing.T, run harness.Result) (launches map[string]int64, total int64, microseconds float64) {
	t.Helper()
	_, text, _ := strings.Cut(run.Stdout, "\n")
	var kernels map[string][2]float64
	if err := json.Unmarshal([]byte(text), &kernels); err != nil {
		t.Fatal(err, run)
	}
	launches = map[string]int64{}
	for name, seen := range kernels {
		launches[comparableName(name)] += int64(seen[0])
		total, microseconds = total+int64(seen[0]), microseconds+seen[1]
	}
	return launches, total, microseconds
}

// comparableName leaves out what two demanglers may print differently. PyTorch
// does not demangle the longest names.
func comparableName(name string) string {
	return strings.Join(regexp.MustCompile(`[A-Za-z_]\w*|\d+`).FindAllString(demangle.Filter(name), -1), " ")
}

func TestKernelsAgreeWithTorchProfilerOnHardware(t *testing.T) {
	needGPU(t)
	command := workload(t, "steady", "torch_profiler")
	want, total, wantTime := peerKernels(t, runOnGPU(t, command).Succeed())

	p := recordOnGPU(t, slices.Concat(keepFlags("steady"), []string{"--range", "measured"}, workload(t, "steady"))...).Succeed().Profile
	launches := slices.IndexFunc(p.SampleType, func(v *profile.ValueType) bool { return v.Type == "launches" })
	got := map[string]int64{}
	for _, sample := range p.Samples("launches", "") {
		if kernel := sample.Location[0].Line[0].Function; !strings.HasPrefix(kernel.Name, "[gpu] copy") && kernel.Name != "[gpu] memset" {
			got[comparableName(kernel.SystemName)] += sample.Value[launches]
		}
	}
	gotTime := float64(p.Sum("gpu_time", "")-p.Sum("gpu_time", "gpu memset")-p.Sum("gpu_time", "cudaMemcpyAsync")) / 1e3
	summary := fmt.Sprintf("%d launches of %d kernels in %.0f us; torch.profiler saw %d of %d in %.0f us",
		p.Totals.Kernels, len(got), gotTime, total, len(want), wantTime)
	t.Log(summary)
	if lostRecords(p) {
		t.Errorf("lost %v", p.Totals.Losses)
	}
	if !maps.Equal(got, want) || math.Abs(gotTime-wantTime) > 0.03*wantTime {
		maps.DeleteFunc(got, func(name string, count int64) bool {
			same := want[name] == count
			if same {
				delete(want, name)
			}
			return same
		})
		t.Errorf("%s\nonly ours: %v\nonly theirs: %v", summary, got, want)
	}
}

func TestOtherProfilersStillWorkOnHardware(t *testing.T) {
	needGPU(t)
	for peer, name := range map[string]string{"torch_profiler": "steady", "proton": "triton_kernel", "jax_profiler": "jax_training"} {
		t.Run(peer, func(t *testing.T) {
			t.Parallel()
			bare, recorded := bareAndRecorded(t, peer, workload(t, name, peer))
			_, want, wantTime := peerKernels(t, bare)
			_, got, gotTime := peerKernels(t, recorded)
			t.Logf("it saw %d launches in %.0f us, and alone %d in %.0f us\n%s", got, gotTime, want, wantTime, recorded.Stderr)
			// The runs share the GPU, so their times agree only roughly.
			if got != want || got == 0 || gotTime < wantTime/10 || gotTime > wantTime*10 {
				t.Errorf("the other profiler's result has changed")
			}
			if !strings.Contains(fmt.Sprint(recorded.Profile.Totals.Notices), "a profiler of its own") {
				t.Errorf("the profile does not say what it missed: %q", recorded.Profile.Totals.Notices)
			}
		})
	}
}
