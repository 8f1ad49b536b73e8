package e2e

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gpublame/internal/testkit/harness"
)

// contentsOf reads every file of a folder.
func contentsOf(t *testing.T, folder string) map[string]string {
	t.Helper()
	contents := map[string]string{}
	for _, name := range listFolder(t, folder) {
		contents[name] = string(harness.ReadFile(t, filepath.Join(folder, name)))
	}
	return contents
}

func TestEachCommandReplacesOnlyItsOwnKindOfFile(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	app := cases(t, "calls")
	inputs := harness.Record(t, "--keep", "run.rec", app, "linked").Succeed().Dir
	harness.Record(t, "-o", "idle.pb.gz", "true").In(inputs).Succeed()
	run, idle := filepath.Join(inputs, "run.rec"), filepath.Join(inputs, "idle.pb.gz")
	for name, words := range map[string][]string{
		"profile":    {"record", "-o", "out", app, "linked"},
		"recording":  {"record", "-o", os.DevNull, "--keep", "out", app, "linked"},
		"log":        {"trace", "-o", "out", app, "linked"},
		"JSON log":   {"trace", "--format", "json", "-o", "out", app, "linked"},
		"summary":    {"trace", "--summary", "-o", "out", app, "linked"},
		"JSON sums":  {"trace", "--summary", "--format", "json", "-o", "out", app, "linked"},
		"text":       {"report", "-o", "out", run},
		"no CUDA":    {"report", "-o", "out", idle},
		"JSON":       {"report", "--format", "json", "-o", "out", run},
		"page":       {"report", "--format", "html", "-o", "out", run},
		"replay":     {"report", "--format", "pprof", "-o", "out", run},
		"comparison": {"report", "--base", run, "-o", "out", run},
		"JSON base":  {"report", "--base", run, "--format", "json", "-o", "out", run},
		"timeline":   {"timeline", "-o", "out", run},
		"allow-list": {"check", "--write-allow", "out", run},
		"table":      {"gen", harness.Path(t, "testdata/programs/cases/blas.h"), "--lib", "libcublas.so.14", "-o", "out"},
	} {
		parallel(t, name, func(t *testing.T) {
			folder := harness.Gpublame(t, words...).Succeed().Dir
			harness.Gpublame(t, words...).In(folder).Succeed()
			if got, want := listFolder(t, folder), []string{"out", "out.old"}; !slices.Equal(got, want) {
				t.Errorf("two runs leave %q, want %q", got, want)
			}
			const script = "import torch\n"
			harness.WriteFile(t, folder, "out", []byte(script))
			refused := harness.Gpublame(t, words...).In(folder).Run()
			wantText(t, refused.Stderr, "out exists, and is not a")
			if refused.Status == 0 || contentsOf(t, folder)["out"] != script {
				t.Errorf("the script was not spared: %v", refused)
			}
		})
	}
}

func TestRunsThatOverlapKeepTheirFilesInPairs(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	var commands []*harness.Command
	var gates []*io.PipeWriter
	for count := range 3 {
		// Each makes another number of launches, and ends when it is told to.
		script := strings.Repeat(`"$0" linked >/dev/null; `, count+1) + "echo started; read -r go; true"
		command := harness.Record(t, "--keep", "run.rec", "sh", "-c", script, cases(t, "calls")).In(folder)
		reader, gate := io.Pipe()
		command.Stdin = reader
		startUntil(t, command, "started")
		commands, gates = append(commands, command), append(gates, gate)
	}
	launches := map[int64]bool{}
	for i, command := range slices.Backward(commands) {
		_ = gates[i].Close()
		run := command.Wait()
		name := regexp.MustCompile(`Wrote gpublame(.*)\.pb\.gz\.`).FindStringSubmatch(run.Stderr)
		if name == nil {
			t.Fatal(run)
		}
		recording := "run" + name[1] + ".rec"
		if name[1] != "" {
			wantText(t, run.Stderr, "This run is in "+recording)
		}
		p := harness.ReadProfile(t, filepath.Join(folder, "gpublame"+name[1]+".pb.gz"))
		replayed := harness.Gpublame(t, "report", "--format", "pprof", "-o", harness.ProfileName, filepath.Join(folder, recording)).Succeed().Profile
		wantSum(t, replayed, "launches", "", p.Sum("launches", ""))
		launches[p.Sum("launches", "")] = true
	}
	if names := listFolder(t, folder); len(names) != 6 || len(launches) != 3 {
		t.Errorf("three runs leave %q, with the launches %v", names, launches)
	}
}

