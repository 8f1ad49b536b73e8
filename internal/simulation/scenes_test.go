package simulation

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
)

const scenesPath = "../../testdata/programs/scenes"

func compileScenes(t *testing.T, simulation Installation) string {
	return compile(t, simulation, scenesPath+"*.[ch]", simulation.LinkDriver())
}

// knownWaits gives, for each scene, the milliseconds a round waits under each word of its answers.
func knownWaits(t *testing.T) map[string]map[string]float64 {
	table, err := os.ReadFile(scenesPath + ".tsv")
	if err != nil {
		t.Fatal(err)
	}
	waits := map[string]map[string]float64{}
	for line := range strings.Lines(string(table)) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		row := strings.Split(line, "\t")
		if len(row) != 5 {
			t.Fatalf("row %q has %d columns, want 5", line, len(row))
		}
		scene, sampleType, words := row[0], row[1], row[2]
		if waits[scene] == nil {
			waits[scene] = map[string]float64{}
		}
		if sampleType == "wait" {
			for word := range strings.FieldsSeq(words) {
				waits[scene][word] += number(t, row[3]) / 20
			}
		}
	}
	return waits
}

func number(t *testing.T, text string) float64 {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		t.Fatal(err)
	}
	return value
}

// shortfall names a timer in a scene's output that is well under its known wait.
func shortfall(t *testing.T, output string, waits map[string]float64) error {
	compared := false
	for _, timer := range strings.Fields(output)[1:] {
		site, ms, _ := strings.Cut(timer, "=")
		want, known := waits[site]
		compared = compared || known
		if number(t, ms) < want*3/4 {
			return fmt.Errorf("%s took %s ms, want about %g", site, ms, want)
		}
	}
	if len(waits) > 0 && !compared {
		return errors.New("no timer is named in the answers")
	}
	return nil
}

func TestScenesWaitAsLongAsTheirAnswersSay(t *testing.T) {
	simulation := install(t)
	program := compileScenes(t, simulation)
	env := append(simulation.Env(), "ROUNDS=1", "GPUBLAME_SIM_DEVICES=2")
	for scene, waits := range knownWaits(t) {
		t.Run(scene, func(t *testing.T) {
			// A thread that loses the processor before a wait finds less left to wait for.
			var err error
			for range 20 {
				if err = shortfall(t, mustRun(t, env, program, scene), waits); err == nil {
					return
				}
			}
			t.Error(err)
		})
	}
}

func TestTwoDeviceSceneIsSkippedOnOne(t *testing.T) {
	simulation := install(t)
	output, err := run(t, simulation.Env(), compileScenes(t, simulation), "devices")
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 77 {
		t.Errorf("scenes devices = %q, %v; want exit status 77", output, err)
	}
}
