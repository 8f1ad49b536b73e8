package e2e

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"gpublame/internal/diagnosis/whatif"
	"gpublame/internal/testkit/harness"
)

func TestWhatifFindsBothWaitsOfAPair(t *testing.T) {
	t.Parallel()
	path := harness.Recording(t, "moves-O2")
	for flags, want := range map[string]struct {
		lines int
		saved time.Duration
	}{
		"":                      {2, 100 * time.Millisecond},
		"--remove await_stream": {1, 0},
		"--kernel heavy=1":      {0, 0},
		"--kernel heavy=2":      {0, 80 * time.Millisecond},
	} {
		var got whatif.Result
		printed := harness.Gpublame(t, append(strings.Fields("whatif --format json "+flags), path)...).Succeed().Stdout
		if err := json.Unmarshal([]byte(printed), &got); err != nil {
			t.Fatal(err)
		}
		if len(got.Removed) != want.lines || (got.Recorded-got.Predicted-want.saved).Abs() > max(want.saved/10, got.Recorded/100) {
			t.Errorf("with %q, want %d lines removed and %v saved:\n%s", flags, want.lines, want.saved, printed)
		}
	}
}

func TestWhatifRefusesBadArguments(t *testing.T) {
	for arguments, want := range map[string]string{
		"":                          "name one recording",
		"--kernel gemm run.rec":     `--kernel "gemm" must be NAME=N`,
		"--host parse=0 run.rec":    `--host "parse=0" must be NAME=N`,
		"--format pictures run.rec": "it must be text or json",
		"missing.rec":               "missing.rec: no such file",
	} {
		if got := harness.Gpublame(t, strings.Fields("whatif "+arguments)...).Run(); got.Status != 1 || !strings.Contains(got.Stderr, want) {
			t.Errorf("%q ends with %d and %q, want 1 and %q", arguments, got.Status, got.Stderr, want)
		}
	}
}

func TestWhatIfSetsTheLoopsPartOfASavingApart(t *testing.T) {
	t.Parallel()
	// The line uploads the model too, before the loop.
	run := harness.Gpublame(t, "whatif", "--remove", "apply_func.py:104", harness.Recording(t, "programs/trainer")).Succeed()
	wantText(t, run.Stdout, "saves up to 7", "ms, of which 6", "that the same edit removes")
}

func TestWhatIfAndTheReportGiveOneSavingForOneEdit(t *testing.T) {
	t.Parallel()
	// With the waits go the freeing of a batch, small launches and allocations; in the last, the last step's host code overlaps too.
	for _, name := range []string{"programs/trainer", "programs/solver", "programs/detect", "free_in_loop", "moves-O2"} {
		path := harness.Recording(t, name)
		top, arguments := reportOf(t, t.TempDir(), path).Findings[0], []string{path}
		for _, place := range top.Places {
			arguments = append(arguments, "--remove", place.Position())
		}
		r := predictionOf(t, t.TempDir(), arguments...)
		if got := r.RecordedLoop.Busy + r.RecordedLoop.Idle - r.PredictedLoop.Busy - r.PredictedLoop.Idle; (got - top.AloneSaves).Abs() > got/200 {
			t.Errorf("%s: whatif saves %v, and the report %v", name, got, top.AloneSaves)
		}
	}
}

func TestAWindowWithNoRecordingNamesItsFlag(t *testing.T) {
	t.Parallel()
	wantText(t, harness.Gpublame(t, "report", "--step", "train").Run().Stderr, "--step: name one recording")
}
