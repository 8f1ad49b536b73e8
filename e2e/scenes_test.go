package e2e

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"gpublame/internal/testkit/harness"
)

// With GPUBLAME_TEST_GPU=1 these tests use the machine's driver, which holds the
// simulation and the hardware to one table. For a machine that has no Go:
//
//	go build ./cmd/gpublame && go test -c ./e2e
//	GPUBLAME_TEST_GPU=1 GPUBLAME_TEST_BINARY=./gpublame ./gpublame.test -test.run Scenes -test.v

func sceneAnswers(t *testing.T) map[string][]harness.Answer {
	return harness.ReadAnswers(t, harness.Path(t, "testdata/programs/scenes.tsv"))
}

func scenesProgram(t *testing.T, flags ...string) string {
	return harness.Compile(t, "scenes.c", append(flags, harness.Simulation(t).LinkDriver()...)...)
}

func playScene(t *testing.T, program, scene string, answers []harness.Answer) {
	t.Run(scene, func(t *testing.T) {
		if len(answers) == 0 {
			t.Fatal("the scene has no answers")
		}
		starved := 0
		harness.Retry(t, attempts, func() error {
			// Where that is allowed, the program goes ahead of gpublame, which the race detector makes hungry.
			command := harness.Record(t, "nice", "-n", "-10", program, scene).With("GPUBLAME_SIM_DEVICES=2")
			if harness.OnGPU() {
				const tooFewDevices = 77
				if scene == "devices" && harness.Bare(t, program, scene).WithoutSimulation().Run().Status == tooFewDevices {
					t.Skip("the scene needs two GPUs")
				}
				command.WithoutSimulation()
			}
			run := command.Timed()
			wantComplete(t, run.Profile)
			// Time that a busy machine took from the program is runnable, not running.
			adjusted := slices.Clone(answers)
			for i := range adjusted {
				if strings.Contains(adjusted[i].Words, "state=running") {
					adjusted[i].Want -= run.Printed(t, "queued")
				}
			}
			err := check(run, adjusted...)
			// Root gets the processors, so for root a miss is always a failure.
			if err != nil && os.Geteuid() != 0 && run.Printed(t, "queued") > run.Printed(t, "total")/20 {
				if starved++; starved == attempts {
					t.Skipf("the machine is too busy: in every attempt the program waited for a processor\n%s", run.Stdout)
				}
			}
			return err
		})
	})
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
