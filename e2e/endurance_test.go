package e2e

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"gpublame/internal/testkit/harness"
)

// wantFlat compares the end of a series with what it was after warming up for a third of it.
func wantFlat(t *testing.T, name string, series []float64, allowedMB float64) {
	t.Helper()
	var shown []string
	for part := range slices.Chunk(series, max(len(series)/30, 1)) {
		shown = append(shown, fmt.Sprintf("%.0f", median(part)))
	}
	sixth := len(series) / 6
	warm, last := median(series[2*sixth:3*sixth]), median(series[5*sixth:])
	t.Logf("%s: %.1f MB when warm, %.1f at the end; over time: %s", name, warm, last, strings.Join(shown, " "))
	if last-warm > allowedMB {
		t.Errorf("%s grew by %.1f MB, want at most %g", name, last-warm, allowedMB)
	}
}

// endure records a program that takes a number of seconds, prints its pid, and at its
// end how many steps it made, each with one sync under stepWords.
func endure(t *testing.T, command *harness.Command, duration time.Duration, stepWords string) {
	command.Args = append(command.Args, fmt.Sprint(duration.Seconds()))
	program, stdout := startAndFindPID(t, command.Within(duration+3*time.Minute))
	var ours, theirs, rings []float64
	var peak float64
	for end := time.Now().Add(duration); statusMB(command.Process.Pid, "VmRSS") > 0; time.Sleep(100 * time.Millisecond) {
		peak = max(peak, statusMB(command.Process.Pid, "VmHWM"))
		if time.Now().Before(end) {
			ours, theirs = append(ours, statusMB(command.Process.Pid, "VmRSS")), append(theirs, statusMB(program, "VmRSS"))
			rings = append(rings, statusMB(command.Process.Pid, "RssShmem"))
		}
	}
	printed, _ := io.ReadAll(stdout)
	run := command.Wait()
	if run.Stdout = string(printed); run.Status != 0 || len(ours) < 12 {
		t.Fatalf("got %v, after %d samples", run, len(ours))
	}
	p, steps := run.Profile, int64(run.Printed(t, "steps"))
	t.Logf("%v: %d steps, %d launches, %d kernels; gpublame's peak was %.0f MB; losses %v\n%s",
		duration, steps, p.Sum("launches", ""), p.Totals.Kernels, peak, p.Totals.Losses, run.Stderr)
	wantFlat(t, "gpublame", ours, 24)
	wantFlat(t, "its share of the rings", rings, 16)
	wantFlat(t, "the program", theirs, 32)
	if peak > 300 {
		t.Errorf("gpublame took %.0f MB, want at most 300", peak)
	}
	if !p.Totals.Timed || lostRecords(p) || p.Totals.UnmatchedWork != 0 || p.Sum("launches", "unknown") != 0 {
		t.Errorf("records were lost, or %d are unmatched:\n%s", p.Totals.UnmatchedWork, p.Dump("launches", "unknown"))
	}
	wantSum(t, p, "syncs", stepWords, steps)
}

func testDuration(t *testing.T, byDefault string) time.Duration {
	duration, err := time.ParseDuration(cmp.Or(os.Getenv("GPUBLAME_TEST_DURATION"), byDefault))
	if err != nil {
		t.Fatal("GPUBLAME_TEST_DURATION:", err)
	}
	return duration
}

func TestLongTrainingOnHardware(t *testing.T) {
	needGPU(t)
	command := recordOnGPU(t, append(keepFlags("training"), "python3", harness.Path(t, "testdata/gpu/training.py"))...)
	endure(t, command, testDuration(t, "5m"), "train_step THPVariable_item cudaStreamSynchronize")
}

func TestLongTrainingOnTheSimulation(t *testing.T) {
	if os.Getenv("GPUBLAME_TEST_DURATION") == "" {
		t.Skip("it takes minutes; set GPUBLAME_TEST_DURATION")
	}
	// This Python may have a real CUPTI among its wheels.
	command := harness.Record(t, "python3", harness.Path(t, "testdata/programs/training.py")).With("GPUBLAME_CUPTI=" + harness.Simulation(t).LinkCUPTI()[0])
	endure(t, command, testDuration(t, ""), "train_step cuCtxSynchronize")
}

// mishaps returns the programs of testdata/gpu that end badly, by the call that they end in.
func mishaps(t *testing.T) map[string][]string {
	return map[string][]string{
		"cudaDeviceSynchronize": {nvcc(t, "testdata/gpu/mishaps.cu", "-O2", "-g")},
		"cudaStreamSynchronize": {"python3", harness.Path(t, "testdata/gpu/mishaps.py")},
	}
}

func TestADeviceSideAssertOnHardware(t *testing.T) {
	needGPU(t)
	for call, program := range mishaps(t) {
		t.Run(call, func(t *testing.T) {
			alone := runOnGPU(t, append(program, "assert")).Run()
			run := recordOnGPU(t, slices.Concat(keepFlags("assert-"+call), program, []string{"assert"})...).Run()
			p := run.Profile
			if run.Status == 0 || run.Status != alone.Status || p == nil || !strings.Contains(run.Stderr, "Assertion") {
				t.Fatalf("got %v; want the failed assertion, status %d as it has alone, and a profile", run, alone.Status)
			}
			t.Logf("%v\n%s%s", run, p.Dump("wait", ""), p.Dump("gpu_time", ""))
			// Where the result goes to pageable memory, it is the copy that waits.
			if p.Ms("wait", "last_wait "+call)+p.Ms("wait", "last_wait cudaMemcpyAsync") < 50 || p.Ms("gpu_time", "finished_wait") < 10 {
				t.Errorf("want the finished wait with its kernel, and the one that failed")
			}
			wantNotice(t, p, call+" reported a device-side assert")
		})
	}
}

func TestAKillInASyncOnHardware(t *testing.T) {
	needGPU(t)
	for call, program := range mishaps(t) {
		kills := map[string]killing{"SIGKILL": killProgram}
		if program[0] == "python3" {
			kills["Ctrl-C twice"] = killJobAfter(syscall.SIGINT, syscall.SIGINT)
		}
		for name, kill := range kills {
			t.Run(call+" "+name, func(t *testing.T) {
				p := wantBothWaits(t, recordOnGPU(t, append(program, "hang")...), call, kill)
				t.Logf("%q %v\n%s", p.Totals.Notices, p.Totals.Losses, p.Dump("wait", ""))
			})
		}
	}
}
