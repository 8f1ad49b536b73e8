package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gpublame/internal/testkit/harness"
	"gpublame/internal/testkit/madeup"
)

// recordScene leaves the profile of a scene in a folder.
func recordScene(t *testing.T, folder, name string, settings []string, scene ...string) {
	t.Helper()
	harness.Record(t, append([]string{"-o", name, scenesProgram(t)}, scene...)...).In(folder).With(settings...).Succeed()
}

func TestCheckExitsWithTheOutcome(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	folder, few := t.TempDir(), []string{"ROUNDS=3"}
	recordScene(t, folder, "fixed", few, "needless", "fixed")
	recordScene(t, folder, "slow", few, "needless")
	recordScene(t, folder, "longer", []string{"ROUNDS=4"}, "needless")
	recordScene(t, folder, "untimed", append(few, "GPUBLAME_CUPTI=none"), "needless")
	harness.Record(t, "-o", "nocuda", "true").In(folder).Succeed()
	harness.Gpublame(t, "check", "--write-allow", "syncs.txt", "slow").In(folder).Succeed()
	harness.WriteFile(t, folder, "other.txt", []byte("io.cu fetch cudaMemcpy\n"))
	// Limits on times, and baselines, which go by the steps found, are tried on runs that no stall of this machine can change.
	for name, syncsInAStep := range map[string]int64{"three": 3, "four": 4} {
		if err := writeTo(filepath.Join(folder, name), madeup.Looping(10, syncsInAStep, 8, 2).Profile().Write); err != nil {
			t.Fatal(err)
		}
	}
	harness.WriteFile(t, folder, "steady", harness.ReadFile(t, harness.Recording(t, "needless-O2")))
	harness.WriteFile(t, folder, "bad.txt", []byte("\nawait_stream\n"))
	wantText(t, string(harness.ReadFile(t, filepath.Join(folder, "syncs.txt"))), "scenes_sites.h  await_stream  cuStreamSynchronize  3\n")

	for arguments, want := range map[string]struct {
		status int
		text   string
	}{
		"--allow syncs.txt slow":                    {0, "none new or grown"},
		"--allow syncs.txt --allow other.txt slow":  {0, "other.txt:1 matches no sync point"},
		"--base fixed --base slow slow":             {2, "given twice"},
		"--base slow --max-growth 10 slow":          {2, "such as 10%"},
		"--max-idle 100% --mine nosuch.py steady":   {0, `--mine "nosuch.py" matches no file`},
		"--allow syncs.txt untimed":                 {0, "none new or grown"},
		"--allow syncs.txt fixed":                   {0, "matches no sync point"},
		"--base three --max-growth 50% four":        {0, "none new or grown"},
		"--max-idle 100% --max-gain 1h steady":      {0, "within --max-gain"},
		"--allow syncs.txt longer":                  {1, "grown sync point: scenes_sites.h"},
		"--base three four":                         {1, "grown sync point: train.py"},
		"--base three steady":                       {1, "new sync point: scenes"},
		"--max-idle 1% steady":                      {1, "over --max-idle 1%"},
		"--allow syncs.txt nocuda":                  {2, "no CUDA call was seen"},
		"--base nocuda slow":                        {2, "baseline"},
		"--write-allow none.txt nocuda":             {2, "no CUDA call was seen"},
		"--allow syncs.txt --max-idle 100% untimed": {2, "no GPU times"},
		"slow":                                 {2, "nothing to check"},
		"--allow= --max-idle 100% slow":        {2, "--allow is empty"},
		"--allow bad.txt slow":                 {2, "bad.txt:2"},
		"--allow absent slow":                  {2, "absent"},
		"--max-idle 20 slow":                   {2, "such as 20%"},
		"--max-idle 20% syncs.txt":             {2, "neither"},
		"--max-idle 20% slow fixed":            {2, "2 files"},
		"--write-allow slow slow":              {2, "it is the input"},
		"--write-allow a --max-idle 100% slow": {2, "write-allow"},
	} {
		run := harness.Gpublame(t, append([]string{"check"}, strings.Fields(arguments)...)...).In(folder).Run()
		if run.Status != want.status || !strings.Contains(run.Stdout+run.Stderr, want.text) {
			t.Errorf("check %s: got %v; want status %d, and %q", arguments, run, want.status, want.text)
		}
	}
	if _, err := os.Stat(filepath.Join(folder, "none.txt")); err == nil {
		t.Error("a run without CUDA gave an allow-list")
	}
}

