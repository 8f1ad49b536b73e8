package e2e

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"gpublame/internal/testkit/harness"
	"gpublame/wrappers"
)

func hazards(t *testing.T) string { return cases(t, "hazards", "-ldl") }

// runBothWays checks that a case of hazards.c succeeds, and prints the same as it does alone.
func runBothWays(t *testing.T, arguments ...string) *harness.Profile {
	t.Helper()
	alone := harness.Bare(t, hazards(t), arguments...).Succeed()
	run := harness.Record(t, append([]string{hazards(t)}, arguments...)...).Succeed()
	if run.Stdout != alone.Stdout {
		t.Errorf("recorded: %v\nalone: %v", run, alone)
	}
	return run.Profile
}

//gpublame:also sanitizers
func TestHazardousHabitsAreHarmless(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	for habit, sampled := range map[string]string{
		"never_initialises": "", "large_fork": "", "own_timers": "compute_until_all_ticked", "inside_libc": "use_libc",
		"exec_without_library": "", "raw_fork": "", "fork_in_odd_places": "",
		"loader_callback": "", "looked_up_loader_callback": "", "busy_loader": "",
	} {
		parallel(t, habit, func(t *testing.T) {
			p := runBothWays(t, habit, library(t, "plugin"))
			wantSum(t, p, "gpu_time", "main light", 2e6)
			if sampled != "" && p.Sum("host_time", sampled+" state=running") == 0 {
				t.Errorf("no sample fell in %s, so the run proves nothing:\n%s", sampled, p.Dump("host_time", ""))
			}
		})
	}
}

func TestATinyCoroutineIsSampled(t *testing.T) {
	harness.SkipSanitized(t, "needs large stacks")
	t.Parallel()
	if p := runBothWays(t, "tiny_coroutine"); p.Sum("host_time", "compute_in_coroutine state=running") == 0 {
		t.Errorf("no sample fell in the coroutine:\n%s", p.Dump("host_time", ""))
	}
}

func TestALibraryFindsItsNeighboursByItsOwnPath(t *testing.T) {
	harness.SkipSanitized(t, "replaces dlopen")
	t.Parallel()
	folder, plugin := t.TempDir(), harness.ReadFile(t, library(t, "plugin", "-Wl,--enable-new-dtags,-rpath,$ORIGIN"))
	harness.WriteFile(t, folder, "neighbour.so", plugin)
	wantSum(t, runBothWays(t, "origin", harness.WriteFile(t, folder, "plugin.so", plugin)), "syncs", "origin", 2)
}

func TestTheLibrarysOwnFailuresLeaveNoTrace(t *testing.T) {
	t.Parallel()
	runBothWays(t, "no_descriptors")
}

