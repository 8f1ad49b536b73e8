package e2e

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"gpublame/attribution/event"
	"gpublame/internal/testkit/harness"
)

// outlive records a program that goes on working after a signal, and returns once there is a draft with its waits.
func outlive(t *testing.T, signal syscall.Signal, flags ...string) (command *harness.Command, draft string, endProgram func()) {
	script := `trap "" TERM INT HUP USR1; echo started; exec "$0" until_closed >/dev/null`
	command = harness.Record(t, append(flags, "sh", "-c", script, cases(t, "service"))...)
	stdin, input := pipe(t)
	command.Stdin = stdin
	startUntil(t, command, "started")
	send(t, -command.Process.Pid, signal)
	eventually(t, "a draft has the program's waits", func() bool {
		paths, _ := filepath.Glob(filepath.Join(command.Dir, "gpublame*.pb.gz"))
		if len(paths) > 0 {
			draft = paths[0]
		}
		return draft != "" && harness.ReadProfile(t, draft).Sum("syncs", "step") > 0
	})
	return command, draft, func() { _ = input.Close() }
}

//gpublame:also race
func TestAProfileIsWrittenAtOnceOnSIGTERM(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	for name, flags := range map[string][]string{"whole": nil, "period": {"--every", "1h"}} {
		parallel(t, name+" killed", func(t *testing.T) {
			command, draft, _ := outlive(t, syscall.SIGTERM, flags...)
			send(t, -command.Process.Pid, syscall.SIGKILL)
			command.Wait()
			if p := harness.ReadProfile(t, draft); p.Sum("gpu_time", "step heavy") == 0 || p.Sum("gain", "step") == 0 {
				t.Errorf("the draft lacks GPU times or gains:\n%s", p.Dump("wait", ""))
			}
			if check := harness.Gpublame(t, "check", "--max-idle", "100%", draft).Run(); check.Status != 2 {
				t.Errorf("check judges a draft: %v", check)
			}
		})
		parallel(t, name+" ends", func(t *testing.T) {
			command, draft, endProgram := outlive(t, syscall.SIGTERM, flags...)
			endProgram()
			run := command.Wait()
			if left := listFolder(t, run.Dir); len(left) != 1 || harness.ReadProfile(t, draft).Totals.Notices.Has(event.Truncated) {
				t.Errorf("the final profile has not taken the draft's place among %q: %v", left, run)
			}
		})
	}
}

func TestOtherWarningsOfAKillBringADraftToo(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGHUP, syscall.SIGUSR1} {
		parallel(t, signal.String(), func(t *testing.T) {
			command, draft, _ := outlive(t, signal)
			send(t, -command.Process.Pid, syscall.SIGKILL)
			command.Wait()
			if wall := harness.ReadProfile(t, draft).Totals.Wall; wall > 25*time.Second {
				t.Errorf("the first draft came after %v, as it would have with no signal", wall)
			}
		})
	}
}

func TestARecordingEndsAtItsLimitAndProfilesGoOn(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	run := harness.Record(t, "--every", "1h", "--keep", "run.rec", "--keep-limit", "0.01", cases(t, "service"), "steps", "20000", "0", "0").
		With("GPUBLAME_SIM_INSTANT=1").Succeed()
	wantOnce(t, run, "run.rec has reached --keep-limit")
	recording := filepath.Join(run.Dir, "run.rec")
	if info, err := os.Stat(recording); err != nil || info.Size() > 10_000 {
		t.Errorf("the recording is %v, %v", info, err)
	}
	wantNotice(t, profileOf(t, recording), "truncated")
	if syncs := sumOver(readPeriods(t, run.Dir), "syncs", "step"); syncs != 20000 {
		t.Errorf("the periods have %d syncs, want 20000", syncs)
	}
}
