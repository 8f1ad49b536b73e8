package e2e

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"

	"gpublame/attribution/event"
	"gpublame/internal/testkit/harness"
)

type syncPoint struct {
	count  int64
	waited float64 // ms
}

// syncPoints goes by whole stack and reason.
func syncPoints(p *harness.Profile) map[string]syncPoint {
	key := func(frames, reason []string) string { return strings.Join(frames, " > ") + fmt.Sprint(reason) }
	points := map[string]syncPoint{}
	for _, sample := range p.Samples("syncs", "") {
		at := key(harness.Frames(sample), sample.Label["reason"])
		points[at] = syncPoint{count: points[at].count + p.Value(sample, "syncs")}
	}
	for _, sample := range p.Samples("wait", "") {
		frames := harness.Frames(sample)
		at := key(frames[:len(frames)-1], sample.Label["reason"])
		if point, ok := points[at]; ok {
			points[at] = syncPoint{point.count, point.waited + float64(p.Value(sample, "wait"))/1e6}
		}
	}
	return points
}

// typicalSyncPoints is syncPoints with the times that 20 typical rounds would give.
func typicalSyncPoints(p *harness.Profile) map[string]syncPoint {
	points := syncPoints(p)
	for at, point := range points {
		points[at] = syncPoint{point.count, 20 * p.Typical(func(round *harness.Profile) float64 { return syncPoints(round)[at].waited })}
	}
	return points
}

// compareSyncPoints wants the same points, and the time waited at each within 3%,
// or 1 ms where that is more.
func compareSyncPoints(want, got map[string]syncPoint) (worst float64, err error) {
	if len(want) == 0 || !slices.Equal(slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want))) {
		return 0, fmt.Errorf("the sync points are %v, want %v", got, want)
	}
	for at, point := range want {
		difference := math.Abs(got[at].waited-point.waited) / max(point.waited, 1/0.03)
		if difference > 0.03 || got[at].count != point.count {
			err = errors.Join(err, fmt.Errorf("%s: got %v, want %v", at, got[at], point))
		}
		worst = max(worst, difference)
	}
	return worst, err
}

func TestLightFindsTheSameSyncPoints(t *testing.T) {
	harness.Slow(t)
	program, scenes := scenesProgram(t), []string{"split", "event", "graph", "poll", "free", "pageable", "item", "producer"}
	if harness.OnGPU() {
		scenes = append(scenes, "overlap", "bystander", "chain", "pinned", "legacy", "moves", "perthread", "hostfunc", "branches")
	}
	for _, scene := range scenes {
		t.Run(scene, func(t *testing.T) {
			record := func(flags ...string) map[string]syncPoint {
				command := harness.Record(t, append(flags, program, scene)...)
				if harness.OnGPU() {
					command.WithoutSimulation()
				}
				return typicalSyncPoints(command.InRounds().Timed().Profile)
			}
			harness.Retry(t, func() error {
				worst, err := compareSyncPoints(record(), record("--light"))
				t.Logf("the times differ by %.2f%% at most", 100*worst)
				return err
			})
		})
	}
}

func TestLightLoadsNoCUPTIAndSaysThatItEstimates(t *testing.T) {
	run := harness.Record(t, "--light", "--keep", "run.rec", cases(t, "calls"), "linked").With("LD_DEBUG=files").Succeed()
	p := run.Profile
	if strings.Contains(run.Stderr, "libcupti") {
		t.Error("CUPTI was loaded")
	}
	if totals := p.Totals; !totals.Light || !totals.Timed || len(totals.Notices) != 1 || !totals.Notices.Has(event.EstimatedTimes) || len(totals.Losses) > 0 {
		t.Errorf("totals = %+v, want a light profile with nothing amiss", totals)
	}
	wantSum(t, p, "syncs", "linked cuStreamSynchronize", 5)
	wantStack(t, p, "wait", "heavy", "linked > cuStreamSynchronize > [gpu] heavy")
	wantSum(t, p, "launches", "linked heavy", 5)
	harness.Gpublame(t, "report", "--format", "pprof", "-o", "replayed.pb.gz", "run.rec").In(run.Dir).Succeed()
	if replayed := harness.ReadProfile(t, run.Dir+"/replayed.pb.gz"); !replayed.Totals.Light {
		t.Error("the recording does not say that it is light")
	}
}

func TestLightNamesRuntimeCallsAsTheDefaultModeDoes(t *testing.T) {
	harness.Slow(t)
	eachRuntime(t, func(t *testing.T, program string) {
		harness.Retry(t, func() error {
			record := func(flags ...string) map[string]syncPoint {
				return typicalSyncPoints(harness.Record(t, append(flags, program, "every_wait_in_rounds")...).InRounds().Timed().Profile)
			}
			_, err := compareSyncPoints(record(), record("--light"))
			return err
		})
	})
}
