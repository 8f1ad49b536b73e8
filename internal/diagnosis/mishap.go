package diagnosis

import (
	"slices"

	"gpublame/pprofout"
)

// Mishap is a bad end, which matters more than what bounds the rest of the run.
type Mishap struct {
	Kind   string `json:"kind"`   // gpu_fault or unfinished
	Notice string `json:"notice"` // one of Trust.Notices
}

// Headline is the mishap as a report shows it.
func (m *Mishap) Headline() string {
	if m.Kind == "gpu_fault" {
		return "GPU FAULT"
	}
	return "UNFINISHED"
}

// mishapOf passes over a last wait that is short beside the run: any job that is stopped has one.
func mishapOf(notices []string, v Verdict) *Mishap {
	if i := slices.IndexFunc(notices, pprofout.IsFault); i >= 0 {
		return &Mishap{"gpu_fault", notices[i]}
	}
	if i := slices.IndexFunc(notices, func(notice string) bool { return pprofout.HangOf(notice) > v.Span()/10 }); i >= 0 {
		return &Mishap{"unfinished", notices[i]}
	}
	return nil
}
