package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"gpublame/attribution/event"
	"gpublame/internal/testkit/harness"
)

func recordFault(t *testing.T, flags []string, arguments ...string) harness.Result {
	t.Helper()
	driver := harness.Compile(t, "cases/sticky_driver.c", "-shared", "-fPIC", "-ldl")
	return harness.Record(t, slices.Concat(flags, []string{cases(t, "faults", "-ldl")}, arguments)...).With("LD_PRELOAD=" + driver).Succeed()
}

func TestEveryStickyErrorIsAGPUFault(t *testing.T) {
	t.Parallel()
	const sticky, others = "214 220 226 700 702 710 714 715 716 717 718 719 721 810 911", "1 2 701 720 900"
	notices := recordFault(t, nil, strings.Fields("in_syncs "+sticky+" "+others)...).Profile.Totals.Notices
	for code := range strings.FieldsSeq(sticky + " " + others) {
		got := slices.ContainsFunc(notices, func(n event.Notice) bool {
			return n.Kind == event.GPUFault && strings.Contains(n.Text, fmt.Sprintf("(error %s)", code))
		})
		if want := slices.Contains(strings.Fields(sticky), code); got != want {
			t.Errorf("error %s is a fault: %t, want %t", code, got, want)
		}
	}
}

func TestAFaultIsSeenInACallThatReturnsAtOnce(t *testing.T) {
	t.Parallel()
	wantNotice(t, recordFault(t, nil, "in_allocation").Profile, "cuMemAlloc reported an illegal address")
}

func TestAFaultShowsInItsPeriodAndAllLaterOnes(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	var shown []bool
	for _, p := range readPeriods(t, recordFault(t, []string{"--every", "1s"}, "survived").Dir) {
		shown = append(shown, p.Totals.Notices.Has(event.GPUFault))
	}
	// The fault comes over a period after the start, and over two before the end.
	if first := slices.Index(shown, true); first < 1 || len(shown)-first < 3 || slices.Contains(shown[first:], false) {
		t.Errorf("the periods show a fault: %v; want none at first, and then three or more in a row", shown)
	}
}
