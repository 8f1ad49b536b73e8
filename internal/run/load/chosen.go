package load

import (
	"errors"

	"gpublame/attribution"
	"gpublame/attribution/event"
	"gpublame/internal/run/analysis"
	"gpublame/internal/run/source"
	"gpublame/internal/run/window"
)

// Choose makes every later reading of the job heed a choice. Choosing steps takes a reading of its own.
func (j *Job) Choose(choice window.Choice) (err error) {
	j.choice, err = choice.Find(func(use func(source.Source) error) error { return j.Read("finding the steps in", use) })
	return err
}

// NewAnalysis starts one that knows what the job's earlier readings found.
func (j *Job) NewAnalysis(policy attribution.Policy) *analysis.Analysis {
	a := analysis.New(policy)
	a.AlsoCollectives(j.Learnt)
	a.CountOnly(j.choice.Only)
	return a
}

// Chosen replays what has been chosen of a recording, or of those of one job.
func Chosen(paths []string, policy attribution.Policy, choice window.Choice) (*File, error) {
	job, err := OpenJob(paths)
	if err == nil {
		err = job.Choose(choice)
	}
	if err != nil {
		return nil, err
	}
	a := job.NewAnalysis(policy)
	if err := job.ReadOnce("reading", a.ReadSource); err != nil {
		return nil, err
	}
	r := a.Run()
	var notices event.Notices
	notices.Note(event.Remark, job.leftOut...)
	r.Notices = append(notices, r.Notices...)
	if choice.Step != "" && len(r.Loops) == 0 {
		return nil, errors.New("--step is " + choice.Step + ", and no function or NVTX range of that name launches work or syncs")
	}
	return &File{Run: r, IsRecording: true}, r.CheckSize()
}
