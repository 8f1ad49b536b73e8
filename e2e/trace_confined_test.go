package e2e

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestTraceCountsTheProcessesThatCannotShareMemory(t *testing.T) {
	t.Parallel()
	run := denied(t, []int{unix.SYS_MEMFD_CREATE}, "trace", "sh", "-c", `"$0" linked && "$0" linked`, cases(t, "calls")).Run()
	if run.Status != 0 || strings.Contains(run.Stderr, "made no CUDA call") {
		t.Errorf("got %v, want status 0 and no claim that there were no calls", run)
	}
	wantOnce(t, run, "2 processes were not traced: there was no shared memory")
}
