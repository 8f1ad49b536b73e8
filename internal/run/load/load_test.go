package load

import (
	"path/filepath"
	"strings"
	"testing"

	"gpublame/attribution"
	"gpublame/internal/diagnosis"
	"gpublame/internal/run"
	"gpublame/internal/testkit/harness"
	"gpublame/pprofout"
)

// A run must be the same whether it came from events or from its profile.
func TestAProfileGivesTheReportOfItsRecording(t *testing.T) {
	paths, _ := filepath.Glob(harness.Path(t, "testdata/recordings/*.rec"))
	if len(paths) == 0 {
		t.Fatal("there is no recording")
	}
	report := func(r *run.Run) string {
		var text strings.Builder
		_ = diagnosis.WriteJSON(&text, diagnosis.Analyze(r, diagnosis.Options{}))
		return text.String()
	}
	for _, path := range paths {
		replayed, err := One(path, attribution.CriticalPath)
		if err != nil {
			t.Fatal(err)
		}
		decoded, err := pprofout.Decode(pprofout.Encode(replayed.Run))
		if err != nil {
			t.Fatal(err)
		}
		if got, want := report(decoded), report(replayed.Run); got != want {
			t.Errorf("%s: the profile's report is\n%s\nand the recording's\n%s", path, got, want)
		}
	}
}
