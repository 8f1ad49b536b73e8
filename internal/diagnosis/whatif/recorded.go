package whatif

import (
	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/diagnosis"
	"gpublame/internal/run"
	"gpublame/internal/run/load"
	"gpublame/internal/run/source"
	"gpublame/internal/run/window"
)

// recorded is what a first reading tells of a recording.
type recorded struct {
	job          *load.Job
	catalog      *event.Catalog
	report       *diagnosis.Report
	dependencies *attribution.Dependencies

	rows                []attribution.Row // with the identifiers of the catalog, and the devices of the report
	logs, logsOfKnown   int               // those of ranks, and those with a collective that a table names
	isWindow, callsBack bool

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
	r := &recorded{job: job}
	r.keepAnew(dependencyBytes)
	if err := r.analyze(mine); err != nil {
		return nil, err
	}
	if len(r.learnt()) > len(job.Learnt) {
		r.dependencies = nil // they lack those collectives
	}
	r.name(mine)
	return r, nil
}

func (r *recorded) keepAnew(mostBytes int) {
	r.dependencies = attribution.NewDependencies(mostBytes, len(r.job.Paths) == 1)
}

// analyze merges the files of a job as a report does.
func (r *recorded) analyze(mine []string) error {
	var (
		whole          *run.Run
		merger         run.Merger
		parts, devices int
	)
	options, ranks := diagnosis.Options{Mine: mine}, diagnosis.NewRankReader(mine)
	err := r.job.ReadParts("reading", func(in source.Source) error {
		a := r.job.NewAnalysis(attribution.CriticalPath)
		a.Keep(r.dependencies)
		if err := a.ReadSource(in); err != nil {
			return err
		}
		var blame *attribution.Blame
		whole, blame, r.catalog = a.Finish()
		r.add(blame, event.DeviceID(devices))
		if parts, devices = parts+1, devices+len(whole.Devices); len(r.job.Paths) == 1 {
			return nil
		}
		options.Ranks = append(options.Ranks, ranks.Read(whole)...)
		return merger.Add(whole)
	})
	if err == nil && parts > 1 {
		whole, err = merger.Run()
	}
	if err == nil {
		r.report = diagnosis.Analyze(whole, options)
	}
	return err
}

func (r *recorded) add(blame *attribution.Blame, devicesBefore event.DeviceID) {
	for i := range blame.Rows {
		if row := &blame.Rows[i]; row.Device != 0 {
			row.Device += devicesBefore
		}
	}
	for i := range blame.Logs {
		if !blame.Logs[i].Known.IsZero() {
			r.logsOfKnown++
		}
	}
	r.rows, r.logs = append(r.rows, blame.Rows...), r.logs+len(blame.Logs)
	r.isWindow, r.callsBack = r.isWindow || blame.Window.Limited, r.callsBack || blame.CallsBack
}

func (r *recorded) loop() Loop { return Loop{r.report.Verdict.Busy, r.report.Verdict.Idle} }
