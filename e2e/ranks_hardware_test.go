package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"gpublame/internal/diagnosis"
	"gpublame/internal/testkit/harness"
)

func TestTorchrunOnHardware(t *testing.T) {
	needGPU(t)
	script := harness.Path(t, "testdata/gpu/ranks.py")
	torchrun := func(port string) []string {
		return []string{"python3", "-m", "torch.distributed.run", "--nproc-per-node", "2", "--master-addr", "127.0.0.1", "--master-port", port}
	}
	record := []string{harness.Binary(t), "record"}
	for name, way := range map[string]struct {
		command []string
		files   int
	}{
		"around": {slices.Concat(record, keepFlags("torchrun"), torchrun("29571"), []string{script, "1"}), 1},
		"inside": {slices.Concat(torchrun("29572"), []string{"--no-python"}, record, keepFlags("torchrun"), []string{"python3", script, "1"}), 2},
	} {
		t.Run(name, func(t *testing.T) {
			run := runOnGPU(t, way.command).With("GLOO_SOCKET_IFNAME=lo").Succeed()
			t.Log(run.Stderr, harness.Gpublame(t, "report", "--all").In(run.Dir).Succeed().Stdout)
			profiles, _ := filepath.Glob(filepath.Join(run.Dir, "*.pb.gz"))
			if len(profiles) != way.files {
				t.Errorf("profiles = %q, want %d", profiles, way.files)
			}
			if folder := os.Getenv("GPUBLAME_TEST_KEEP"); folder != "" {
				for _, path := range profiles {
					harness.WriteFile(t, folder, "torchrun-"+filepath.Base(path), harness.ReadFile(t, path))
				}
			}
			if err := checkRanks(ranksIn(t, run.Dir), diagnosis.LateRank, []int{1}, "augment"); err != nil {
				t.Error(err)
			}
		})
	}
}
