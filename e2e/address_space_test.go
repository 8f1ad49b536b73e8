package e2e

import (
	"fmt"
	"testing"

	"gpublame/internal/testkit/harness"
)

func recordWithin4GB(t *testing.T, arguments ...string) *harness.Command {
	return harness.Record(t, append([]string{"sh", "-c", `ulimit -v 4000000 && exec "$@"`, "sh", cases(t, "address_space")}, arguments...)...)
}

func TestAThreadTakesUnderAMegabyteOfAddressSpace(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	// The driver's use of the heap would give threads arenas, which are not ours.
	run := recordWithin4GB(t, "threads", "600", "cuda").With("MALLOC_ARENA_MAX=1").Succeed()
	wantSum(t, run.Profile, "syncs", "work", 600)
	for _, run := range []harness.Result{run, recordWithin4GB(t, "threads", "20").Succeed()} {
		if each := run.Printed(t, "kilobytes_each"); each > 450 {
			t.Errorf("each thread took %g KB; want at most 450, which leaves room for Python's tables", each)
		}
	}
}

func TestTheLastOfTheAddressSpaceIsTheProgramsOwn(t *testing.T) {
	t.Parallel()
	run := recordWithin4GB(t, "nearly_full").With("MALLOC_ARENA_MAX=1").Succeed()
	wantText(t, fmt.Sprint(run.Profile.Totals.Losses), "ulimit -v")
	wantText(t, run.Stderr, "100 threads not recorded")
}
