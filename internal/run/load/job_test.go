package load

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gpublame/attribution"
	"gpublame/internal/torchtrace"
)

// ofRank makes a trace that of a rank.
func ofRank(t *testing.T, path string, rank, size int) string {
	text, err := os.ReadFile(path)
	if err == nil {
		err = os.WriteFile(path, fmt.Appendf(nil, `{"distributedInfo": {"rank": %d, "world_size": %d}, %s`, rank, size, text[1:]), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func TestOnlyTheFilesOfEarlierJobsAndCyclesAreLeftOut(t *testing.T) {
	const second = 1_000_000
	newest := ofRank(t, cycleOf(t, 1, 100*second), 0, 2)
	for name, c := range map[string]struct{ startUs, rank, size, kept int }{
		"a host whose clock is behind": {97 * second, 1, 2, 2},
		"an earlier cycle":             {97 * second, 0, 2, 1},
		"a larger job":                 {97 * second, 3, 4, 1},
		"a job of long ago":            {second, 1, 2, 1},
	} {
		job, err := OpenJob([]string{ofRank(t, cycleOf(t, 2, c.startUs), c.rank, c.size), newest})
		if err != nil {
			t.Fatal(err)
		}
		if isSaid := strings.Contains(strings.Join(job.Notes, ""), "Left out"); len(job.Paths) != c.kept || job.Paths[0] != newest || isSaid != (c.kept == 1) {
			t.Errorf("%s: the job is %q with the notes %q, want %d files", name, job.Paths, job.Notes, c.kept)
		}
	}
}

func TestTheTraceOfAProcessThatUsesNoGPUIsLeftOutOfAJob(t *testing.T) {
	frontEnd := filepath.Join(t.TempDir(), "front.json")
	if err := os.WriteFile(frontEnd, []byte(`{"traceEvents": [{"ph": "X", "cat": "cpu_op", "name": "aten::mm", "pid": 3, "tid": 1, "ts": 5000, "dur": 5}]}`), 0o600); err != nil {
		t.Fatal(err)
	}
	paths := []string{frontEnd, cycleOf(t, 1, 5000), cycleOf(t, 2, 5000)}
	if file, err := All(paths, attribution.CriticalPath, nil); err != nil || len(file.Devices) != 2 || !strings.Contains(fmt.Sprint(file.Notices), "1 of the traces") {
		t.Errorf("All = %+v, %v; want two GPUs and a notice", file, err)
	}
	if job, err := OpenJob(paths); err != nil || !slices.Equal(job.Paths, paths[1:]) || !strings.Contains(job.Notes[0], "1 of the traces") {
		t.Errorf("OpenJob = %+v, %v; want two files and a note", job, err)
	}
	if _, err := All([]string{frontEnd, frontEnd}, attribution.CriticalPath, nil); !errors.Is(err, torchtrace.ErrNoCUDA) {
		t.Errorf("with no other trace the error is %v", err)
	}
}
