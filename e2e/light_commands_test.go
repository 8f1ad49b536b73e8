package e2e

import (
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"testing"

	"gpublame/internal/testkit/harness"
)

func TestLightAndFullRunsPassEachOthersCheck(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	program := scenesProgram(t)
	for _, scene := range []string{"item", "graph", "pageable", "lock", "module"} {
		t.Run(scene, func(t *testing.T) {
			full := filepath.Join(harness.Record(t, program, scene).Succeed().Dir, harness.ProfileName)
			light := filepath.Join(harness.Record(t, "--light", program, scene).Succeed().Dir, harness.ProfileName)
			for _, pair := range [][2]string{{full, light}, {light, full}} {
				wantText(t, harness.Gpublame(t, "check", "--base", pair[0], pair[1]).Succeed().Stdout, "none new or grown")
				changes := harness.Gpublame(t, "report", "--all", "--base", pair[0], pair[1]).Succeed().Stdout
				// Neither a hidden wait nor a graph's nodes are a change.
				if wantText(t, changes, "run is light"); strings.Contains(changes, "cuModuleLoad") || strings.Contains(changes, "same job") {
					t.Errorf("the modes' difference is taken for the program's:\n%s", changes)
				}
			}
		})
	}
}

func TestLightFindsAFullQueue(t *testing.T) {
	program := scenesProgram(t)
	harness.Retry(t, func() error {
		run := harness.Record(t, "--light", program, "queue").With("ROUNDS=5").Timed()
		got, want := run.Profile.Ms("wait", "launch_many reason=queue_full"), 500.0
		if math.Abs(got-want) > want/10 {
			return fmt.Errorf("got %.0f ms of queue_full, want %.0f: %v", got, want, run)
		}
		return nil
	})
}

func TestALightRunWithNoEventsShowsHostCodeAndSaysWhatItCannotTell(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	run := harness.Record(t, "--light", "--keep", "run.rec", scenesProgram(t), "starve").With("GPUBLAME_CUPTI=none").Succeed()
	wantText(t, run.Stderr, "Record without --light", "Outside waits", "parse_input", "read_input", "view --sample host_time")
	if strings.Contains(run.Stderr, "unknown code") {
		t.Errorf("the report names a launch that has no stack:\n%s", run.Stderr)
	}
	wantText(t, harness.Gpublame(t, "report", "--format", "html").In(run.Dir).Succeed().Stdout, "Outside waits", "read_input")
	wantText(t, harness.Gpublame(t, "timeline", "run.rec").In(run.Dir).Succeed().Stderr, "22 waits")
	for _, command := range [][]string{{"whatif", "run.rec"}, {"check", "--max-idle", "5%"}} {
		if refused := harness.Gpublame(t, command...).In(run.Dir).Run(); refused.Status == 0 || !strings.Contains(refused.Stderr, "without --light") {
			t.Errorf("%v: %v", command, refused)
		}
	}
}
