package whatif

import (
	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/diagnosis"
	"gpublame/internal/run/analysis"
	"gpublame/internal/run/load"
	"gpublame/internal/run/window"
)

// recorded is what a first reading tells of a recording.
type recorded struct {
	job          *load.Job
	isCut        bool // to the time that all its files cover
	catalog      *event.Catalog
	report       *diagnosis.Report
	blame        *attribution.Blame
	dependencies *attribution.Dependencies

	unmatched      []string // tell of globs of --mine
	stacks         map[event.StackID]*stack
	waits, sampled []named[event.StackID]
	kernels        []named[event.KernelID]
	kernelNames    map[event.KernelID]string
}

// read keeps the run's dependencies if they fit in so many bytes.
func read(paths []string, choice window.Choice, mine []string, dependencyBytes int) (*recorded, error) {
	job, err := load.OpenJob(paths)
	if err == nil {
		err = job.Choose(choice)
	}
	if err != nil {
		return nil, err
	}
	a := analysis.New(attribution.CriticalPath)
	a.AlsoCollectives(job.Learnt)
	r := &recorded{job: job, isCut: job.ChooseCommonTime(), dependencies: a.KeepDependencies(dependencyBytes)}
	r.noteClocks(r.dependencies)
	if err := job.Read("reading", a.ReadSource); err != nil {
		return nil, err
	}
	whole, blame, catalog := a.Finish()
	r.blame, r.report = blame, diagnosis.Analyze(whole, diagnosis.Options{Mine: mine})
	if r.catalog = catalog; len(r.learnt()) > len(job.Learnt) {
		r.dependencies = nil // they lack those collectives
	}
	r.name(catalog, mine)
	return r, nil
}

func (r *recorded) loop() Loop { return Loop{r.report.Verdict.Busy, r.report.Verdict.Idle} }
