package load

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gpublame/attribution"
	"gpublame/internal/run"
)

// cycleOf writes a trace in which a process runs one kernel of 100 us.
func cycleOf(t *testing.T, process, startUs int) string {
	events := []string{
		fmt.Sprintf(`{"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": %d, "tid": 1, "ts": %d, "dur": 5, "args": {"correlation": 1}}`, process, startUs),
		fmt.Sprintf(`{"ph": "X", "cat": "kernel", "name": "gemm", "pid": 0, "tid": 7, "ts": %d, "dur": 100, "args": {"device": 0, "stream": 7, "correlation": 1}}`, startUs+10),
	}
	path := filepath.Join(t.TempDir(), "cycle.json")
	if err := os.WriteFile(path, []byte(`{"traceEvents": [`+strings.Join(events, ",")+`]}`), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTheCyclesOfATracedProcessAreOneGPU(t *testing.T) {
	for name, c := range map[string]struct {
		paths []string
		gpus  int
		busy  time.Duration // of the first
	}{
		"one process":             {[]string{cycleOf(t, 1, 5000), cycleOf(t, 1, 6000), cycleOf(t, 1, 7000)}, 1, 300 * time.Microsecond},
		"two processes":           {[]string{cycleOf(t, 1, 5000), cycleOf(t, 1, 6000), cycleOf(t, 2, 5000), cycleOf(t, 2, 6000)}, 2, 200 * time.Microsecond},
		"one id at the same time": {[]string{cycleOf(t, 1, 5000), cycleOf(t, 1, 5010)}, 2, 100 * time.Microsecond},
	} {
		file, err := All(c.paths, attribution.CriticalPath, nil)
		if err != nil {
			t.Fatal(err)
		}
		if len(file.Devices) != c.gpus || file.Devices[0].Busy != c.busy || file.Period != (run.Period{}) {
			t.Errorf("%s: devices %+v and period %+v, want %d GPUs that are busy for %v", name, file.Devices, file.Period, c.gpus, c.busy)
		}
	}
}
