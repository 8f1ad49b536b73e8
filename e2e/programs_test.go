package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gpublame/internal/diagnosis"
	"gpublame/internal/testkit/harness"
)

// measuredEdit is a row of testdata/recordings/programs/answers.tsv.
type measuredEdit struct {
	recording, line, advice string
	slow, fixed             float64
	right                   string
}

func readMeasuredEdits(t *testing.T) (edits []measuredEdit) {
	t.Helper()
	for row := range strings.Lines(string(harness.ReadFile(t, harness.Path(t, "testdata/recordings/programs/answers.tsv")))) {
		if strings.HasPrefix(row, "#") {
			continue
		}
		var e measuredEdit
		_, err := fmt.Sscan(row, &e.recording, &e.line, &e.advice, &e.slow, &e.fixed, &e.right)
		if err != nil || !slices.Contains([]string{"nothing", "edit", "saving"}, e.right) {
			t.Fatalf("bad row %q: %v", row, err)
		}
		edits = append(edits, e)
	}
	return edits
}

// What the report gets wrong in these programs is not checked here; docs/reference/accuracy.md lists it.
func TestTheTopFindingOfARealProgramIsTheEditThatWorked(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	for _, edit := range readMeasuredEdits(t) {
		if edit.right == "nothing" {
			continue
		}
		parallel(t, edit.recording+"/"+edit.right, func(t *testing.T) {
			printed := harness.Gpublame(t, "report", "--format", "json", harness.Recording(t, "programs/"+edit.recording)).Succeed().Stdout
			var report diagnosis.Report
			if err := json.Unmarshal([]byte(printed), &report); err != nil || len(report.Findings) == 0 {
				t.Fatal("there is no finding: ", err)
			}
			top := report.Findings[0]
			var lines []string
			for _, place := range top.Places {
				lines = append(lines, fmt.Sprint(filepath.Base(place.File), ":", place.Line))
			}
			if !slices.Contains(lines, edit.line) {
				t.Errorf("the top finding, %q, names %v, want %s", top.Title, lines, edit.line)
			}
			if !slices.ContainsFunc(top.Fixes, regexp.MustCompile(edit.advice).MatchString) {
				t.Errorf("it advises %q, want %s", top.Fixes, edit.advice)
			}
			measured := 1 - edit.fixed/edit.slow
			t.Logf("predicted %.1f%%, measured %.1f%%", 100*top.SavesShare, 100*measured)
			if edit.right == "saving" && math.Abs(top.SavesShare-measured) > max(0.15*measured, 0.04) {
				t.Error("the saving is off by more than 15% of the gain, and 4% of the loop")
			}
		})
	}
}
