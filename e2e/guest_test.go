package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"gpublame/internal/testkit/harness"
)

func guestProgram(t *testing.T) string {
	return cases(t, "guest", append([]string{"-Wl,--as-needed"}, harness.Simulation(t).LinkCUPTI()...)...)
}

//gpublame:also sanitizers
func TestAProgramsHabitsCostItNothing(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	for _, habit := range []string{
		"close_descriptors", "small_stack", "thread_destructor", "fork_beside_threads", "before_constructors", "wipe_environment",
		"fork_handler", "allocator_handler", "pending_cancel",
	} {
		parallel(t, habit, func(t *testing.T) {
			p := harness.Record(t, guestProgram(t), habit).Succeed().Profile
			wantSum(t, p, "gpu_time", "cuLaunchKernel light", 2e6)
			wantSum(t, p, "launches", "truncated", 0)
		})
	}
}

func TestSettingsOutliveTheEnvironmentThatBroughtThem(t *testing.T) {
	t.Parallel()
	command := harness.Record(t, guestProgram(t), "wipe_environment").With("GPUBLAME_CUPTI=none")
	wantNotice(t, command.Succeed().Profile, `GPUBLAME_CUPTI is "none"`)
}

// A sanitizer replaces libc's functions, and calls dlsym before they work.
func TestProgramsWithSanitizersRun(t *testing.T) {
	harness.Slow(t)
	harness.SkipSanitized(t, "cannot be combined with another")
	for _, sanitizer := range []string{"address", "thread"} {
		parallel(t, sanitizer, func(t *testing.T) {
			flag := "-fsanitize=" + sanitizer
			probe := harness.Bare(t, "sh", "-c", `echo 'int main(void) { return 0; }' | cc "$0" -x c -o probe - && ./probe`, flag)
			if run := probe.In(t.TempDir()).Run(); run.Status != 0 || run.Signal != 0 {
				t.Skipf("%s does not work on this machine: %v", flag, run)
			}
			program := cases(t, "guest", append([]string{flag, "-Wl,--as-needed"}, harness.Simulation(t).LinkCUPTI()...)...)
			// Like the real driver, the simulated one keeps memory to the end.
			p := harness.Record(t, program, "second_thread").With("ASAN_OPTIONS=detect_leaks=0").Succeed().Profile
			wantSum(t, p, "gpu_time", "cuLaunchKernel light", 2e6)
			wantSum(t, p, "launches", "truncated", 0)
		})
	}
}

//gpublame:also sanitizers
func TestAProgramWithAProfilerOfItsOwnGetsCUPTI(t *testing.T) {
	t.Parallel()
	p := harness.Record(t, guestProgram(t), "own_profiler").Succeed().Profile
	wantNotice(t, p, "CUPTI")
	wantSum(t, p, "gpu_time", "", 2e6)
	wantSum(t, p, "syncs", "own_profiler", 4)
	wantSum(t, p, "launches", "own_profiler", 4)
}

func TestFullRingsCostRecordsWhichAreCounted(t *testing.T) {
	harness.Slow(t)
	if harness.Race() {
		t.Skip("millions of records are too slow to read under the race detector")
	}
	const syncs = 4_500_000
	// They are more than one chunk of the recording can hold.
	p := harness.Record(t, "--keep", "run.rec", guestProgram(t), "stopped_collector", fmt.Sprint(syncs)).With("GPUBLAME_SIM_INSTANT=1").Succeed().Profile
	var lost int64
	for _, loss := range p.Totals.Losses {
		if strings.Contains(loss.Plural(), "rings were full") {
			lost = loss.Count
		}
	}
	// A call can lose more than one record: its stack has its own.
	if kept := p.Sum("syncs", ""); lost == 0 || kept+lost < syncs || kept == 0 {
		t.Errorf("%d syncs were kept and %d records lost; want some of each, and at least %d in all", kept, lost, syncs)
	}
}

func TestAProgramThatLocksItsMemoryDoesNotFillOurs(t *testing.T) {
	t.Parallel()
	const mayLock = 1 << 14 // CAP_IPC_LOCK
	if capabilities, _ := strconv.ParseUint(procStatus(os.Getpid(), "CapEff"), 16, 64); capabilities&mayLock == 0 {
		t.Skip("it takes the right to lock any amount of memory")
	}
	run := harness.Record(t, guestProgram(t), "locked_memory").Succeed()
	wantComplete(t, run.Profile)
	if megabytes := run.Printed(t, "resident_mb"); megabytes > 150 {
		t.Errorf("the program holds %g MB, want far less than the 256 of the rings", megabytes)
	}
}

func TestAProgramRunThroughTheLoaderHasItsNames(t *testing.T) {
	t.Parallel()
	p := harness.Record(t, "/lib64/ld-linux-x86-64.so.2", guestProgram(t), "close_descriptors").Succeed().Profile
	wantSum(t, p, "launches", "main close_descriptors", 2)
}

func TestOddPathsWork(t *testing.T) {
	t.Parallel()
	folder := filepath.Join(t.TempDir(), "a b:c é")
	if err := os.Mkdir(folder, 0o700); err != nil {
		t.Fatal(err)
	}
	harness.WriteFile(t, folder, "my app", harness.ReadFile(t, cases(t, "calls")))
	wantFiveRounds(t, harness.Record(t, "./my app", "linked").In(folder).With("TMPDIR="+folder).Succeed().Profile, "main > linked")
}

func TestAnOrdinaryUserGetsEverySample(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("every test runs as an ordinary user")
	}
	// The user can read nothing of root's, so all that the run needs is copied.
	const nobody = 65534
	folder, err := os.MkdirTemp("/tmp", "gpublame-test-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(folder) })
	simulation := harness.Simulation(t)
	paths := []string{folder}
	for _, path := range slices.Concat([]string{harness.Binary(t), cases(t, "sampling")}, simulation.LinkDriver(), simulation.LinkCUPTI()) {
		paths = append(paths, harness.WriteFile(t, folder, filepath.Base(path), harness.ReadFile(t, path)))
	}
	for _, path := range paths {
		if err := os.Chown(path, nobody, nobody); err != nil {
			t.Fatal(err)
		}
	}
	harness.Retry(t, func() error {
		command := harness.Bare(t, paths[1], "record", "./sampling", "states").In(folder)
		command.With("LD_LIBRARY_PATH="+folder, "HOME="+folder, "XDG_CACHE_HOME=", "TMPDIR="+folder)
		command.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
		run := command.Timed()
		wantComplete(t, run.Profile)
		return check(run, about("gpu_idle", "main nap state=blocked", run.Printed(t, "nap"), 15),
			about("host_time", "main compute state=running", run.Printed(t, "compute_cpu"), 15))
	})
}
