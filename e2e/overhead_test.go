package e2e

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"gpublame/internal/testkit/harness"
)

// secondsOf reads the time that a workload gives for its measured part.
func secondsOf(t testing.TB, run harness.Result) float64 {
	t.Helper()
	match := regexp.MustCompile(`seconds=([\d.]+)`).FindStringSubmatch(run.Stdout)
	if match == nil {
		t.Fatal("no time was printed: ", run)
	}
	seconds, _ := strconv.ParseFloat(match[1], 64)
	return seconds
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// contender is one way to run a workload.
type contender struct {
	name           string
	prefix, suffix []string // around its command
}

func (c contender) isOurs() bool { return len(c.prefix) > 1 && c.prefix[1] == "record" }

// contenders lists those that the machine has, the bare program first.
func contenders(b *testing.B, isPython bool) []contender {
	floor := harness.CompileFiles(b, "cupti_alone", map[string][]byte{"cupti_alone.c": harness.ReadFile(b, harness.Path(b, "testdata/gpu/cupti_alone.c"))}, "-shared", "-fPIC", "-ldl")
	folders := strings.TrimSpace(recordOnGPU(b, "printenv", "GPUBLAME_CUPTI_FOLDERS").Succeed().Stdout)
	all := []contender{
		{name: "bare"},
		{name: "gpublame", prefix: []string{harness.Binary(b), "record"}},
		{name: "light", prefix: []string{harness.Binary(b), "record", "--light"}},
		{name: "CUPTI alone", prefix: []string{"env", "CUDA_INJECTION64_PATH=" + floor, "LD_LIBRARY_PATH=" + os.Getenv("LD_LIBRARY_PATH") + ":" + folders}},
	}
	inNsightCompute, _ := filepath.Glob("/opt/nvidia/nsight-compute/*/host/target-linux-x64/nsys")
	onPath, _ := exec.LookPath("nsys")
	if nsys := cmp.Or(append([]string{onPath}, inNsightCompute...)...); nsys != "" {
		stacks := []string{nsys, "profile", "-t", "cuda", "-s", "process-tree", "--cudabacktrace=all:0", "-b", "dwarf"}
		if isPython {
			stacks = append(stacks, "--python-backtrace=cuda")
		}
		all = append(all,
			contender{name: "Nsight Systems", prefix: []string{nsys, "profile", "-t", "cuda", "-s", "none", "--cpuctxsw", "none"}},
			contender{name: "Nsight Systems, stacks", prefix: stacks})
	}
	if isPython {
		all = append(all, contender{name: "torch.profiler, stacks", suffix: []string{"kineto-stack"}})
		if exec.Command("python3", "-c", "import importlib.util as u; assert u.find_spec('triton')").Run() == nil {
			all = append(all, contender{name: "Proton, stacks", suffix: []string{"proton"}})
		}
	}
	for prefix := range strings.SplitSeq(os.Getenv("GPUBLAME_TEST_RIVALS"), ";") {
		if words := strings.Fields(prefix); len(words) > 0 {
			all = append(all, contender{name: prefix, prefix: words})
		}
	}
	chosen := regexp.MustCompile(os.Getenv("GPUBLAME_TEST_CONTENDERS"))
	return slices.DeleteFunc(all, func(c contender) bool { return c.name != "bare" && !chosen.MatchString(c.name) })
}

// figures holds a value from each trial, by contender and measure.
type figures map[[2]string][]float64

func (f figures) add(c contender, measure string, value float64) {
	f[[2]string{c.name, measure}] = append(f[[2]string{c.name, measure}], value)
}

var measures = []string{"best s", "best +%", "first +%", "all rounds +%"}

func (f figures) print(name string, all []contender) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\n%s: median (range) of %d\t%s\n", name, len(f[[2]string{"bare", "best s"}]), strings.Join(measures, "\t"))
	for _, c := range all {
		fmt.Fprint(table, c.name)
		for _, measure := range measures {
			switch values := f[[2]string{c.name, measure}]; {
			case values == nil:
				fmt.Fprint(table, "\t")
			case measure == "best s":
				fmt.Fprintf(table, "\t%.4f", median(values))
			default:
				fmt.Fprintf(table, "\t%.1f (%.1f, %.1f)", median(values), slices.Min(values), slices.Max(values))
			}
		}
		fmt.Fprintln(table)
	}
	_ = table.Flush()
}

