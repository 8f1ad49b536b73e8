package python

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gpublame/internal/testkit/harness"
)

// launchesByPython counts launches by the stacks that Python itself saw.
func launchesByPython(t *testing.T, run harness.Result) map[string]int64 {
	var stacks []struct {
		Frames   []string
		Launches int64
	}
	if err := json.Unmarshal([]byte(run.Stdout), &stacks); err != nil || len(stacks) == 0 {
		t.Fatalf("the script told of no stack: %v\n%v", err, run)
	}
	counts := map[string]int64{}
	for _, stack := range stacks {
		if len(stack.Frames) > maxFrames {
			stack.Frames = append(stack.Frames[:maxFrames], FrameCut)
		}
		counts[strings.Join(stack.Frames, "\n")] += stack.Launches
	}
	return counts
}

//gpublame:also sanitizers
func TestLaunchesHaveTheStacksThatPythonSees(t *testing.T) {
	harness.Slow(t)
	scenes := []string{"calls", "generators", "coroutines", "threads", "freed", "many", "long", "names", "relative", "deep", "through_c", "traced"}
	eachPython(t, func(t *testing.T, python interpreter) {
		for _, scene := range scenes {
			t.Run(scene, func(t *testing.T) {
				t.Parallel()
				run := python.record(t, "launches.py", scene).Succeed()
				missing := launchesByPython(t, run)
				for _, sample := range run.Profile.Samples("launches", "") {
					missing[strings.Join(pythonLines(sample), "\n")] -= run.Profile.Value(sample, "launches")
					for _, location := range sample.Location {
						if location.Mapping != nil && location.Mapping.File == python.Module {
							t.Fatalf("the interpreter's own frames remain in %q", harness.Frames(sample))
						}
					}
				}
				reported := 0
				for stack, count := range missing {
					if count != 0 && reported < 4 {
						t.Errorf("the profile has %+d launches, against Python's count, at\n%.1000s", -count, stack)
						reported++
					}
				}
			})
		}
	})
}

func TestPprofListsSourceThatHasARelativeName(t *testing.T) {
	harness.Slow(t)
	eachPython(t, func(t *testing.T, python interpreter) {
		run := python.record(t, "launches.py", "relative").Succeed()
		listing, err := exec.Command("go", "tool", "pprof", "-sample_index=launches", "-list=nearby", filepath.Join(run.Dir, harness.ProfileName)).CombinedOutput()
		if err != nil || !strings.Contains(string(listing), "1      2:    launch(*here())  # the source is shown") {
			t.Errorf("pprof -list gave %v:\n%s", err, listing)
		}
	})
}

func TestDaemonThreadsOutliveTheInterpreter(t *testing.T) {
	harness.Slow(t)
	eachPython(t, func(t *testing.T, python interpreter) {
		helper := compile(t, "daemon.c", append(harness.Simulation(t).LinkDriver(), "-shared", "-fPIC")...)
		// The C library then overwrites what is freed.
		got := python.record(t, "host.py", "daemons").With("HELPER="+helper, "GLIBC_TUNABLES=glibc.malloc.perturb=165:glibc.malloc.tcache_count=0").Succeed().Profile
		all, inPython := got.Sum("launches", "launch_for_ever"), got.Sum("launches", "launch_for_ever serve")
		if inPython == 0 || inPython == all {
			t.Errorf("%d of the daemons' %d launches have Python frames, want those before the interpreter's end", inPython, all)
		}
		if last := got.Sum("launches", "__del__"); last != 1 {
			t.Errorf("%d launches are under the finaliser that ran as the interpreter ended, want 1", last)
		}
	})
}

func TestAProgramThatEmbedsPythonKeepsItsOwnFrames(t *testing.T) {
	want := []string{"main", "host_script", "<module>", "outer", "host_callback", "inner"}
	check := func(t *testing.T, python interpreter, link ...string) {
		program := compile(t, "embed.c", append([]string{"-I" + python.Include}, link...)...)
		got := withScripts(t, harness.Record(t, program)).With("PYTHONHOME=" + python.Home).Succeed().Profile
		launches := got.Samples("launches", "")
		if len(launches) != 1 {
			t.Fatalf("want one launch, got\n%s", got.Dump("launches", ""))
		}
		frames := harness.Frames(launches[0])
		if !slices.Equal(outline(launches[0], want...), want) || slices.ContainsFunc(frames[:max(slices.Index(frames, "inner"), 0)], isPythonSymbol) {
			t.Errorf("the stack is %q, want %q in it and none of the interpreter's functions", frames, want)
		}
	}
	eachPython(t, func(t *testing.T, python interpreter) {
		python.needHeaders(t)
		t.Run("shared", func(t *testing.T) {
			if !strings.Contains(python.Module, ".so") {
				t.Skip("this Python uses no shared library")
			}
			check(t, python, python.Module, "-Wl,-rpath,"+filepath.Dir(python.Module))
		})
		t.Run("static", func(t *testing.T) {
			if _, err := os.Stat(python.Archive); err != nil {
				t.Skip("this Python has no static library installed")
			}
			libraries := slices.DeleteFunc(strings.Fields(python.Libs), func(flag string) bool { return !strings.HasPrefix(flag, "-l") })
			check(t, python, append([]string{"-rdynamic", "-no-pie", "-fno-lto", python.Archive}, libraries...)...)
		})
	})
}

func recordPlugin(t *testing.T, library string) harness.Result {
	run := harness.Record(t, compile(t, "plugin.c", append(harness.Simulation(t).LinkDriver(), "-ldl")...), library).Succeed()
	if launches := run.Profile.Sum("launches", "main work"); launches != 4 {
		t.Errorf("%d launches have their native stack, want 4", launches)
	}
	return run
}

func TestAnInterpreterMayBeUnloaded(t *testing.T) {
	eachPython(t, func(t *testing.T, python interpreter) {
		if !strings.Contains(python.Module, ".so") {
			t.Skip("this Python uses no shared library")
		}
		recordPlugin(t, python.Module)
	})
}

func TestAnUnknownInterpreterGivesOneNotice(t *testing.T) {
	harness.Slow(t)
	for version, want := range map[string]string{
		"0x036300f0": "Python 3.99 is newer than this gpublame",
		"0x030f00b1": "is an alpha or beta of 3.15",
		"0x030d00f0": "Python 3.13 lays its objects out in an unknown way",
		"0x030c00f0": "Python 3.12 lays its objects out in an unknown way",
		"0":          "older than 3.9",
	} {
		run := recordPlugin(t, compile(t, "stranger.c", "-shared", "-fPIC", "-DVERSION="+version))
		if said := strings.Join(strings.Fields(run.Stderr), " "); strings.Count(said, want) != 1 {
			t.Errorf("version %s: want %q once in\n%s", version, want, run.Stderr)
		}
	}
}
