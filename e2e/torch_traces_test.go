package e2e

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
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

func TestTheHighestRanksThatAFolderOfTracesLacksAreNamed(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	folder := t.TempDir()
	for _, name := range []string{"rank0.json", "rank1.json"} {
		unzipped, err := gzip.NewReader(bytes.NewReader(harness.ReadFile(t, harness.Path(t, "testdata/torch-traces/ddp/"+name+".gz"))))
		if err != nil {
			t.Fatal(err)
		}
		text, _ := io.ReadAll(unzipped)
		harness.WriteFile(t, folder, name, bytes.Replace(text, []byte(`"world_size": 2`), []byte(`"world_size": 4`), 1))
	}
	wantText(t, harness.Gpublame(t, "report", folder).Succeed().Stdout, "no GPU work of r2-r3")
	wantText(t, harness.Gpublame(t, "whatif", folder).Succeed().Stdout, "no file of rank 2 and 1 more")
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
}