// trial starts every contender afresh, and has them play five rounds.
func (f figures) trial(b *testing.B, workload []string, all []contender) {
	var players []*player
	for _, c := range all {
		players = append(players, startPlayer(b, runOnGPU(b, slices.Concat(c.prefix, workload, c.suffix))))
	}
	for _, p := range players {
		if p.await(); workload[len(workload)-1] != "threads" {
			p.pin()
		}
	}
	// Let the profilers finish with the start-up.
	time.Sleep(300 * time.Millisecond)
	for range 5 {
		for _, i := range rand.Perm(len(all)) {
			players[i].play()
		}
	}
	bare := players[0].rounds
	for i, c := range all {
		rounds := players[i].rounds
		if testing.Verbose() {
			fmt.Printf("%s, %s: %.4f\n", workload[len(workload)-1], c.name, rounds)
		}
		f.add(c, "best s", slices.Min(rounds))
		if i > 0 {
			f.add(c, "best +%", 100*(slices.Min(rounds)/slices.Min(bare)-1))
			f.add(c, "first +%", 100*(rounds[0]/bare[0]-1))
			f.add(c, "all rounds +%", 100*(sum(rounds)/sum(bare)-1))
		}
		if players[i].release(); !c.isOurs() {
			players[i].kill()
		}
	}
	for i, c := range all {
		if c.isOurs() {
			wantWhole(b, players[i].command.Wait())
		}
	}
}

func sum(values []float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}

func wantWhole(b *testing.B, run harness.Result) {
	p := run.Profile
	if run.Status != 0 || lostRecords(p) || p.Sum("syncs", "") == 0 ||
		!p.Totals.Light && (p.Totals.Kernels == 0 || p.Sum("launches", "unknown")+p.Sum("launches", "truncated") != 0) {
		b.Errorf("the profile is incomplete: %v", run)
	}
}

// BenchmarkOverheadOnHardware prints what gpublame and each of its peers add to each
// workload. docs/reference/performance.md has the targets.
func BenchmarkOverheadOnHardware(b *testing.B) {
	needGPU(b)
	native, script := nvcc(b, "testdata/gpu/overhead.cu", "-O2"), harness.Path(b, "testdata/gpu/overhead.py")
	for _, workload := range [][]string{
		{native, "storm"}, {native, "pingpong"}, {native, "graph"}, {native, "replay"}, {native, "threads"}, {native, "coarse"},
		{"python3", script, "decode"}, {"python3", script, "train"},
	} {
		name := workload[len(workload)-1]
		b.Run(name, func(b *testing.B) {
			all, results := contenders(b, workload[0] != native), figures{}
			for b.Loop() {
				results.trial(b, workload, all)
			}
			results.print(name, all)
			b.ReportMetric(0, "ns/op")
		})
	}
}

// BenchmarkOwnCostOnHardware gives what gpublame's own process takes while it records
// decode, then while that program sleeps, and after it has exited.
func BenchmarkOwnCostOnHardware(b *testing.B) {
	needGPU(b)
	for _, run := range []struct {
		mode   string
		rounds int
	}{{"--light=false", 5}, {"--light=false", 50}, {"--light=true", 5}} {
		b.Run(fmt.Sprint(run.mode, ",rounds=", run.rounds), func(b *testing.B) {
			for b.Loop() {
				p := startPlayer(b, recordOnGPU(b, run.mode, "python3", harness.Path(b, "testdata/gpu/overhead.py"), "decode").With(fmt.Sprint("OVERHEAD_ROUNDS=", run.rounds)))
				own := p.command.Process.Pid
				share := func(unit string, during func()) {
					began, before := time.Now(), harness.ProcessorTime(own)
					during()
					b.ReportMetric(100*(harness.ProcessorTime(own)-before).Seconds()/time.Since(began).Seconds(), unit)
				}
				p.await()
				share("busy-CPU-%", func() {
					for range run.rounds {
						p.play()
					}
				})
				if run.rounds == 5 {
					time.Sleep(3 * time.Second)
					share("idle-CPU-%", func() { time.Sleep(2 * time.Second) })
				}

				var peak float64
				var exited time.Time
				p.release()
				for memory := 1.0; memory > 0; time.Sleep(2 * time.Millisecond) {
					memory = statusMB(own, "VmHWM")
					if peak = max(peak, memory); exited.IsZero() && statusMB(p.pid, "VmHWM") == 0 {
						exited = time.Now()
					}
				}
				b.ReportMetric(float64(time.Since(exited).Milliseconds()), "ms-after-exit")
				b.ReportMetric(peak*(1<<20)/1e6, "MB")
				result := p.command.Wait()
				wantWhole(b, result)
				b.ReportMetric(float64(len(harness.ReadFile(b, filepath.Join(result.Dir, harness.ProfileName))))/1e3, "profile-kB")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}
