package main

import (
	"maps"
	"slices"
	"testing"

	"gpublame/internal/harness"
)

func TestScenes(t *testing.T) {
	program := harness.Compile(t, "scenes.c", harness.Simulation(t).LinkDriver()...)
	answers := harness.ReadAnswers(t, harness.Path(t, "testdata/programs/scenes.tsv"))
	for _, scene := range slices.Sorted(maps.Keys(answers)) {
		t.Run(scene, func(t *testing.T) {
			run := harness.Record(t, program, scene).With("GPUBLAME_SIM_DEVICES=2").Succeed()
			if err := run.Profile.Check(answers[scene]...); err != nil {
				t.Error(err, run.Stdout)
			}
		})
	}
}
