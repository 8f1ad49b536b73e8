package diagnosis

import (
	"time"

	"gpublame/attribution/event"
)

// Mishap is a bad end, which matters more than what bounds the rest of the run.
type Mishap struct {
	Kind   string `json:"kind"`   // gpu_fault or unfinished
	Notice string `json:"notice"` // one of Trust.Notices

	why string // an unfinished run cannot be judged
}

const mishapFault, mishapUnfinished = "gpu_fault", "unfinished"

// Headline is the mishap as a report shows it.
func (m *Mishap) Headline() string {
	if m.Kind == mishapFault {
		return "GPU FAULT"
	}
	return "UNFINISHED"
}

const endedInCall, endedInStall = "the run ended in a call that did not return", "the run had stood still for long when it was stopped"

// mishap passes over a last wait that is short beside the run: any job that is stopped has one.
func (a *analysis) mishap(r *Report) *Mishap {
	if fault := a.run.Notices.First(event.GPUFault); fault.Text != "" {
		return &Mishap{Kind: mishapFault, Notice: fault.Text}
	}
	tooLong := max(min(a.span/10, time.Minute), 2*longestStep(r.Loops))
	for _, notice := range a.run.Notices {
		switch {
		case notice.Kind == event.Hang && notice.Length > min(tooLong, r.Verdict.Span()/10):
			return &Mishap{mishapUnfinished, notice.Text, endedInCall}
		case notice.Kind == event.Stalled && notice.Length > tooLong:
			return &Mishap{mishapUnfinished, notice.Text, endedInStall}
		}
	}
	return nil
}

// longestStep leaves out each loop's last, which may be the one that hung.
func longestStep(all []Loop) (longest time.Duration) {
	for _, l := range all {
		longest = max(longest, l.Median)
		for _, slow := range l.Slow {
			if slow.Step < l.Steps-1 {
				longest = max(longest, slow.Time)
			}
		}
	}
	return longest
}
