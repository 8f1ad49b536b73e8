package e2e

import (
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"gpublame/attribution/event"
	"gpublame/internal/testkit/harness"
)

func TestPastTheLimitRareNamesAreFoldedAndTotalsStayExact(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	const count = 20_600
	for scene, kind := range map[string]event.LossKind{"stacks": event.FoldedStacks, "kernels": event.FoldedKernels} {
		parallel(t, scene, func(t *testing.T) {
			run := harness.Record(t, cases(t, "crowd"), scene, strconv.Itoa(count)).Succeed()
			p := run.Profile
			wantSum(t, p, "syncs", "", count+1)
			wantSum(t, p, "launches", "", count+1)
			wantSum(t, p, "launches", "step", count)
			wantSum(t, p, "syncs", "main late_and_long", 1)
			wantSum(t, p, "gpu_time", "late_and_long late_kernel", 200e6)
			if !slices.ContainsFunc(p.Totals.Losses, func(l event.Loss) bool { return l.Kind == kind }) {
				t.Errorf("the losses are %v", p.Totals.Losses)
			}
			if folded := p.Sum("launches", "rare"); folded < 300 {
				t.Errorf("%d launches are folded", folded)
			}
		})
	}
}

func TestAPeriodNamesItsOwnStacksAndKernelsPastTheLimit(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	// A launch and its sync have a stack each.
	for scene, count := range map[string]int{"stacks": 10_300, "kernels": 20_600} {
		parallel(t, scene, func(t *testing.T) {
			run := harness.Record(t, "--every", "500ms", "--keep", "run.rec", cases(t, "crowd"), scene, strconv.Itoa(count)).Succeed()
			wantText(t, run.Stderr, "have their names in the profiles of its periods")
			distinct := map[string]bool{}
			for _, p := range wantPeriodsToAddUp(t, run.Dir) {
				for _, sample := range p.Samples("launches", "step") {
					distinct[strings.Join(harness.Frames(sample), " ")] = true
				}
				if rare := p.Sum("launches", "rare") + p.Sum("syncs", "rare"); rare > 0 || len(p.Totals.Losses) > 0 || p.Totals.Notices.Has(event.NamedInPeriods) {
					t.Errorf("a period folds %d calls, and has %v and %v", rare, p.Totals.Losses, p.Totals.Notices)
				}
			}
			if len(distinct) != count {
				t.Errorf("the periods tell %d launches apart, want %d", len(distinct), count)
			}
		})
	}
}

func TestALightRunSharesStacksPastTheLimit(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	run := harness.Record(t, "--light", "--every", "1m", cases(t, "crowd"), "stacks", "20100", "loop").Succeed()
	if named := sumOver(readPeriods(t, run.Dir), "launches", "late_loop step"); named < 1900 {
		t.Errorf("%d of the late loop's 2000 launches have its stack", named)
	}
}

// BenchmarkCrowd's target is 500 MB and 5 s.
func BenchmarkCrowd(b *testing.B) {
	for _, scene := range []string{"stacks", "kernels"} {
		b.Run(scene, func(b *testing.B) {
			for b.Loop() {
				command := harness.Record(b, "-o", "crowd.pb.gz", cases(b, "crowd"), scene, "200000").With("GPUBLAME_SIM_INSTANT=1")
				command.Succeed()
				b.ReportMetric(float64(command.ProcessState.SysUsage().(*syscall.Rusage).Maxrss>>10), "peak-MB")
				b.ReportMetric((command.ProcessState.UserTime() + command.ProcessState.SystemTime()).Seconds(), "CPU-s")
			}
		})
	}
}