func TestCheckReadsTheRanksThatWereWrittenLast(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	// A job of two ranks, after a run alone, after a job of three.
	for name, file := range map[string]struct {
		rank   int
		idleMs int64
		age    time.Duration
	}{
		"gpublame.r0.pb.gz": {0, 700, 0}, "gpublame.r1.pb.gz": {1, 700, 0},
		"gpublame.pb.gz": {0, 10, time.Hour}, "gpublame.r2.pb.gz": {2, 700, 2 * time.Hour},
	} {
		run := madeup.Rank(file.rank, 1000, 100)
		run.Idle(run.Stack("decode"), madeup.Steps, file.idleMs)
		path, written := filepath.Join(folder, name), time.Now().Add(-file.age)
		if err := errors.Join(writeTo(path, run.Profile().Write), os.Chtimes(path, written, written)); err != nil {
			t.Fatal(err)
		}
	}
	for arguments, want := range map[string]int{"--max-idle 500ms": 1, "--max-idle 500ms gpublame.pb.gz": 0, "--base . --max-idle 1s .": 0} {
		if run := harness.Gpublame(t, append([]string{"check"}, strings.Fields(arguments)...)...).In(folder).Run(); run.Status != want {
			t.Errorf("check %s: got %v, want status %d", arguments, run, want)
		}
	}
}

func TestCheckDoesNotPassAProgramThatFailed(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	// A shell exits with 143 once its command was told to end.
	for status, want := range map[string]int{"0": 0, "1": 2, "143": 0} {
		run := harness.Record(t, "sh", "-c", `"$0" needless; exit $1`, scenesProgram(t), status).With("ROUNDS=3").Run()
		checked := harness.Gpublame(t, "check", "--write-allow", "syncs.txt").In(run.Dir).Run()
		if checked.Status != want || strings.Contains(checked.Stderr, "the program failed") != (want == 2) {
			t.Errorf("after exit status %s: got %v, want status %d", status, checked, want)
		}
	}
}

func TestAProfileCanBePipedFromRecordToReport(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	run := harness.Bare(t, "sh", "-c", `"$0" record -o - "$1" needless | "$0" report -`, harness.Binary(t), scenesProgram(t)).With("ROUNDS=3").Succeed()
	wantText(t, run.Stdout, "await_stream")
}

func TestCheckDoesNotPassAProgramWhoseWorkerFailed(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	for how, want := range map[string]string{"SEGV": "killed by SIGSEGV", "KILL": "killed by SIGKILL", "3": "with exit status 3", "0": "none new"} {
		parallel(t, how, func(t *testing.T) {
			run := harness.Record(t, cases(t, "mishaps"), "worker", how).Succeed()
			checked := checkSyncsOf(t, filepath.Join(run.Dir, harness.ProfileName))
			if !strings.Contains(checked.Stdout, want) || (checked.Status == 2) != (how != "0") {
				t.Errorf("got %v, want %q", checked, want)
			}
		})
	}
}

func TestCheckDoesNotPassAJobThatLacksARank(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	folder := t.TempDir()
	record := func(rank string, command ...string) {
		harness.Record(t, command...).In(folder).With("RANK="+rank, "WORLD_SIZE=3").Run()
	}
	wantStatus := func(why, path string, want int) {
		if checked := checkSyncsOf(t, path); checked.Status != want {
			t.Errorf("%s: got %v, want status %d", why, checked, want)
		}
	}
	steps := []string{cases(t, "service"), "steps", "5", "1", "0"}
	record("0", steps...)
	wantStatus("one rank's file", filepath.Join(folder, "gpublame.r0.pb.gz"), 0)
	wantStatus("one of three", folder, 2)
	record("2", steps...)
	wantStatus("two of three", folder, 2)
	record("1", "false")
	wantStatus("a rank that failed before it used CUDA", folder, 2)
	record("1", "true")
	wantStatus("a rank that only coordinates", folder, 0)
}
