package e2e

import (
	"math"
	"slices"
	"strings"
	"testing"

	"gpublame/internal/diagnosis"
	"gpublame/internal/testkit/harness"
	"gpublame/pprofout"
)

// plantedExamples mark the lines to be found with the word PROBLEM.
var plantedExamples = []string{
	"free_in_loop.cu", "pageable_copy.cu", "legacy_stream.cu", "two_items.py", "boolean_mask.py", "starved_loader.py",
}

// topFinding fails the test unless the top finding names all the planted lines, and no other.
func topFinding(t *testing.T, p *harness.Profile, example string) diagnosis.Finding {
	t.Helper()
	decoded, err := pprofout.Decode(p.Profile)
	if err != nil {
		t.Fatal(err)
	}
	analysis := diagnosis.Analyze(decoded, diagnosis.Options{})
	if len(analysis.Findings) == 0 {
		t.Fatal("there is no finding")
	}
	var planted, named []int64
	for i, line := range strings.Split(string(harness.ReadFile(t, harness.Path(t, "examples", example))), "\n") {
		if strings.HasSuffix(line, " PROBLEM") {
			planted = append(planted, int64(i+1))
		}
	}
	top := analysis.Findings[0]
	for _, place := range top.Places {
		if strings.HasSuffix(place.File, example) {
			named = append(named, place.Line)
		}
	}
	if slices.Sort(named); !slices.Equal(slices.Compact(named), planted) {
		t.Errorf("the top finding names the lines %v, want %v: %+v", named, planted, top)
	}
	return top
}

func checkPrediction(t *testing.T, p *harness.Profile, example string, slow, fixed float64) {
	t.Helper()
	predicted, measured := topFinding(t, p, example).Saves.Seconds(), slow-fixed
	t.Logf("gain %.3f s, predicted %.3f s", measured, predicted)
	if math.Abs(predicted-measured) > max(0.1*measured, 0.02*slow) {
		t.Error("the prediction is off by more than 10% of the gain, and 2% of the run")
	}
}

func TestExamplesGainWhatIsPredictedOnHardware(t *testing.T) {
	needGPU(t)
	for _, example := range plantedExamples {
		name, language, _ := strings.Cut(example, ".")
		t.Run(name, func(t *testing.T) {
			command := []string{"python3", harness.Path(t, "examples", example)}
			if language == "cu" {
				command = []string{nvcc(t, "examples/"+example, "-O2", "-g")}
			}
			slow := secondsOf(t, runOnGPU(t, command).Succeed())
			run := recordOnGPU(t, append(keepFlags(name), command...)...).Succeed()
			fixed := secondsOf(t, runOnGPU(t, append(command, "fixed")).Succeed())
			t.Logf("slow %.3f s, recorded %.3f s, fixed %.3f s", slow, secondsOf(t, run), fixed)
			checkPrediction(t, run.Profile, example, slow, fixed)
		})
	}
}
