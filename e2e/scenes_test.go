package e2e

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"gpublame/internal/testkit/harness"
)

// With GPUBLAME_TEST_GPU=1 these tests use the machine's driver, which holds the
// simulation and the hardware to one table.

func sceneAnswers(t *testing.T) map[string][]harness.Answer {
	return harness.ReadAnswers(t, harness.Path(t, "testdata/programs/scenes.tsv"))
}

func scenesProgram(t *testing.T, flags ...string) string {
	return harness.Compile(t, "scenes.c", append(append(flags, "-ldl"), harness.Simulation(t).LinkDriver()...)...)
}

func playScene(t *testing.T, program, scene string, answers []harness.Answer, flags ...string) {
	t.Run(scene, func(t *testing.T) {
		if len(answers) == 0 {
			t.Fatal("the scene has no answers")
		}
		harness.Retry(t, func() error {
			// Where that is allowed, the program goes ahead of gpublame.
			command := harness.Record(t, append(flags, "nice", "-n", "-10", program, scene)...).With("GPUBLAME_SIM_DEVICES=2").InRounds()
			if harness.OnGPU() {
				if scene == "devices" && harness.Bare(t, program, scene).WithoutSimulation().Run().Status == tooFewDevices {
					t.Skip("the scene needs two GPUs")
				}
				command.WithoutSimulation()
			}
			run := command.Timed()
			wantComplete(t, run.Profile)
			if err := errors.Join(checkRounds(run.Profile, answers), checkTimers(t, run)); err != nil {
				return fmt.Errorf("%w\nthe program printed: %s%s", err, run.Stdout, run.Profile.Dump(answers[0].SampleType, ""))
			}
			return nil
		})
	})
}

// checkRounds holds the typical round to the answers, which are for 20.
func checkRounds(p *harness.Profile, answers []harness.Answer) error {
	return harness.CheckBy(func(answer harness.Answer) float64 {
		// No stall makes a thread wait for what it does not depend on, so that may show in no round.
		if answer.Want == 0 && strings.HasSuffix(answer.Words, " bystander") {
			return p.Ms(answer.SampleType, answer.Words)
		}
		return 20 * p.Typical(func(round *harness.Profile) float64 {
			ms := round.Ms(answer.SampleType, answer.Words)
			// Time that a busy machine takes from the program is runnable.
			if words, found := strings.CutSuffix(answer.Words, "state=running"); found {
				ms += round.Ms(answer.SampleType, words+"state=runnable")
			}
			return ms
		})
	}, answers...)
}

// checkTimers wants no function to wait for longer than the program's own clock says that it took.
func checkTimers(t *testing.T, run harness.Result) (err error) {
	for _, timer := range strings.Fields(run.Stdout)[1:] {
		function, _, _ := strings.Cut(timer, "=")
		if waited, took := run.Profile.Ms("wait", function), run.Printed(t, function); waited > took*1.001+0.1 {
			err = errors.Join(err, fmt.Errorf("%s waits for %.1f ms, but took %.1f", function, waited, took))
		}
	}
	return err
}

const tooFewDevices = 77

func TestTheSceneForTwoDevicesRefusesOne(t *testing.T) {
	t.Parallel()
	if run := harness.Bare(t, scenesProgram(t), "devices").Run(); run.Status != tooFewDevices {
		t.Errorf("got %v, want status %d", run, tooFewDevices)
	}
}

func TestScenes(t *testing.T) {
	program, answers := scenesProgram(t), sceneAnswers(t)
	for _, scene := range slices.Sorted(maps.Keys(answers)) {
		playScene(t, program, scene, answers[scene])
	}
}

func TestScenesUnoptimized(t *testing.T) {
	program, answers := scenesProgram(t, "-O0"), sceneAnswers(t)
	scenes := []string{"split", "branches", "poll", "lock", "handoff", "starve"}
	if harness.OnGPU() {
		scenes = slices.Sorted(maps.Keys(answers))
	}
	for _, scene := range scenes {
		playScene(t, program, scene, answers[scene])
	}
}

// A stripped program names no function, but its kernels and calls are still known.
func TestScenesStripped(t *testing.T) {
	program, answers := scenesProgram(t, "-s"), sceneAnswers(t)
	calls := strings.NewReplacer("main", "__libc_start_main", "await_stream", "cuStreamSynchronize", "await_device", "cuCtxSynchronize",
		"release_scratch", "cuMemFree", "launch_heavy", "cuLaunchKernel", "launch_light", "cuLaunchKernel")
	for _, scene := range []string{"split", "bystander", "free"} {
		for i := range answers[scene] {
			answers[scene][i].Words = calls.Replace(answers[scene][i].Words)
		}
		playScene(t, program, scene, answers[scene])
	}
}
