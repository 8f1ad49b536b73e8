package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"gpublame/attribution/event"
	"gpublame/internal/diagnosis"
	"gpublame/internal/diagnosis/whatif"
	"gpublame/internal/testkit/harness"
)

// wantShare allows 15%, or 2 points, between a predicted saving and the one that was measured.
func wantShare(t *testing.T, what string, saves, span time.Duration, before, after string) {
	t.Helper()
	slow, _ := strconv.ParseFloat(before, 64)
	fast, _ := strconv.ParseFloat(after, 64)
	if got, want := saves.Seconds()/span.Seconds(), 1-fast/slow; fast != 0 && !(math.Abs(got-want) <= max(0.15*want, 0.02)) {
		t.Errorf("%s saves %.3f of the time, but %.3f was measured", what, got, want)
	}
}

func TestHiddenCausesRecordedOnHardwareComeFirstAndSaveWhatWasMeasured(t *testing.T) {
	harness.Slow(t)
	folder := harness.Path(t, "testdata/recordings/causes")
	for line := range strings.Lines(string(harness.ReadFile(t, folder+"/answers.tsv"))) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		row := strings.Split(strings.TrimSpace(line), "\t")
		scene, cause, function, asItIs, fixed, change, changed := row[0], row[1], row[2], row[3], row[4], row[5], row[6]
		parallel(t, scene, func(t *testing.T) {
			r := reportOf(t, folder, scene+".rec")
			top, span := diagnosis.Finding{Places: make([]diagnosis.Place, 1)}, r.Verdict.Span()
			if len(r.Findings) > 0 {
				top = r.Findings[0]
			}
			isDoubt := cause == string(diagnosis.UnexplainedTime) || cause == string(diagnosis.ResidentKernel)
			if cause == "-" && top.Saves > span/20 || cause != "-" && (top.Cause != cause || top.Places[0].Function != function) ||
				isDoubt != (r.Verdict.Bound == diagnosis.BoundUnknown) || isDoubt && top.Saves != 0 {
				t.Errorf("the verdict is %+v and the top finding %+v; want %s at %s", r.Verdict, top, cause, function)
			}
			if l := r.MainLoop(); cause == string(diagnosis.UnexplainedTime) && l != nil && span < l.Time*9/10 {
				t.Errorf("savings are shares of %v, though the loop takes %v", span, l.Time)
			}
			if len(r.Trust.Losses) > 0 {
				t.Errorf("it has lost %+v", r.Trust.Losses)
			}
			wantShare(t, "the fix", top.Saves, span, asItIs, fixed)
			if change != "-" {
				var result whatif.Result
				arguments := append(strings.Fields("whatif --format json "+change), scene+".rec")
				if err := json.Unmarshal([]byte(harness.Gpublame(t, arguments...).In(folder).Succeed().Stdout), &result); err != nil {
					t.Fatal(err)
				}
				wantShare(t, change, result.Recorded-result.Predicted, span, asItIs, changed)
			}
		})
	}
}

func TestWhatIfSaysWhenItCannotTell(t *testing.T) {
	ask := func(words string) harness.Result {
		return harness.Gpublame(t, strings.Fields("whatif "+words)...).In(harness.Path(t, "testdata/recordings/causes")).Run()
	}
	for _, question := range []string{"--remove await_stream host-node.rec", "--remove cudaEventSynchronize thread-sync.rec"} {
		if answer := ask(question); answer.Status != 0 || !strings.Contains(answer.Stdout, "Cannot tell: ") || strings.Contains(answer.Stdout, "no change") {
			t.Errorf("%s: %v", question, answer)
		}
	}
	for _, question := range []string{"--kernel heavy=2 tenant.rec", "--host parse_input=5 persistent.rec"} {
		if answer := ask(question); answer.Status == 0 || !strings.Contains(answer.Stderr, "cannot tell") {
			t.Errorf("%s: %v", question, answer)
		}
	}
}

// The slow one comes after a hundred others.
//
//gpublame:also arm64 sanitizers
func TestHostFunctionsRunAsAloneAndAreNamed(t *testing.T) {
	t.Parallel()
	p := harness.Record(t, cases(t, "causes"), "many_host_functions").Succeed().Profile
	wantStack(t, p, "wait", "await_stream slow_callback", "[host function]")
	// It uses 90 ms of a processor, however busy the machine is.
	if sampled := p.Ms("host_time", "slow_callback state=running"); sampled < 45 || sampled > 135 {
		t.Errorf("the function was sampled for %.0f ms, want about 90", sampled)
	}
}

// Each is over before a resting collector would next look.
func TestAWaitOutsideCUDAIsSeenRightAfterALongPause(t *testing.T) {
	t.Parallel()
	harness.Retry(t, func() error {
		p := harness.Record(t, cases(t, "causes"), "waits_after_pauses").Timed().Profile
		if got := p.Sum("syncs", "await_callback reason=outside_cuda"); got != 3 {
			return fmt.Errorf("%d of the 3 waits were seen, among:\n%s", got, p.Dump("syncs", ""))
		}
		return nil
	})
}

func TestOnlyThePresenceOfASettingIsKept(t *testing.T) {
	t.Parallel()
	p := harness.Record(t, cases(t, "causes"), "sets_variables").With("CUDA_MODULE_LOADING=LAZY", "CUDA_CACHE_DISABLE=0").Succeed().Profile
	if got, want := p.Totals.Settings, event.LaunchesBlock|event.FewConnections; got != want {
		t.Errorf("the settings are %b, want %b", got, want)
	}
	wantSum(t, p, "syncs", "reason=launch_blocking", 3)
}
