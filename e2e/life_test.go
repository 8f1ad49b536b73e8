package e2e

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"testing"

	"gpublame/internal/testkit/harness"
)

func recordLife(t *testing.T, arguments ...string) *harness.Command {
	return harness.Record(t, append([]string{cases(t, "life")}, arguments...)...)
}

func TestAnEndInTheMiddleOfAWaitLosesNoWait(t *testing.T) {
	harness.Slow(t)
	for how, signal := range map[string]syscall.Signal{
		"_exit": 0, "exit": 0, "exec": 0, "abort": syscall.SIGABRT, "fault": syscall.SIGSEGV, "kill": syscall.SIGKILL,
	} {
		parallel(t, how, func(t *testing.T) {
			harness.Retry(t, func() error {
				run := recordLife(t, "end_in_wait", how).TimedToAnyEnd()
				if run.Signal != signal || signal == 0 && run.Status != 3 {
					t.Fatalf("got %v; want signal %d, or else status 3", run, signal)
				}
				wantStack(t, run.Profile, "syncs", "endless_wait", "endless_wait > cuCtxSynchronize")
				wantSum(t, run.Profile, "syncs", "main", 2)
				return check(run, about("wait", "finished_wait light", 20, 5), about("wait", "endless_wait unknown", 300, 50), about("gpu_idle", "endless_wait", 0, 5))
			})
		})
	}
}

// This handler runs after the one that stops CUPTI.
func TestCallsFromAnExitHandlerAreRecorded(t *testing.T) {
	t.Parallel()
	p := recordLife(t, "cuda_at_exit").Succeed().Profile
	wantSum(t, p, "syncs", "at_exit", 1)
	wantSum(t, p, "launches", "at_exit", 1)
	wantSum(t, p, "gpu_time", "cuda_at_exit heavy", 5e6)
	wantText(t, fmt.Sprint(p.Totals.Losses), "launch has no GPU times")
}

func TestChildrenGoIntoTheOneProfile(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"fork_before_cuda", "spawn_children"} {
		parallel(t, how, func(t *testing.T) {
			p := recordLife(t, how).Succeed().Profile
			wantComplete(t, p)
			wantSum(t, p, "gpu_time", "main in_parent heavy", 5e6)
			wantSum(t, p, "gpu_time", "main in_child light", 10e6)
			wantSum(t, p, "syncs", "", 3)
			if len(p.Totals.Devices) != 1 {
				t.Errorf("devices = %v, want the one that they share", p.Totals.Devices)
			}
		})
	}
	parallel(t, "a script's", func(t *testing.T) {
		p := harness.Record(t, "sh", "-c", `for i in 1 2 3 4 5 6 7 8 9 10; do "$0" in_child & done; wait`, cases(t, "life")).Succeed().Profile
		wantComplete(t, p)
		wantSum(t, p, "gpu_time", "in_child light", 50e6)
	})
	parallel(t, "exec", func(t *testing.T) {
		p := recordLife(t, "exec_after_cuda").Succeed().Profile
		wantSum(t, p, "syncs", "main exec_after_cuda in_parent", 1)
		wantSum(t, p, "gpu_time", "main in_child light", 5e6)
	})
}

func TestAForkedChildDoesNotRepeatItsParentsRecords(t *testing.T) {
	harness.Retry(t, func() error {
		run := recordLife(t, "fork_after_cuda").Timed()
		wantComplete(t, run.Profile)
		wantSum(t, run.Profile, "gpu_time", "", 10e6)
		wantSum(t, run.Profile, "syncs", "", 2)
		return check(run, about("host_time", "main work_without_cuda state=running", run.Printed(t, "work_cpu"), 15),
			about("gpu_idle", "await_child meanwhile work_without_cuda", run.Printed(t, "work"), 25))
	})
}

func TestAChildThatIsLeftRunningIsNamed(t *testing.T) {
	t.Parallel()
	command := harness.Record(t, "sh", "-c", `cat <&3 >/dev/null 2>&1 & until grep -q cat /proc/$!/comm; do :; done`)
	// The child ends when this pipe closes.
	reader, writer, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = reader.Close(), writer.Close() }()
	command.ExtraFiles = []*os.File{reader}
	wantNotice(t, command.Succeed().Profile, "Still running, and no longer recorded: cat (pid ")
}

func TestAHelperThatEndsWithTheProgramIsNotNamed(t *testing.T) {
	harness.Retry(t, func() error {
		if notices := harness.Record(t, "sh", "-c", "sleep 0.05 &").Succeed().Profile.Totals.Notices; len(notices) > 0 {
			return fmt.Errorf("notices = %q, want none", notices)
		}
		return nil
	})
}

func TestADeviceIsIdleOnlyWhenNoProcessUsesIt(t *testing.T) {
	harness.Retry(t, func() error {
		run := recordLife(t, "share_device").InRounds().Timed()
		return errors.Join(check(run, about("gpu_idle", "pause_while_other_works", 0, 0)), checkTypical(run, about("gpu_idle", "pause_alone state=blocked", 30, 3)))
	})
}

func TestThreadsAreSampledAfterTheMainOneExits(t *testing.T) {
	harness.Retry(t, func() error {
		run := recordLife(t, "main_exits_first").InRounds().Timed()
		wantSum(t, run.Profile, "launches", "outlive_main", 1+harness.Rounds)
		return checkTypical(run, about("gpu_idle", "outlive_main state=blocked", 30, 3))
	})
}

func TestThousandsOfThreads(t *testing.T) {
	harness.Slow(t)
	for _, test := range []struct{ waves, size int }{{750, 8}, {1, 1500}} {
		t.Run(fmt.Sprintf("%d waves of %d", test.waves, test.size), func(t *testing.T) {
			run := recordLife(t, "threads", strconv.Itoa(test.waves), strconv.Itoa(test.size)).Succeed()
			p, threads := run.Profile, int64(test.waves*test.size)
			wantComplete(t, p)
			wantSum(t, p, "syncs", "worker thread=worker", threads)
			wantSum(t, p, "gpu_time", "worker light thread=worker", threads*1000)
			if mappings, timers := run.Printed(t, "mappings"), run.Printed(t, "timer_lines"); mappings > 300 || timers > 4 {
				t.Errorf("the threads left %g mappings and %g lines of timers, want at most 300 and 4", mappings, timers)
			}
			if samples := len(p.Samples("gpu_time", "")); samples > 200 {
				t.Errorf("gpu_time has %d samples, want few labels", samples)
			}
		})
	}
}

func TestScribbledSharedMemoryStillGivesAProfile(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	for seed := range 8 {
		parallel(t, strconv.Itoa(seed), func(t *testing.T) {
			run := recordLife(t, "scribble", strconv.Itoa(seed)).Succeed()
			if wall, waited := run.Profile.Totals.Wall, run.Profile.Sum("wait", ""); waited > int64(wall) {
				t.Errorf("one thread waited %d ns in a run of %v", waited, wall)
			}
		})
	}
}

func TestALaunchStormLosesNothing(t *testing.T) {
	harness.Slow(t)
	const launches = 200_000
	p := harness.Record(t, cases(t, "calls"), "storm", strconv.Itoa(launches/2)).With("GPUBLAME_SIM_INSTANT=1").Succeed().Profile
	wantComplete(t, p)
	wantSum(t, p, "launches", "launch_in_bursts light", launches)
	wantSum(t, p, "syncs", "cuStreamSynchronize", launches/1000)
	if p.Totals.Kernels != launches {
		t.Errorf("%d kernels have a GPU record, want %d", p.Totals.Kernels, launches)
	}
}
