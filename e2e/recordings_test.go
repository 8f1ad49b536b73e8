package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gpublame/internal/testkit/harness"
)

func TestScenesRecordedOnHardwareGiveTheKnownAnswers(t *testing.T) {
	harness.Slow(t)
	for scene, answers := range harness.ReadAnswers(t, harness.Path(t, "testdata/gpu/scenes.tsv")) {
		replayed := 0
		for _, build := range []string{"", "-O2", "-O0", "-shared"} {
			path := harness.Path(t, "testdata/recordings", scene+build+".rec")
			if _, err := os.Stat(path); err != nil {
				continue
			}
			replayed++
			t.Run(filepath.Base(path), func(t *testing.T) {
				p := replay(t, path).Profile
				if err := p.Check(answers...); err != nil || lostRecords(p) {
					t.Error(err, p.Totals.Losses)
				}
			})
		}
		if replayed == 0 {
			t.Errorf("the scene %s has no recording", scene)
		}
	}
}

func TestExamplesRecordedOnHardwarePredictTheirMeasuredGain(t *testing.T) {
	table := string(harness.ReadFile(t, harness.Path(t, "testdata/recordings/gains.tsv")))
	for _, example := range plantedExamples {
		name, _, _ := strings.Cut(example, ".")
		t.Run(name, func(t *testing.T) {
			var slow, fixed float64
			_, row, _ := strings.Cut(table, "\n"+name+"\t")
			if _, err := fmt.Sscan(row, &slow, &fixed); err != nil {
				t.Fatal("gains.tsv lacks the example: ", err)
			}
			checkPrediction(t, replay(t, harness.Path(t, "testdata/recordings", name+".rec")).Profile, example, slow, fixed)
		})
	}
}