func TestTheProgramsOwnCUPTIIsTheOneLoaded(t *testing.T) {
	t.Parallel()
	simulation := harness.Simulation(t)
	// The layout of Python's wheels.
	root := t.TempDir()
	bin, wheel := filepath.Join(root, "bin"), filepath.Join(root, "lib/python3.12/site-packages/nvidia/cu13/lib")
	for _, folder := range []string{bin, wheel} {
		if err := os.MkdirAll(folder, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	own := harness.WriteFile(t, wheel, "libcupti.so.13", harness.ReadFile(t, simulation.LinkCUPTI()[0]))
	for when, program := range map[string]string{"before": hazards(t), "after": harness.WriteFile(t, bin, "python", harness.ReadFile(t, hazards(t)))} {
		run := harness.Record(t, program, "own_cupti", own, when).Succeed()
		if got := filepath.Clean(strings.TrimSpace(run.Stdout)); got != own {
			t.Errorf("loading it %s CUDA starts, the program got %s, want %s", when, got, own)
		}
		wantSum(t, run.Profile, "gpu_time", "light", 2e6)
	}
}

func faultyCUPTI(t *testing.T) string {
	return "GPUBLAME_CUPTI=" + harness.Compile(t, "cases/faulty_cupti.c", append([]string{"-shared", "-fPIC", "-ldl", "-Wl,--no-as-needed"}, harness.Simulation(t).LinkCUPTI()...)...)
}

func TestCUPTIIsSetUpOnceAndSwitchedOffWhenIdle(t *testing.T) {
	t.Parallel()
	command := harness.Record(t, "--duration", "1h", hazards(t), "outlast", "0").With(faultyCUPTI(t))
	stdin, input := pipe(t)
	reader, stdout := pipe(t)
	command.Stdin, command.Stdout = stdin, stdout
	command.Start()
	_ = stdout.Close()
	output := bufio.NewReader(reader)
	// It prints its pid once it has started CUDA.
	setUp, _ := output.ReadString('=')
	_, _ = output.ReadString('\n')
	if !strings.HasPrefix(setUp, "cuptiActivityRegisterTimestampCallback\ncuptiSetThreadIdType\ncuptiActivityRegisterCallbacks\ncalls 1, kernels 1\n") ||
		strings.Count(setUp, "Register") != 2 {
		t.Errorf("CUPTI was set up by:\n%s", setUp)
	}
	for _, want := range []string{"calls 0, kernels 0\n", "calls 1, kernels 1\n", "calls 0, kernels 0\n"} {
		send(t, command.Process.Pid, syscall.SIGUSR2)
		if line, _ := output.ReadString('\n'); line != want {
			t.Fatalf("got %q, want %q", line, want)
		}
	}
	_ = input.Close()
	_, _ = io.ReadAll(output)
	if run := command.Wait(); run.Status != 0 {
		t.Error(run)
	}
}

func TestEveryRefusalOfCUPTIsIsReported(t *testing.T) {
	t.Parallel()
	for _, function := range []string{"cuptiActivityRegisterTimestampCallback", "cuptiSetThreadIdType", "cuptiActivityRegisterCallbacks", "cuptiActivityEnable"} {
		parallel(t, function, func(t *testing.T) {
			p := harness.Record(t, cases(t, "calls"), "linked").With(faultyCUPTI(t), "FAULT="+function).Succeed().Profile
			wantNotice(t, p, "CUPTI would not start")
			wantSum(t, p, "syncs", "linked", 5)
		})
	}
}

func TestZeroAndReversedTimesAreCounted(t *testing.T) {
	t.Parallel()
	p := harness.Record(t, cases(t, "calls"), "linked").With(faultyCUPTI(t), "FAULT=times").Succeed().Profile
	wantSum(t, p, "launches", "linked", 5)
	wantSum(t, p, "gpu_time", "heavy", 3*8e6)
	if len(p.Totals.Losses) == 0 || p.Totals.Losses[0].Count != 2 || p.Sum("wait", "unknown") == 0 {
		t.Errorf("losses = %v; want 2 records, whose waits are unknown:\n%s", p.Totals.Losses, p.Dump("wait", ""))
	}
}

//gpublame:also sanitizers
func TestACaptureHoldsUpTheWindowOnlyWhileItCanBeBroken(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	for _, fate := range []string{"broken", "destroyed", "thread_ends", "ends_later", "never_ends"} {
		parallel(t, fate, func(t *testing.T) {
			harness.Retry(t, func() error {
				p := harness.Record(t, "--paused", hazards(t), "capture_before_window", fate).Succeed().Profile
				if p.Sum("syncs", "capture_before_window") != 2 {
					return fmt.Errorf("the window opened late:\n%s", p.Dump("syncs", ""))
				}
				if fate == "never_ends" {
					wantNotice(t, p, "A stream capture was open")
				} else {
					wantSum(t, p, "gpu_time", "light", 2e6)
				}
				return nil
			})
		})
	}
}

func TestAChildThatLosesThePreloadRunsAndIsNamed(t *testing.T) {
	harness.Slow(t)
	harness.SkipSanitized(t, "must be loaded first")
	t.Parallel()
	for _, flag := range []string{"-i", "LD_PRELOAD=libm.so.6"} {
		parallel(t, flag, func(t *testing.T) {
			harness.Retry(t, func() error {
				command := slices.Concat([]string{"sh", "-c", `env "$@" && true`, "sh", flag}, harness.Simulation(t).Env(), []string{hazards(t), "linger"})
				if losses := fmt.Sprint(harness.Record(t, command...).Succeed().Profile.Totals.Losses); !strings.Contains(losses, "could not be recorded: hazards.") {
					return fmt.Errorf("losses = %s, want the child named", losses)
				}
				return nil
			})
		})
	}
}

func TestAStackGoesOnThroughADeletedLibrary(t *testing.T) {
	t.Parallel()
	for _, buildID := range []string{"sha1", "none"} {
		parallel(t, "build id "+buildID, func(t *testing.T) {
			harness.Retry(t, func() error {
				plugin := harness.WriteFile(t, t.TempDir(), "plugin.so", harness.ReadFile(t, library(t, "plugin", "-Wl,--build-id="+buildID)))
				// The collector must get to it while the program lives.
				p := recordStacks(t, "", "deleted_library", plugin)
				if got := p.Sum("launches", "main deleted_library light"); got != stackRounds {
					return fmt.Errorf("%d launches have whole stacks, want %d:\n%s", got, stackRounds, p.Dump("launches", ""))
				}
				return nil
			})
		})
	}
}

// Only root can open a deleted file through /proc.
func TestAnOrdinaryUserGetsTheExportedNamesOfADeletedLibrary(t *testing.T) {
	t.Parallel()
	box := newSandbox(t, cases(t, "stacks", "-ldl"), library(t, "plugin", "-O0"))
	// This spares the user a build. It is copied first, since the sandbox hides a cache in /tmp.
	cache, _ := wrappers.BuildLibrary(wrappers.Tables())
	harness.Bare(t, "sh", "-ec", `mkdir cache; cp -a "$0" cache`, filepath.Dir(cache)).In(box.folder).Succeed()
	setup := fmt.Sprintf("cp plugin deleted; chown -R %d cache", nobody)
	harness.Retry(t, func() error {
		p := box.run(t, setup, "./gpublame", "record", "./stacks", "deleted_library", "./deleted").With("GPUBLAME_CACHE=/mnt/cache").Succeed().Profile
		if got := p.Sum("launches", "main deleted_library plugin_launch light"); got != stackRounds {
			return fmt.Errorf("%d launches have whole stacks, want %d:\n%s", got, stackRounds, p.Dump("launches", ""))
		}
		return nil
	})
}

func TestAKilledGpublameLeavesItsRecordingAndCostsTheProgramNoMore(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	folder := t.TempDir()
	harness.Record(t, "-o", os.DevNull, "--keep", "run.rec", "true").In(folder).Succeed()
	command := harness.Record(t, "--keep", "run.rec", hazards(t), "outlast", "1500000").In(folder).With("GPUBLAME_SIM_INSTANT=1")
	// Unlike the command's own, these pipes outlast gpublame.
	stdin, input := pipe(t)
	output, stdout := pipe(t)
	command.Stdin, command.Stdout, command.Stderr = stdin, stdout, nil
	command.Start()
	_, _ = stdin.Close(), stdout.Close()
	replay := func() *harness.Profile {
		return harness.Gpublame(t, "report", "--format", "pprof", "-o", harness.ProfileName, filepath.Join(folder, "run.rec")).Run().Profile
	}
	eventually(t, "the recording holds the first waits", func() bool {
		time.Sleep(300 * time.Millisecond)
		p := replay()
		return p != nil && p.Sum("gpu_time", "heavy") == 10e6
	})
	send(t, command.Process.Pid, syscall.SIGKILL)
	run := command.Wait()
	_ = input.Close()
	printed, _ := io.ReadAll(output)
	// Its records would have taken 96 MB.
	if run.Stdout = string(printed); run.Printed(t, "shared_mb") > 32 {
		t.Errorf("the program went on filling its rings: %v", run)
	}
	p := replay()
	wantSum(t, p, "gpu_time", "outlast heavy", 10e6)
	wantNotice(t, p, "truncated")
	if got, want := listFolder(t, folder), []string{"run.rec", "run.rec.old"}; !slices.Equal(got, want) {
		t.Errorf("the folder holds %q, want %q", got, want)
	}
}

// onSmallDisk runs a script with a file system of 2 MB at ./disk, which only it sees.
func onSmallDisk(t *testing.T, script string) harness.Result {
	const mount = "mkdir disk rescued && mount -t tmpfs -o size=2m none disk"
	if run := harness.Bare(t, "sh", "-c", "unshare -rm sh -c '"+mount+"'").Run(); run.Status != 0 {
		t.Skipf("cannot mount a file system: %v", run)
	}
	return harness.Bare(t, "unshare", "-rm", "sh", "-c", mount+" && export TMPDIR=$PWD/rescued && "+script, harness.Binary(t), cases(t, "calls")).Run()
}

func TestADiskThatFillsLosesNeitherProfileNorReport(t *testing.T) {
	t.Parallel()
	const program = ` sh -c 'until [ $# = 0 ] || [ -s "$1" ]; do sleep 0.01; done; cat /dev/zero >disk/filler 2>/dev/null; "$0" storm 20000 && echo finished' "$1"`
	check := func(t *testing.T, run harness.Result, messages ...string) {
		if run.Status != 125 || run.Stdout != "finished\n" || run.Profile == nil {
			t.Fatalf("got %v; want status 125, the program's output, and a profile", run)
		}
		wantText(t, run.Stderr, append(messages, "no space left", "launch_in_bursts")...)
		wantSum(t, run.Profile, "launches", "launch_in_bursts", 40000)
	}
	parallel(t, "the profile goes elsewhere", func(t *testing.T) {
		check(t, onSmallDisk(t, `"$0" record -o disk/out`+program+`; status=$?; [ "$(ls -A disk)" = filler ] && mv rescued/* gpublame.pb.gz; exit $status`), "the profile is in")
	})
	parallel(t, "the recording stops early", func(t *testing.T) {
		run := onSmallDisk(t, `"$0" record -o disk/gpublame.pb.gz --keep disk/run.rec`+program+` disk/run.rec; status=$?; cp disk/* .; exit $status`)
		check(t, run, "Wrote disk/gpublame.pb.gz", "the recording stops early")
		wantText(t, harness.Gpublame(t, "report", "run.rec").In(run.Dir).Succeed().Stdout, "truncated")
	})
}
