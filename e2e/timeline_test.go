package e2e

import (
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gpublame/internal/testkit/harness"
)

//gpublame:also race
func TestTimelineExportsARecordingAndExplainsBadInput(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	demo := harness.Gpublame(t, "demo", "--keep", "run.rec").Succeed()
	timeline := func(arguments ...string) *harness.Command {
		return harness.Gpublame(t, append([]string{"timeline"}, arguments...)...).In(demo.Dir)
	}
	for want, arguments := range map[string][]string{
		"name one recording":       {},
		"no such file":             {"absent.rec"},
		"not a gpublame recording": {harness.ProfileName},
		"it is the input":          {"run.rec", "-o", "./run.rec"},
		"absent/trace.gz":          {"run.rec", "-o", "absent/trace.gz"},
	} {
		if run := timeline(arguments...).Run(); run.Status != 1 || !strings.Contains(run.Stderr, want) {
			t.Errorf("timeline %q: %v\nwant status 1, and %q", arguments, run, want)
		}
	}
	path := filepath.Join(demo.Dir, defaultTimeline)
	if _, err := os.Stat(path); err == nil {
		t.Error("a failed export left a trace")
	}

	wantText(t, timeline("run.rec").Succeed().Stderr, "Wrote "+defaultTimeline)
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	reader, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}
	trace, err := io.ReadAll(reader)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"cuLaunchKernel", "cuda:0 stream s", "(thread 1) waits", "wait at pipeline.c:"} {
		if !strings.Contains(string(trace), name) {
			t.Errorf("the trace does not name %q", name)
		}
	}
}
