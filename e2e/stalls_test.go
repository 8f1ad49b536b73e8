package e2e

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"gpublame/internal/testkit/harness"
)

// stopLater sends the job a SIGTERM some time after the program has printed its pid.
func stopLater(t *testing.T, after time.Duration, arguments ...string) harness.Result {
	command := harness.Record(t, arguments...)
	startAndFindPID(t, command)
	time.Sleep(after)
	send(t, -command.Process.Pid, syscall.SIGTERM)
	return command.Wait()
}

func checkSyncsOf(t *testing.T, path string) harness.Result {
	folder := t.TempDir()
	harness.WriteFile(t, folder, "all.txt", []byte("* * *\n"))
	return harness.Gpublame(t, "check", "--allow", "all.txt", path).In(folder).Run()
}

func TestCheckTellsARunThatHungFromOneThatWasStopped(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	for arguments, want := range map[string]int{
		"mishaps stall poll": 2, "mishaps stall spin": 2, "mishaps stall kernel": 2, "mishaps stall host": 2, "--light mishaps stall poll": 2,
		"mishaps stall never": 0, "mishaps stopped_worker": 0, "service handed_on queue stay": 0, "service handed_on thread stay": 0,
	} {
		parallel(t, arguments, func(t *testing.T) {
			words := strings.Fields(arguments)
			program := strings.Count(arguments, "--")
			words[program] = cases(t, words[program])
			run := stopLater(t, 1500*time.Millisecond, words...)
			checked := checkSyncsOf(t, filepath.Join(run.Dir, harness.ProfileName))
			if checked.Status != want || strings.Contains(run.Stderr, "UNFINISHED") != (want == 2) {
				t.Errorf("got %v, want status %d, for %v", checked, want, run)
			}
		})
	}
}

func TestCheckPassesNoPeriodOfAHang(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	for _, how := range []string{"sync", "poll"} {
		parallel(t, how, func(t *testing.T) {
			run := stopLater(t, 3500*time.Millisecond, "--every", "1s", cases(t, "mishaps"), "stall", how)
			periods, _ := filepath.Glob(filepath.Join(run.Dir, "*.pb.gz"))
			// On a slow machine the first ones end before the hang begins.
			for _, path := range append(periods[max(len(periods)-4, 0):], run.Dir) {
				if checked := checkSyncsOf(t, path); checked.Status != 2 {
					t.Errorf("%s of %q: %v", path, periods, checked)
				}
			}
		})
	}
}
