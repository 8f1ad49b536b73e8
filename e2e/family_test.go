package e2e

import (
	"fmt"
	"strings"
	"testing"

	"gpublame/internal/testkit/harness"
)

func family(t *testing.T) string { return compileLocal(t, "family", []string{"family.c"}) }

func TestAGapContinuesIntoTheWorkerProcess(t *testing.T) {
	harness.Slow(t)
	for _, mode := range []string{"before", "after", "spawn"} {
		t.Run(mode, func(t *testing.T) {
			harness.Retry(t, func() error {
				p := harness.Record(t, family(t), mode).Timed().Profile
				wantLaunches(t, p, map[string]int64{"work process=family": 9})
				idle, inWorker := p.Ms("gpu_idle", ""), p.Ms("gpu_idle", "await_batch meanwhile decode_batch state=blocked")
				if idle < 500 || inWorker < 0.7*idle || p.Ms("host_time", "decode_batch process=family#2") == 0 {
					return fmt.Errorf("%v of %v ms idle are blamed on the worker:\n%s", inWorker, idle, p.Dump("gpu_idle", ""))
				}
				return nil
			})
		})
	}
}

//gpublame:also race
func TestRanksGoIntoOneProfile(t *testing.T) {
	harness.Slow(t)
	script := `RANK=0 "$0" after & OMPI_COMM_WORLD_RANK=1 "$0" after; wait`
	p := harness.Record(t, "sh", "-c", script, family(t)).Succeed().Profile
	wantLaunches(t, p, map[string]int64{"": 18, "rank=r0": 9, "rank=r1": 9})
}

func TestARankThatAWorkerSetsForItselfIsSeen(t *testing.T) {
	harness.Slow(t)
	wantLaunches(t, harness.Record(t, family(t), "rank").Succeed().Profile, map[string]int64{"": 9, "rank=r3": 9})
}

func TestAChildThatServesNoCUDAProcessIsLeftAlone(t *testing.T) {
	run := harness.Record(t, "sh", "-c", `cat /proc/self/timers; grep -c memfd:gpublame /proc/self/maps; true`).Succeed()
	if strings.TrimSpace(run.Stdout) != "0" {
		t.Errorf("the child has a timer or shared memory: %v", run)
	}
}

//gpublame:also race sanitizers arm64-ci
func TestAutogradStacksHangUnderTheirBackwardCall(t *testing.T) {
	sources := []string{"engine.c"}
	engine := compileLocal(t, "libengine.so", sources, "-DENGINE", "-shared", "-fPIC")
	p := harness.Record(t, compileLocal(t, "trainer", sources, engine)).Succeed().Profile
	wantLaunches(t, p, map[string]int64{
		"main train_generator evaluate_function launch_gradient": 1000,
		"main train_critic evaluate_function launch_gradient":    2000,
		"thread_init": 0,
	})
}
