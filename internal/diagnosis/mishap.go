package diagnosis

import "gpublame/attribution/event"

// Mishap is a bad end, which matters more than what bounds the rest of the run.
type Mishap struct {
	Kind   string `json:"kind"`   // gpu_fault or unfinished
	Notice string `json:"notice"` // one of Trust.Notices
}

const mishapFault, mishapUnfinished = "gpu_fault", "unfinished"

// Headline is the mishap as a report shows it.
func (m *Mishap) Headline() string {
	if m.Kind == mishapFault {
		return "GPU FAULT"
	}
	return "UNFINISHED"
}

// mishapOf passes over a last wait that is short beside the run: any job that is stopped has one.
func mishapOf(notices event.Notices, v Verdict) *Mishap {
	for _, notice := range notices {
		if notice.Kind == event.GPUFault {
			return &Mishap{mishapFault, notice.Text}
		}
	}
	for _, notice := range notices {
		if notice.Kind == event.Hang && notice.Length > v.Span()/10 {
			return &Mishap{mishapUnfinished, notice.Text}
		}
	}
	return nil
}
