package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gpublame/internal/diagnosis"
	"gpublame/internal/diagnosis/whatif"
	"gpublame/internal/testkit/harness"
	"gpublame/internal/testkit/madeup"
)

func predictionOf(t *testing.T, folder string, arguments ...string) (r whatif.Result) {
	t.Helper()
	if err := json.Unmarshal([]byte(harness.Gpublame(t, append([]string{"whatif", "--format", "json"}, arguments...)...).In(folder).Succeed().Stdout), &r); err != nil {
		t.Fatal(err)
	}
	return r
}

func savedMs(t *testing.T, folder string, arguments ...string) float64 {
	t.Helper()
	r := predictionOf(t, folder, arguments...)
	return (r.Recorded - r.Predicted).Seconds() * 1e3
}

func TestALateRankUnderNCCLIsExplainedAndItsFixPredicted(t *testing.T) {
	const measured = 0.75
	folder, path := t.TempDir(), harness.Path(t, "testdata/recordings/nccl_ranks.rec")
	r := reportOf(t, folder, path)
	if err := checkRanks(r.Ranks, diagnosis.LateRank, []int{1}, "decode_large_images"); err != nil || r.Findings[0].Cause != "late_rank" {
		t.Error(err, r.Findings[0])
	}
	if predicted := savedMs(t, folder, "--host", "decode_large_images=1000", path) / 1e3 / r.Verdict.Span().Seconds(); math.Abs(predicted/measured-1) > 0.15 {
		t.Errorf("it predicts %.2f of the loop, and the fix saved %.2f", predicted, measured)
	}
}

// recordJob runs testdata/programs/job.c, with flags for record.
func recordJob(t *testing.T, flags ...string) func(arguments ...string) (folder string, ms float64) {
	harness.Slow(t)
	program := harness.Compile(t, "job.c", harness.Simulation(t).LinkDriver()...)
	return func(arguments ...string) (folder string, ms float64) {
		run := harness.Record(t, slices.Concat(flags, []string{"--keep", "job.rec", program}, arguments)...).
			With("GPUBLAME_SIM_DEVICES=4", "GPUBLAME_SIM_JOB=4:"+filepath.Join(t.TempDir(), "job")).Timed()
		ms, _ = strconv.ParseFloat(strings.TrimSpace(run.Stdout), 64)
		return run.Dir, ms
	}
}

// Its thread for the backward pass seems to await requests, and must still follow the main one.
func TestALateRankUnderFSDPHasItsFixPredicted(t *testing.T) {
	const steps, measuredMs = 23, 30.1
	saved := savedMs(t, t.TempDir(), "--host", "decode_images=1000", harness.Recording(t, "fsdp_ranks"))
	if math.Abs(saved/steps/measuredMs-1) > 0.15 {
		t.Errorf("it predicts %.1f ms a step, and the fix saved %.1f", saved/steps, measuredMs)
	}
}

func TestALateRankOnTheSimulationCostsWhatIsPredicted(t *testing.T) {
	for name, pollMs := range map[string][]string{"with syncs": nil, "with polls": {"5"}} {
		t.Run(name, func(t *testing.T) {
			record := recordJob(t)
			harness.Retry(t, func() error {
				folder, late := record(append([]string{"60"}, pollMs...)...)
				_, fixed := record(append([]string{"0"}, pollMs...)...)
				predicted := savedMs(t, folder, "--host", "read_batch=1000", "job.rec")
				t.Logf("predicted %.0f ms, measured %.0f", predicted, late-fixed)
				// A busy machine stretches either run.
				if math.Abs(predicted/(late-fixed)-1) > 0.25 {
					return fmt.Errorf("it predicts %.0f ms, and the steps took %.0f ms in place of %.0f", predicted, fixed, late)
				}
				return checkRanks(ranksIn(t, folder), diagnosis.LateRank, []int{2}, "read_batch")
			})
		})
	}
}

func TestAHungJobOnTheSimulationNamesTheRankThatLeft(t *testing.T) {
	for _, c := range []struct{ flags, arguments string }{{"", "leave"}, {"", "leave 1"}, {"--light", "leave"}, {"--light", "leave 10"}} {
		t.Run(c.flags+" "+c.arguments, func(t *testing.T) {
			folder, _ := recordJob(t, strings.Fields(c.flags)...)(strings.Fields(c.arguments)...)
			if r := ranksIn(t, folder); r.Balance != diagnosis.Hung || len(r.NeverJoined) != 1 || r.NeverJoined[0].Rank != 2 || r.WaitsIn != "ncclDevKernel_AllReduce" {
				t.Errorf("ranks = %+v, want the others to wait for rank 2 in the all-reduce", r)
			}
		})
	}
}

func TestAFolderOfRecordingsIsOneJob(t *testing.T) {
	folder := t.TempDir()
	job := madeup.Cluster{Ranks: 3, Steps: 10, Step: madeup.DataParallel(3, madeup.LateHost(1, 20)), Jitter: 0.01, HasOwnClocks: true}.Run()
	if _, err := job.Save(folder); err != nil {
		t.Fatal(err)
	}
	if saved := savedMs(t, folder, "--host", "decode=2", "."); math.Abs(saved-95) > 10 {
		t.Errorf("it saves %.0f ms, want 10 in each step", saved)
	}
	wantText(t, harness.Gpublame(t, "timeline", ".").In(folder).Succeed().Stderr, "240 pieces of GPU work")
}
