package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"gpublame/internal/testkit/harness"
)

// denying returns the words that run a command with some system calls failing.
func denying(launcher string, calls ...int) []string {
	words := []string{launcher}
	for _, call := range calls {
		words = append(words, strconv.Itoa(call))
	}
	return append(words, "--")
}

func denied(t *testing.T, calls []int, arguments ...string) *harness.Command {
	words := slices.Concat(denying(compileLocal(t, "deny", []string{"deny.c"}), calls...), []string{harness.Binary(t)}, arguments)
	return harness.Bare(t, words[0], words[1:]...).With("COLUMNS=1000")
}

var debuggingCalls = []int{unix.SYS_PERF_EVENT_OPEN, unix.SYS_PTRACE, unix.SYS_PROCESS_VM_READV}

func checkStates(t *testing.T, run harness.Result) error {
	return check(run, about("gpu_idle", "main nap state=blocked", run.Printed(t, "nap"), 15),
		about("host_time", "main compute state=running", run.Printed(t, "compute_cpu"), 15))
}

// sandbox is a folder that the user nobody owns, with copies of all that a run needs.
// Its scripts see it as /mnt, among mounts of their own.
type sandbox struct{ folder string }

const nobody = 65534

func newSandbox(t *testing.T, programs ...string) sandbox {
	if err := exec.Command("unshare", "--mount", "sh", "-c", "mount -t tmpfs none /mnt && setpriv --reuid 1 true").Run(); err != nil {
		t.Skipf("needs root's rights to mount and to change user, with unshare and setpriv: %v", err)
	}
	folder, simulation := t.TempDir(), harness.Simulation(t)
	for _, path := range slices.Concat(programs, simulation.LinkDriver(), simulation.LinkCUPTI()) {
		copied := harness.WriteFile(t, folder, filepath.Base(path), harness.ReadFile(t, path))
		if err := os.Chmod(copied, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	copied := harness.WriteFile(t, folder, "gpublame", harness.ReadFile(t, harness.Binary(t)))
	if err := errors.Join(os.Chmod(copied, 0o755), os.Chown(folder, nobody, nobody)); err != nil {
		t.Fatal(err)
	}
	return sandbox{folder}
}

// run has root run the setup, and nobody the command, on a machine where no usual folder can hold code.
func (s sandbox) run(t *testing.T, setup string, command ...string) *harness.Command {
	script := fmt.Sprintf(`mount --bind . /mnt; cd /mnt
		mount -t tmpfs -o noexec none /tmp
		mount -t tmpfs -o size=64k none /var/tmp
		mount -t tmpfs -o size=4k,noexec none /dev/shm
		%s
		exec setpriv --reuid %d --regid %[2]d --clear-groups "$@"`, setup, nobody)
	return harness.Bare(t, "unshare", append([]string{"--mount", "sh", "-ec", script, "sh"}, command...)...).In(s.folder).With(
		"LD_LIBRARY_PATH=/mnt", "HOME=/nonexistent", "XDG_CACHE_HOME=", "XDG_RUNTIME_DIR=", "GPUBLAME_CACHE=", "TMPDIR=", "COLUMNS=1000")
}

// The subtests share the one build of the library.
func TestAConfinedMachine(t *testing.T) {
	harness.Slow(t)
	box := newSandbox(t, cases(t, "sampling"), cases(t, "untrusted"), compileLocal(t, "deny", []string{"deny.c"}))
	const cache = "/mnt/.gpublame-65534"
	record := []string{"./gpublame", "record"}

	t.Run("with everything confined at once, nothing is lost", func(t *testing.T) {
		harness.Retry(t, func() error {
			run := box.run(t, "", slices.Concat(denying("./deny", debuggingCalls...), record, []string{"./sampling", "states"})...).Timed()
			wantOnce(t, run, "Note: ")
			wantOnce(t, run, "is cached in .gpublame-65534 in the working folder")
			if totals := run.Profile.Totals; !totals.Timed || len(totals.Losses) > 0 {
				t.Errorf("want GPU times and no loss: %v", run)
			}
			return checkStates(t, run)
		})
	})
	t.Run("a read-only home that holds the library needs no compiler", func(t *testing.T) {
		setup := "mount -t tmpfs -o mode=755 none /var/tmp; mkdir /var/tmp/.cache; cp -a " + cache + " /var/tmp/.cache/gpublame; mount -o remount,ro /var/tmp"
		wantComplete(t, box.run(t, setup, append(record, "./sampling", "states")...).With("HOME=/var/tmp", "CC=absent").Succeed().Profile)
	})
	t.Run("with no place for the library, each is named with its fault", func(t *testing.T) {
		run := box.run(t, "cd /", "/mnt/gpublame", "record", "-o", "/mnt/out", "echo", "started").Run()
		if run.Status != 125 || run.Stdout != "" {
			t.Errorf("got %v, want status 125 before the program starts", run)
		}
		wantText(t, run.Stderr, "GPUBLAME_CACHE", "/tmp/gpublame-65534: it is mounted noexec", "/var/tmp/gpublame-65534: ", "no space left", "permission denied")
	})
	t.Run("a program that cannot be read loses only its blocked samples", func(t *testing.T) {
		run := box.run(t, "", append(record, "sh", "-c", "./untrusted undumpable && ./untrusted undumpable")...).With("GPUBLAME_CACHE=" + cache).Succeed()
		wantOnce(t, run, "Blocked threads were not sampled")
		wantSum(t, run.Profile, "gpu_time", "main undumpable light", 6e6)
	})
	for name, command := range map[string][]string{"directly": {"./privileged", "0"}, "as a child": {"sh", "-c", "./privileged 0.3; ./sampling states"}} {
		t.Run("a set-user-ID program is named, run "+name, func(t *testing.T) {
			harness.Retry(t, func() error {
				run := box.run(t, "install -m 4755 /bin/sleep privileged", append(record, command...)...).Succeed()
				if strings.Count(run.Stderr, "privileged is set-user-ID") != 1 {
					return fmt.Errorf("want the cause, once: %v", run)
				}
				return nil
			})
		})
	}
}

func TestDeniedDebuggingCallsCostNothing(t *testing.T) {
	harness.Retry(t, func() error {
		run := denied(t, debuggingCalls, "record", cases(t, "sampling"), "states").Timed()
		wantComplete(t, run.Profile)
		return checkStates(t, run)
	})
}

func TestAProcessThatCannotShareMemoryIsALossThatCheckMinds(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	run := denied(t, []int{unix.SYS_MEMFD_CREATE}, "record", "sh", "-c", `"$0" linked && "$0" linked`, cases(t, "calls")).Succeed()
	wantOnce(t, run, "Loss: 2 processes were not recorded")
	checked := harness.Gpublame(t, "check", "--max-idle", "100%").In(run.Dir).Run()
	if wantText(t, checked.Stderr, "2 processes were not recorded"); checked.Status != statusUnchecked {
		t.Errorf("got %v, want status 2", checked)
	}
	if err := checkup(denied(t, []int{unix.SYS_MEMFD_CREATE}, "doctor").Run(), 1, "FAIL +scene .*no shared memory"); err != nil {
		t.Error(err)
	}
}

func TestAProgramInAnotherPIDNamespaceLosesOnlyItsBlockedSamples(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	if err := exec.Command("unshare", "--pid", "--fork", "true").Run(); err != nil {
		t.Skipf("needs the right to make a PID namespace: %v", err)
	}
	run := harness.Record(t, "unshare", "--pid", "--fork", cases(t, "sampling"), "states").With("COLUMNS=1000").Succeed()
	wantOnce(t, run, "Blocked threads were not sampled")
	wantSum(t, run.Profile, "gaps", "", 4)
}

func TestAStaticProgramIsNamedHoweverItIsStarted(t *testing.T) {
	harness.Slow(t)
	harness.SkipSanitized(t, "needs libc")
	t.Parallel()
	source := `void _start(void) { static long pause[] = {0, 300000000};
		__asm__ volatile("syscall; movl $60, %%eax; xorl %%edi, %%edi; syscall" :: "a"(35), "D"(pause), "S"(0)); }`
	program := harness.CompileFiles(t, "alone", map[string][]byte{"alone.c": []byte(source)}, "-static", "-nostdlib")
	folder := t.TempDir()
	for how, command := range map[string][]string{
		"directly":          {program},
		"as an interpreter": {harness.WriteFile(t, folder, "interpreted", []byte("#! "+program+" -x\n"))},
		"by exec":           {harness.WriteFile(t, folder, "wrapper", []byte("#!/bin/sh\nexec "+program+"\n"))},
		"as a child, twice": {"sh", "-c", `"$0" & env "$0"; wait`, program},
	} {
		parallel(t, how, func(t *testing.T) {
			harness.Retry(t, func() error {
				if run := harness.Record(t, command...).With("COLUMNS=1000").Succeed(); strings.Count(run.Stderr, "linked statically") != 1 ||
					!strings.Contains(run.Stderr, "Note: alone is linked statically, so") {
					return fmt.Errorf("want the cause, once: %v", run)
				}
				return nil
			})
		})
	}
	parallel(t, "but not beside a program that is recorded", func(t *testing.T) {
		wantComplete(t, harness.Record(t, "sh", "-c", `"$0"; "$1" linked`, program, cases(t, "calls")).Succeed().Profile)
	})
	parallel(t, "nor is the loader taken for one", func(t *testing.T) {
		if run := harness.Record(t, "/lib64/ld-linux-x86-64.so.2", "/bin/sleep", "0.1").Succeed(); len(run.Profile.Totals.Notices) > 0 {
			t.Errorf("want no notice: %v", run)
		}
	})
}

func TestThreadsThatGetNoTimerAreCounted(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	calls := []int{unix.SYS_TIMER_CREATE}
	wantOnce(t, denied(t, calls, "record", cases(t, "calls"), "linked").Succeed(), "Loss: 1 thread not sampled while running")
	if err := checkup(denied(t, calls, "doctor").Run(), 1, "FAIL +sampling .*\n +Remedy: .*timer_create"); err != nil {
		t.Error(err)
	}
}
