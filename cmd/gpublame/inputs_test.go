package main

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"gpublame/internal/testkit/harness"
)

func TestTheTracesOfAFolderForEachCycleAreInTheOrderOfTheirRanks(t *testing.T) {
	t.Chdir(t.TempDir())
	want := []string{"iteration_5/rank2.json", "iteration_10/rank2.json", "iteration_5/rank10.json", "iteration_10/rank10.json"}
	for _, path := range append([]string{"backup/rank2.json"}, want...) {
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		harness.WriteFile(t, filepath.Dir(path), filepath.Base(path), []byte(`{"traceEvents": []}`))
	}
	if got, err := withFolders([]string{"."}, ".rec"); err != nil || !slices.Equal(got, want) {
		t.Errorf("the files are %q (%v), want %q", got, err, want)
	}
}
