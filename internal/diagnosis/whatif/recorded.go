package whatif

import (
	"fmt"
	"io"
	"os"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/diagnosis"
	"gpublame/internal/present/screen"
	"gpublame/internal/run/analysis"
)

// recorded is what a first reading tells of a recording.
type recorded struct {
	path         string
	report       *diagnosis.Report
	blame        *attribution.Blame
	dependencies *attribution.Dependencies

	unmatched      []string // tell of globs of --mine
	stacks         map[event.StackID]*stack
	waits, sampled []named[event.StackID]
	kernels        []named[event.KernelID]
	kernelNames    map[event.KernelID]string
}

func read(path, doing string, use func(io.Reader) error) error {
	// Opening a pipe could block.
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file, and a recording may have to be read more than once", path)
	}
	return screen.ReadFile(path, doing, func(in io.Reader) error {
		if err := use(in); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		return nil
	})
}

// load keeps the run's dependencies if they fit in so many bytes.
func load(path string, mine []string, dependencyBytes int) (*recorded, error) {
	a := analysis.New(attribution.CriticalPath)
	r := &recorded{path: path, dependencies: a.KeepDependencies(dependencyBytes)}
	if err := read(path, "reading", a.Read); err != nil {
		return nil, err
	}
	whole, blame, catalog := a.Finish()
	r.blame, r.report = blame, diagnosis.Analyze(whole, diagnosis.Options{Mine: mine})
	r.name(catalog, mine)
	return r, nil
}

func (r *recorded) loop() Loop { return Loop{r.report.Verdict.Busy, r.report.Verdict.Idle} }
