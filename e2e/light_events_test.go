package e2e

import (
	"slices"
	"testing"

	"gpublame/attribution/event"
	"gpublame/internal/testkit/harness"
)

func TestALightRunGivesTheScenesAnswers(t *testing.T) {
	harness.Slow(t)
	program, answers := scenesProgram(t), sceneAnswers(t)
	scenes := []string{"split", "chain", "pageable", "needless"}
	if harness.OnGPU() {
		scenes = append(scenes, "overlap", "bystander", "event", "parallel", "poll", "free", "pinned", "legacy", "queue", "moves", "saturated")
	}
	for _, scene := range scenes {
		playScene(t, program, scene, answers[scene], "--light")
	}
}

//gpublame:also sanitizers
func TestEventsDisturbNothing(t *testing.T) {
	harness.Slow(t)
	for name, heavy := range map[string]harness.Answer{
		"reset": about("gpu_time", "heavy", 15, 1), "capture": about("gpu_time", "heavy", 0, 0.001), "blocked_stream": about("gpu_time", "heavy", 20, 3),
	} {
		parallel(t, name, func(t *testing.T) {
			harness.Retry(t, func() error {
				run := harness.Record(t, "--light", cases(t, "events"), name).Succeed()
				if !run.Profile.Totals.Notices.Has(event.EstimatedTimes) {
					t.Error("no event was recorded: ", run)
				}
				return check(run, heavy)
			})
		})
	}
}

func TestEventsDisturbNothingOnHardware(t *testing.T) {
	needGPU(t)
	program := nvcc(t, "testdata/gpu/events.cu", "-O2")
	for _, name := range []string{"reset", "capture", "idle", "persistent", "held", "queue"} {
		run := recordOnGPU(t, "--light", program, name).Succeed()
		if name == "held" && run.Printed(t, "waited_ms") > 100 || name == "queue" && run.Printed(t, "launches") < 700 {
			t.Errorf("%s was held up: %v", name, run)
		}
	}
}

func TestLaunchesWithNoStackTakeThatOfTheirLike(t *testing.T) {
	t.Parallel()
	p := harness.Record(t, "--light", cases(t, "events"), "alternate").Succeed().Profile
	wantSum(t, p, "launches", "launch_first light", 5000)
	wantSum(t, p, "launches", "launch_second light", 5000)
}

func TestWithNoEventsEitherWaitsAreStillMeasured(t *testing.T) {
	t.Parallel()
	for _, setting := range []string{"LD_PRELOAD=" + library(t, "no_events"), "CUDA_LAUNCH_BLOCKING=1", "GPUBLAME_CUPTI=none"} {
		p := harness.Record(t, "--light", cases(t, "calls"), "linked").With(setting).Succeed().Profile
		wantSum(t, p, "syncs", "linked cuStreamSynchronize", 5)
		if p.Totals.Timed || slices.ContainsFunc([]string{"gpu_time", "gpu_idle", "gaps", "gain"}, p.Has) || len(p.Totals.Losses) > 0 {
			t.Errorf("with %s the totals are %+v, want no GPU times and no loss", setting, p.Totals)
		}
	}
}
