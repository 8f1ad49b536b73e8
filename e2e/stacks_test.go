package e2e

import (
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gpublame/internal/testkit/harness"
)

// stackRounds is ROUNDS in stacks.c.
const stackRounds = 6

const leafLaunch = "leaf > cuLaunchKernel > [gpu] light"

func recordStacks(t *testing.T, flags string, arguments ...string) *harness.Profile {
	t.Helper()
	program := cases(t, "stacks", strings.Fields(flags+" -ldl")...)
	return harness.Record(t, append([]string{program}, arguments...)...).Succeed().Profile
}

//gpublame:also arm64
func TestInlinedFramesHaveTheirLines(t *testing.T) {
	t.Parallel()
	p := recordStacks(t, "", "inlined")
	wantStack(t, p, "launches", "", "main > inlined > outer > inner > "+leafLaunch)
	source := harness.ReadFile(t, harness.Path(t, "testdata/programs/cases/stacks.c"))
	for _, sample := range p.Samples("launches", "") {
		for _, line := range sample.Location[3].Line {
			before, _, _ := bytes.Cut(source, []byte("line of "+line.Function.Name))
			got := fmt.Sprintf("%s:%d", filepath.Base(line.Function.Filename), line.Line)
			if want := fmt.Sprintf("stacks.c:%d", 1+bytes.Count(before, []byte("\n"))); got != want {
				t.Errorf("%s is at %s, want %s", line.Function.Name, got, want)
			}
		}
	}
}

//gpublame:also sanitizers arm64-ci
func TestAwkwardFramesAreWalked(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	for _, flags := range []string{"-O2", "-O0"} {
		parallel(t, "alloca"+flags, func(t *testing.T) {
			p := recordStacks(t, flags, "sized_frames")
			wantComplete(t, p)
			wantSum(t, p, "launches", "", 4*stackRounds)
			wantStack(t, p, "launches", "", "main > sized_frames > with_alloca > realigned > "+leafLaunch)
		})
		parallel(t, "signal handler"+flags, func(t *testing.T) {
			p := recordStacks(t, flags, "in_handler")
			wantComplete(t, p)
			wantSum(t, p, "launches", "main in_handler on_signal leaf", stackRounds)
		})
	}
	parallel(t, "coroutine", func(t *testing.T) {
		wantSum(t, recordStacks(t, "", "in_coroutine"), "launches", "leaf light", stackRounds)
	})
	parallel(t, "no unwind tables", func(t *testing.T) {
		p := recordStacks(t, "-g0 -fno-asynchronous-unwind-tables -fno-unwind-tables", "recursion", "3")
		wantSum(t, p, "launches", "truncated leaf light", stackRounds)
	})
}

//gpublame:also sanitizers arm64
func TestDeepRecursion(t *testing.T) {
	t.Parallel()
	parallel(t, "is kept whole", func(t *testing.T) {
		p := recordStacks(t, "", "recursion", "400")
		wantComplete(t, p)
		wantStack(t, p, "launches", "", "main > recursion > "+strings.Repeat("recurse > ", 400)+leafLaunch)
	})
	parallel(t, "beyond the limit is marked", func(t *testing.T) {
		p := recordStacks(t, "", "recursion", "50000")
		wantSum(t, p, "launches", "truncated", stackRounds)
		wantStack(t, p, "launches", "", strings.Repeat("recurse > ", 400)+leafLaunch)
		wantText(t, fmt.Sprint(p.Totals.Losses), "outer frames, and")
	})
}

// There are more of them than a thread remembers, and they differ only in return addresses.
//
//gpublame:also arm64
func TestManyDistinctStacksAreKeptApart(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	// A run names 20,000 stacks, some of them from start-up. It adds the rest up, but for those that take long.
	const turns, named = 15, 19_600
	p := recordStacks(t, "", "many_stacks", strconv.Itoa(turns))
	if losses := fmt.Sprint(p.Totals.Losses); len(p.Totals.Losses) != 1 || !strings.Contains(losses, "[rare callers]") {
		t.Errorf("losses = %s, want only the rare callers", losses)
	}
	wantSum(t, p, "launches", "", 1+2<<turns)
	launches := map[string]int64{}
	for _, sample := range p.Samples("launches", "left") {
		launches[strings.Join(harness.Frames(sample), " ")] += p.Value(sample, "launches")
	}
	whole := 0
	for stack, count := range launches {
		if count > 2 {
			t.Fatalf("got %d launches from %s, which makes 2", count, stack)
		}
		whole += int(count / 2)
	}
	if whole < named {
		t.Errorf("%d stacks have both their launches, want at least %d", whole, named)
	}
}

func TestALibraryLoadedInAnothersPlaceHasItsOwnNamesAndRules(t *testing.T) {
	harness.Slow(t)
	harness.SkipSanitized(t, "changes where libraries land")
	t.Parallel()
	for _, buildID := range []string{"sha1", "none"} {
		parallel(t, "build id "+buildID, func(t *testing.T) {
			first := library(t, "plugin", "-DLAUNCHER=first", "-DFRAME=256", "-Wl,--build-id="+buildID)
			other := library(t, "plugin", "-DLAUNCHER=other", "-DFRAME=1024", "-Wl,--build-id="+buildID)
			p := recordStacks(t, "", "replaced_library", first, other)
			wantSum(t, p, "launches", "", 72)
			wantStack(t, p, "launches", "heavy", "main > replaced_library > first > cuLaunchKernel > [gpu] heavy")
			wantStack(t, p, "launches", "light", "main > replaced_library > other > cuLaunchKernel > [gpu] light")
		})
	}
}

func TestALibraryIsFoundAfterTheProgramChangesFolder(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	harness.WriteFile(t, folder, "plug in.so", harness.ReadFile(t, library(t, "plugin")))
	p := harness.Record(t, cases(t, "stacks", "-ldl"), "library_left_behind", "./plug in.so").In(folder).Succeed().Profile
	wantStack(t, p, "launches", "", "main > library_left_behind > play > cuLaunchKernel > [gpu] light")
}

//gpublame:also arm64
func TestAProgramThatEndsAtOnceHasWholeStacks(t *testing.T) {
	t.Parallel()
	p := recordStacks(t, "", "short_lived")
	wantComplete(t, p)
	wantStack(t, p, "gpu_time", "", "main > short_lived > "+leafLaunch)
}

func TestCxxNamesAreDemangled(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	if _, err := exec.LookPath("c++"); err != nil {
		t.Skip("there is no C++ compiler")
	}
	program := filepath.Join(t.TempDir(), "names")
	harness.Bare(t, "c++", "-O2", "-g", "-o", program, harness.Path(t, "testdata/programs/cases/names.cc"), library(t, "plugin")).Succeed()
	p := harness.Record(t, program).Succeed().Profile
	wantSum(t, p, "launches", "main", 5)
	for _, sample := range p.Samples("launches", "") {
		frames := harness.Frames(sample)
		got := frames[slices.Index(frames, "main")+1:][:2]
		if want := []string{"model::Network::operator()", "model::Layer<float>::forward"}; !slices.Equal(got, want) {
			t.Errorf("main calls %q, want %q", got, want)
		}
	}
}
