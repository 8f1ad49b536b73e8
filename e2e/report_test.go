package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gpublame/internal/diagnosis"
	"gpublame/internal/testkit/harness"
	"gpublame/internal/testkit/madeup"
)

func reportOf(t *testing.T, folder string, files ...string) (r diagnosis.Report) {
	t.Helper()
	if err := json.Unmarshal([]byte(harness.Gpublame(t, append([]string{"report", "--format", "json"}, files...)...).In(folder).Succeed().Stdout), &r); err != nil {
		t.Fatal(err)
	}
	return r
}

// gist is a report's verdict, and its top finding or else its longest harmless wait.
func gist(r diagnosis.Report) string {
	text, findings := string(r.Verdict.Bound), r.Findings
	if r.Verdict.Bound == diagnosis.BoundByGPU {
		text, findings = text+" "+r.TopLaunches[0].Function+", harmless", r.NotWorthFixing
	}
	for _, f := range findings[:min(len(findings), 1)] {
		text += ": " + f.Cause
		for _, place := range f.Places {
			if f.Kind == diagnosis.Wait || place.Time > f.Time/2 {
				text += " " + place.Function
			}
		}
		for _, other := range f.Meanwhile[:min(len(f.Meanwhile), 1)] {
			text += ", meanwhile " + other.Site.Function
		}
		for _, launch := range f.LaunchedAt[:min(len(f.LaunchedAt), 1)] {
			text += ", launched in " + launch.Site.Function
		}
		if f.Via != "" {
			text += ", via " + f.Via
		}
	}
	return text
}

func TestTheReportFindsWhatEachScenePlants(t *testing.T) {
	t.Parallel()
	for scene, want := range map[string]string{
		"needless":  "syncs: explicit await_stream, launched in launch_heavy",
		"moves":     "syncs: explicit await_stream fetch_async, launched in launch_heavy",
		"saturated": "gpu launch_heavy, harmless: explicit await_stream, launched in launch_heavy",
		"legacy":    "gpu launch_heavy, harmless: blocking_copy fetch, launched in launch_heavy, via default_stream",
		"starve":    "host: host_code parse_input",
		"handoff":   "host: other_thread await_batch, meanwhile now_ms", // the clock on which decode_batch spins
	} {
		parallel(t, scene, func(t *testing.T) {
			if got := gist(reportOf(t, "", harness.Recording(t, scene+"-O2"))); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestABaseTellsAMovedWaitFromAGain(t *testing.T) {
	harness.Slow(t)
	for fix, want := range map[string][]string{
		"fixed": {"only moved from scenes_sites.h", "await_stream", "fetch_async"},
		"both":  {"FASTER", "await_stream (cuStreamSynchronize): gone", "parse_input"},
	} {
		harness.Retry(t, func() error {
			before := harness.Record(t, scenesProgram(t), "moves").Timed()
			after := harness.Record(t, scenesProgram(t), "moves", fix).In(before.Dir).Timed()
			text := harness.Gpublame(t, "report", "--base", harness.ProfileName+".old").In(before.Dir).Succeed().Stdout
			wanted := want
			// If the machine made one run slower by the program's own clock, the report should say so.
			if math.Abs(after.Printed(t, "total")/before.Printed(t, "total")-1) < 0.005 {
				wanted = append(slices.Clone(want), "NO CHANGE")
			}
			for _, words := range wanted {
				if !strings.Contains(text, words) {
					return fmt.Errorf("no %q in:\n%s", words, text)
				}
			}
			return nil
		})
	}
}

func TestReportFlags(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	recordScene(t, folder, "run", []string{"ROUNDS=3"}, "split")
	recordScene(t, folder, "other", []string{"ROUNDS=3"}, "split")
	for arguments, want := range map[string]struct {
		status int
		text   string
	}{
		"--mine scenes.c --format json run": {0, `"function": "scene_split"`},
		"--mine nowhere run":                {0, "matches no file"},
		"--base run --format json run":      {0, `"moved": []`},
		"run other":                         {0, "2 runs were merged"},
		"--base run run run":                {1, "2 were named"},
		"--base absent run":                 {1, "absent"},
		"--base run --format pprof run":     {1, "text or json"},
		"--base run -o run absent":          {1, "it is the input"},
	} {
		run := harness.Gpublame(t, append([]string{"report"}, strings.Fields(arguments)...)...).In(folder).Run()
		if run.Status != want.status || !strings.Contains(run.Stdout+run.Stderr, want.text) {
			t.Errorf("report %s: got %v; want status %d, and %q", arguments, run, want.status, want.text)
		}
	}
	text := harness.Gpublame(t, "report", filepath.Join(folder, "run")).With("COLUMNS=50").Succeed().Stdout
	for line := range strings.Lines(text) {
		if len(line) > 51 || strings.Contains(line, "\x1b") {
			t.Errorf("line %q is wider than COLUMNS, or has colour", line)
		}
	}
}

func TestReportWritesAWebPage(t *testing.T) {
	t.Parallel()
	run := harness.Gpublame(t, "report", "--format", "html", saveProfile(t, madeup.Training(1))).Succeed()
	wantText(t, run.Stdout, "<!doctype html>", "HOST-BOUND", "decode_jpeg", "</html>")
}
