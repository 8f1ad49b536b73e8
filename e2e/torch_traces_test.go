package e2e

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gpublame/internal/testkit/harness"
)

func TestEveryCommandTakesATraceOfTorchProfiler(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	trace := harness.Path(t, "testdata/torch-traces/stacks.json.gz")
	wantText(t, harness.Gpublame(t, "report", trace).Succeed().Stdout, "SYNC-BOUND", "log_loss", "load_batch", "torch.profiler")
	wantText(t, harness.Gpublame(t, "whatif", "--remove", "log_loss", trace).Succeed().Stdout, "log_loss")
	wantText(t, harness.Gpublame(t, "timeline", trace).Succeed().Stderr, "300 pieces of GPU work")
	saved := harness.Gpublame(t, "report", "-o", "saved.pb.gz", trace).Succeed()
	harness.Gpublame(t, "check", "--base", "saved.pb.gz", trace).In(saved.Dir).Succeed()
}

// copyTrace saves one of the DDP job's, with each old text replaced by a new one.
func copyTrace(t *testing.T, from, folder, name string, oldAndNew ...string) {
	t.Helper()
	unzipped, err := gzip.NewReader(bytes.NewReader(harness.ReadFile(t, harness.Path(t, "testdata/torch-traces/ddp/"+from+".gz"))))
	if err != nil {
		t.Fatal(err)
	}
	text, _ := io.ReadAll(unzipped)
	harness.WriteFile(t, folder, name, []byte(strings.NewReplacer(oldAndNew...).Replace(string(text))))
}

func TestTheHighestRanksThatAFolderOfTracesLacksAreNamed(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	folder := t.TempDir()
	for _, name := range []string{"rank0.json", "rank1.json"} {
		copyTrace(t, name, folder, name, `"world_size": 2`, `"world_size": 4`)
	}
	wantText(t, harness.Gpublame(t, "report", folder).Succeed().Stdout, "no GPU work of r2-r3")
	wantText(t, harness.Gpublame(t, "whatif", folder).Succeed().Stdout, "no file of rank 2 and 1 more")
}

func TestAnEarlierJobsTraceIsNamedAndChangesNoFigure(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	folder := t.TempDir()
	for _, name := range []string{"rank0.json", "rank1.json"} {
		copyTrace(t, name, folder, name)
	}
	verdict, _, _ := strings.Cut(harness.Gpublame(t, "report", folder).Succeed().Stdout, "Note")
	copyTrace(t, "rank1.json", folder, "old.json", `"world_size": 2`, `"world_size": 4`, `"baseTimeNanoseconds": 17`, `"baseTimeNanoseconds": 16`)
	wantText(t, harness.Gpublame(t, "report", folder).Succeed().Stdout, verdict[:strings.Index(verdict, "Rank 1 of 2")], "of r1, are of another job")
	wantText(t, harness.Gpublame(t, "report", "--all", "--steps", "1-3", folder).Succeed().Stdout, "old.json")
}

func TestAFolderOfTracesNamesTheLateRank(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	folder := t.TempDir()
	if err := os.CopyFS(folder, os.DirFS(harness.Path(t, "testdata/torch-traces/ddp"))); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(folder, "config.json"), []byte(`{"layers": 2}`), 0o600); err != nil {
		t.Fatal(err)
	}
	wantText(t, harness.Gpublame(t, "report", folder).Succeed().Stdout, "Rank 1 of 2", "decode_large_images")
	wantText(t, harness.Gpublame(t, "whatif", "--host", "decode_large_images=100", folder).Succeed().Stdout, "saves 18")
	wantText(t, harness.Gpublame(t, "whatif", folder).Succeed().Stdout, "decode_large_images", "rank 1 is late")
}
