package e2e

import (
	"bufio"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"gpublame/internal/testkit/harness"
)

func phases(t *testing.T) string {
	return compileLocal(t, "phases", []string{"phases.c"}, "-ldl")
}

func wantLaunches(t *testing.T, p *harness.Profile, want map[string]int64) {
	t.Helper()
	for words, count := range want {
		if got := p.Sum("launches", words); got != count {
			t.Errorf("%d launches under %q, want %d:\n%s", got, words, count, p.Dump("launches", ""))
		}
	}
	if len(p.Totals.Losses) > 0 {
		t.Errorf("lost %v", p.Totals.Losses)
	}
}

func rangesOf(p *harness.Profile, words string) []string {
	var paths []string
	for _, sample := range p.Samples("launches", words) {
		paths = append(paths, strings.Join(sample.Label["range"], "/"))
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

//gpublame:also sanitizers
func TestRangesBecomeLabels(t *testing.T) {
	p := harness.Record(t, phases(t), "labels").Succeed().Profile
	for site, want := range map[string][]string{
		"warm_up":   {""},
		"measured":  {"outer/größe"},
		"cool_down": {"inner"},
		"between":   {"", "request"}, // a pushed range is its own thread's; a started one, the process's
	} {
		if got := rangesOf(p, site); !slices.Equal(got, want) {
			t.Errorf("%s is in the ranges %q, want %q", site, got, want)
		}
	}
}

func TestNumberedRangesDoNotGrowTheProfile(t *testing.T) {
	p := harness.Record(t, phases(t), "numbered").Succeed().Profile
	if got, want := rangesOf(p, ""), []string{"step #/layer0", "step #/layer1", "step #/layer2"}; !slices.Equal(got, want) {
		t.Errorf("the ranges are %q, want %q", got, want)
	}
	wantLaunches(t, p, map[string]int64{"": 5000})
}

func TestOnlyTheChosenRangeIsRecorded(t *testing.T) {
	for name, mode := range map[string]string{"step": "ranged", "st*": "ranged", "cudaProfilerStart": "profiler"} {
		t.Run(name, func(t *testing.T) {
			run := harness.Record(t, "--range", name, phases(t), mode).Succeed()
			if want := "before: absent\nafter: loaded\n"; run.Stdout != want {
				t.Errorf("CUPTI was %q, want %q", run.Stdout, want)
			}
			p := run.Profile
			wantLaunches(t, p, map[string]int64{"": 6, "measured work": 6})
			if syncs, idle := p.Sum("syncs", ""), p.Ms("gpu_idle", "idle_outside")+p.Ms("host_time", "idle_outside"); syncs != 6 || idle != 0 {
				t.Errorf("%d syncs and %v ms outside the range, want 6 and 0", syncs, idle)
			}
			if !strings.Contains(run.Stderr, "in 3 spans") {
				t.Errorf("the summary does not describe the window: %v", run)
			}
		})
	}
}

func TestWorkFromBeforeTheWindowIsUnknown(t *testing.T) {
	harness.Retry(t, func() error {
		p := harness.Record(t, "--range", "step", phases(t), "pending").Timed().Profile
		if unknown, all := p.Ms("wait", "await_earlier_work unknown"), p.Ms("wait", "await_earlier_work"); unknown < 100 || unknown != all {
			return fmt.Errorf("%v of %v ms are unknown:\n%s", unknown, all, p.Dump("wait", ""))
		}
		return p.Check(harness.Answer{SampleType: "wait", Words: "measured work", Want: 2, Tolerance: 0.5})
	})
}

func TestAStreamFromBeforeTheWindowIsKnownToBlock(t *testing.T) {
	t.Parallel()
	p := harness.Record(t, "--range", "step", phases(t), "earlier_stream").Succeed().Profile
	if p.Sum("wait", "await_legacy_stream work via=default_stream") == 0 {
		t.Errorf("the legacy stream did not wait for it:\n%s", p.Dump("wait", ""))
	}
}

func TestAWindowThatNeverOpensSaysWhy(t *testing.T) {
	for flag, want := range map[string]string{"--range=absent": `no range named "absent"`, "--delay=1h": "delay of 1h", "--paused": "no SIGUSR2"} {
		run := harness.Record(t, flag, phases(t), "ranged").Succeed()
		if notices := fmt.Sprint(run.Profile.Totals.Notices); !strings.Contains(notices, want) || len(run.Profile.Sample) > 0 ||
			!strings.Contains(run.Stdout, "after: absent") {
			t.Errorf("with %s, want no samples, no CUPTI and %q: %v", flag, want, run)
		}
	}
}

//gpublame:also race
func TestDelayAndDurationBoundTheWindow(t *testing.T) {
	harness.Retry(t, func() error {
		p := harness.Record(t, "--delay", "0.5", "--duration", "400ms", phases(t), "timed").Timed().Profile
		if wall := p.Totals.Wall; wall != 400*time.Millisecond || p.Sum("launches", "") != p.Sum("launches", "measured work") || len(p.Totals.Losses) > 0 {
			return fmt.Errorf("the window lasted %v, lost %v, and holds:\n%s", wall, p.Totals.Losses, p.Dump("launches", ""))
		}
		return p.Check(harness.Answer{SampleType: "wait", Words: "measured", Want: 360, Tolerance: 40})
	})
}

func TestABadLengthOfTimeIsRefused(t *testing.T) {
	for _, text := range []string{"-1s", "soon", ""} {
		if run := harness.Record(t, "--delay="+text, "true").Run(); run.Status != 125 || !strings.Contains(run.Stderr, "such as 30s") {
			t.Errorf("--delay=%s: %v", text, run)
		}
	}
}

//gpublame:also race
func TestASignalOpensAndClosesTheWindow(t *testing.T) {
	harness.Slow(t)
	command := harness.Record(t, "--paused", phases(t), "driven")
	input, err := command.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	answers := bufio.NewScanner(command.StartReading())
	answers.Scan()
	for i, step := range []string{"warm_up", "measured", "between", "measured"} {
		if i > 0 {
			if err := command.Process.Signal(syscall.SIGUSR2); err != nil {
				t.Fatal(err)
			}
			time.Sleep(500 * time.Millisecond)
		}
		fmt.Fprintln(input, step)
		answers.Scan()
	}
	_ = input.Close()
	run := command.Wait()
	if run.Status != 0 {
		t.Fatal(run)
	}
	wantLaunches(t, run.Profile, map[string]int64{"": 2, "measured work": 2})
}
