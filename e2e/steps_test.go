package e2e

import (
	"fmt"
	"testing"

	"gpublame/internal/testkit/harness"
)

func TestRequestsAreRecognisedHoweverTheyReachTheGPU(t *testing.T) {
	harness.Slow(t)
	t.Parallel()
	program := cases(t, "service")
	for way, isServer := range map[string]bool{"queue": true, "thread": true, "batches": false} {
		parallel(t, way, func(t *testing.T) {
			harness.Retry(t, func() error {
				command := harness.Record(t, program, "handed_on", way)
				command.Succeed()
				r := reportOf(t, command.Dir)
				if len(r.Loops) != 1 || r.Loops[0].Steps != 40 || isServer != (r.Time.Pauses > r.Verdict.Idle) {
					return fmt.Errorf("got the loops %+v, with %v of pauses and %v of idle time", r.Loops, r.Time.Pauses, r.Verdict.Idle)
				}
				return nil
			})
		})
	}
}
