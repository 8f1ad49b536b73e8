package madeup

import (
	"testing"

	"gpublame/attribution"
	"gpublame/internal/run/analysis"
)

func TestAJobsRecordingLacksNothing(t *testing.T) {
	a := analysis.New(attribution.CriticalPath)
	if err := a.ReadSource(Reopened(t, Job{Threads: 3, Stacks: 200, Events: 100_000}.Record)); err != nil {
		t.Fatal(err)
	}
	if _, blame, _ := a.Finish(); blame.Kernels < 30_000 || blame.UnmatchedWork+blame.UntimedLaunches > 0 {
		t.Errorf("got %d kernels, %d with no launch, and %d launches with no times", blame.Kernels, blame.UnmatchedWork, blame.UntimedLaunches)
	}
}