func TestARunWithNoCUDACallDisplacesNoneThatHadSome(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	folder, app := t.TempDir(), cases(t, "calls")
	both := func(program ...string) string {
		return harness.Record(t, append([]string{"--keep", "run.rec"}, program...)...).In(folder).Run().Stderr +
			harness.Gpublame(t, append([]string{"trace", "-o", "calls.log"}, program...)...).In(folder).Run().Stderr
	}
	both(app, "linked")
	both(app, "linked")
	good := contentsOf(t, folder)
	for range 2 {
		wantText(t, both("false"), "Wrote gpublame.no-cuda.pb.gz", "run.no-cuda.rec", "calls.no-cuda.log")
	}
	after := contentsOf(t, folder)
	for name, content := range good {
		if after[name] != content || len(good) != 6 {
			t.Errorf("%s, one of %d files, has changed", name, len(good))
		}
	}

	stale := harness.Gpublame(t, "check", "--max-idle", "100%").In(folder).Run()
	if wantText(t, stale.Stderr, "the latest run made no CUDA call"); stale.Status != 2 {
		t.Errorf("check takes the earlier run for the latest: %v", stale)
	}

	nested := harness.Record(t, harness.Binary(t), "record", app, "linked").In(folder).Succeed()
	if old := contentsOf(t, folder)[harness.ProfileName+".old"]; !nested.Profile.Totals.UsedCUDA || old != good[harness.ProfileName] {
		t.Errorf("a nested record has pushed out a profile: %v", nested)
	}
}

func TestADashIsStdoutAndAnEmptyNameIsRefused(t *testing.T) {
	t.Parallel()
	run := harness.Record(t, "-o", "-", "echo", "from the program").Succeed()
	wantText(t, run.Stderr, "from the program")
	if left := listFolder(t, run.Dir); len(left) > 0 || !bytes.HasPrefix([]byte(run.Stdout), []byte("\x1f\x8b")) {
		t.Fatalf("record -o - leaves %q, and %v", left, run)
	}
	harness.WriteFile(t, run.Dir, harness.ProfileName, []byte(run.Stdout))
	wantText(t, harness.Gpublame(t, "report", "-o", "-").In(run.Dir).Succeed().Stdout, "echo ran for")

	for _, flag := range []string{"--keep", "--output"} {
		wantText(t, harness.Record(t, flag, "", "true").Run().Stderr, "the path after "+flag+" is empty")
	}
	for _, words := range [][]string{{"report", "--base"}, {"check", "--base"}, {"timeline", "--output"}, {"skiplist", "--skip-list"}} {
		wantText(t, harness.Gpublame(t, append(words, "")...).Run().Stderr, "the path after "+words[1]+" is empty")
	}
}

func TestTheExtensionChoosesAReportsFormat(t *testing.T) {
	t.Parallel()
	folder := harness.Record(t, cases(t, "calls"), "linked").Succeed().Dir
	for name, start := range map[string]string{"r.html": "<!doctype", "r.JSON": "{", "r.pb.gz": "\x1f\x8b"} {
		harness.Gpublame(t, "report", "-o", name).In(folder).Succeed()
		if got := contentsOf(t, folder)[name]; !strings.HasPrefix(got, start) {
			t.Errorf("%s starts with %.20q, want %q", name, got, start)
		}
	}
	harness.Gpublame(t, "report", "--format", "json", "-o", "chosen.html").In(folder).Succeed()
	wantText(t, contentsOf(t, folder)["chosen.html"][:20], `"version"`)
}

func TestTraceEscapesTheProgramsName(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "red\x1b[31m")
	if err := os.Symlink("/bin/true", program); err != nil {
		t.Fatal(err)
	}
	if printed := harness.Gpublame(t, "trace", program).Succeed().Stderr; strings.Contains(printed, "\x1b") || !strings.Contains(printed, "red") {
		t.Errorf("trace prints %q", printed)
	}
}
