package python

import (
	"testing"

	"gpublame/internal/testkit/harness"
	"gpublame/pprofout"
)

func TestGoingBackToALineIsNoStepUnlessTheCodeLoops(t *testing.T) {
	harness.Slow(t)
	eachPython(t, func(t *testing.T, python interpreter) {
		for _, scene := range []string{"stencil", "one_expression", "with_block", "condition", "every_nth", "layers"} {
			t.Run(scene, func(t *testing.T) {
				t.Parallel()
				run, err := pprofout.Decode(python.record(t, "steps.py", scene).Succeed().Profile.Profile)
				if err != nil {
					t.Fatal(err)
				}
				// Where the bytecode has a condition only at the top, its last test begins a step.
				want := int64(30)
				if scene == "condition" && (python.Minor < 10 || python.Minor > 13) {
					want++
				}
				if len(run.Loops) != 1 || run.Loops[0].Steps != want {
					t.Errorf("got the loops %+v, want one of %d steps", run.Loops, want)
				}
			})
		}
	})
}
