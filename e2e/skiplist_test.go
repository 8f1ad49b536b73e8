package e2e

import (
	"strings"
	"testing"

	"gpublame/internal/testkit/harness"
)

func listFile(t *testing.T, text string) string {
	return harness.WriteFile(t, t.TempDir(), "list.txt", []byte(text))
}

func TestSkippingARuntimeNameLeavesDirectDriverCallsAlone(t *testing.T) {
	eachRuntime(t, func(t *testing.T, program string) {
		harness.Retry(t, func() error {
			run := harness.Record(t, "--skip-list", listFile(t, "cudaMemcpy\n"), program, "copies").Timed()
			wantText(t, run.Stderr, "warning", "list.txt:1")
			wantSum(t, run.Profile, "syncs", "fetch", 0)
			wantSum(t, run.Profile, "syncs", "fetch_by_driver cuMemcpyDtoH", 20)
			// Time in a skipped call is ordinary host time.
			return check(run, about("wait", "fetch", 0, 0), about("wait", "fetch_by_driver heavy", 100, 10), about("host_time", "fetch", 100, 40))
		})
	})
}

func TestSkipListsChangeWhatIsRecorded(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	for name, test := range map[string]struct {
		list                  string
		fetches, driver, ends int64
	}{
		"driver name":    {"cuMemcpyDtoH_v2", 0, 0, 1},
		"glob":           {"cuda*Synchronize", 20, 20, 0},
		"later line":     {"cudaMemcpy*\n!cudaMemcpy", 20, 20, 1},
		"all but one":    {"*\n!cudaMemcpy", 20, -1, 0},
		"role":           {"cudaDeviceSynchronize = flagged anyway", 20, 20, 0},
		"Windows' bytes": {"\ufeff# comment\r\n \tcudaMemcpy  \r\n\r\n", 0, 20, 1},
	} {
		parallel(t, name, func(t *testing.T) {
			eachRuntime(t, func(t *testing.T, program string) {
				p := harness.Record(t, "--skip-list", listFile(t, test.list), program, "copies").Succeed().Profile
				wantSum(t, p, "syncs", "fetch", test.fetches)
				if test.driver >= 0 {
					wantSum(t, p, "syncs", "fetch_by_driver", test.driver)
				}
				wantSum(t, p, "syncs", "cudaDeviceSynchronize reason=explicit", test.ends)
			})
		})
	}
}

func TestAGivenRoleMakesASyncPoint(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	p := harness.Record(t, "--skip-list", listFile(t, "cuCtxGetDevice = sync"), cases(t, "calls"), "repeat_skipped", "9").Succeed().Profile
	wantSum(t, p, "syncs", "repeat_skipped cuCtxGetDevice", 10)

	eachRuntime(t, func(t *testing.T, program string) {
		p := harness.Record(t, "--skip-list", listFile(t, "cudaGetDevice = sync"), program, "copies").Succeed().Profile
		wantSum(t, p, "syncs", "copies cudaGetDevice", 1)
	})
}

func TestThePrintedListCanBePassedBack(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	printed := harness.Gpublame(t, "skiplist", "--skip-list", listFile(t, "cudaMemcpy = skipped anyway\n!cuCtxGetDevice")).Succeed().Stdout
	if builtin := harness.Gpublame(t, "skiplist").Succeed().Stdout; builtin == printed {
		t.Error("the override did not change the printed list")
	}
	path := listFile(t, printed)
	if again := harness.Gpublame(t, "skiplist", "--skip-list", path).Succeed(); again.Stdout != printed || again.Stderr != "" {
		t.Errorf("passed back, the list prints %d bytes and says %q; want the same %d bytes, and no warning", len(again.Stdout), again.Stderr, len(printed))
	}
	eachRuntime(t, func(t *testing.T, program string) {
		p := harness.Record(t, "--skip-list", path, program, "copies").Succeed().Profile
		wantSum(t, p, "syncs", "fetch", 0)
		wantSum(t, p, "syncs", "fetch_by_driver", 20)
	})
}

func TestAMisspeltNameIsOnlyAWarning(t *testing.T) {
	t.Parallel()
	run := harness.Record(t, "--skip-list", listFile(t, "\ncudaMemcopy"), "true").Succeed()
	line, _, _ := strings.Cut(run.Stderr, "\n")
	wantText(t, line, "list.txt:2", "cudaMemcopy", "cudaMemcpy")
}
