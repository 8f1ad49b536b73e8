package text

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"gpublame/internal/diagnosis"
	"gpublame/internal/present/screen"
	"gpublame/internal/present/wording"
)

// overview gives the verdict, and how the run spent its time.
func (p *page) overview(r *diagnosis.Report) []string {
	run := fmt.Sprintf("%s ran for %s", screen.Clip(r.Program, max(p.Width/3, leastName)), screen.Duration(r.Wall))
	if r.Simulated {
		run += " on the simulated driver"
	}
	if !r.UsedCUDA {
		return append(p.sentence(run+".", 2), p.Line(wording.WhyNoVerdict(r))...)
	}
	// The findings are then about next to nothing.
	if span := r.Verdict.Span(); r.Verdict.Repeats && span < r.Wall/50 {
		run += ", of which only " + screen.Duration(span) + " repeats"
	}
	run += fmt.Sprintf("; host threads waited %s at %s.", screen.Duration(r.Waited), screen.Count(r.Syncs, "sync"))
	headline := r.Verdict.Bound.Headline()
	style := screen.Red
	if r.Verdict.Bound == diagnosis.BoundByGPU {
		style = screen.Green
	}
	var mishap []string
	lead := headline + "  "
	if m := r.Mishap; m != nil {
		mishap = p.Paint(p.sentence(m.Headline()+"  "+m.Notice, 3), m.Headline(), screen.Red)
		lead = "Otherwise " + lead
	}
	return slices.Concat(mishap, p.Paint(p.sentence(lead+figures(r, p.Width-len(lead)), 2), headline, style), p.loop(r), p.sentence(run, 2), p.leftOut(r))
}

func figures(r *diagnosis.Report, room int) string {
	if why := wording.WhyNoVerdict(r); why != "" {
		return why
	}
	v, t := r.Verdict, r.Time
	subject := "GPU"
	if v.GPUs > 1 {
		subject = fmt.Sprintf("Mean of %d GPUs:", v.GPUs)
	}
	text := subject + " busy " + screen.Duration(v.Busy)
	if t.Collectives > v.Span()/100 {
		text += fmt.Sprintf(" (%s in collectives alone)", screen.Duration(t.Collectives))
	}
	text += fmt.Sprintf(", idle %s (%s)", screen.Duration(v.Idle), screen.Percent(v.Idle, v.Span()))
	if v.Bound.IsGPUWork() && t.IdleOtherGPUs > v.Span()/100 {
		return text + ", " + screen.Duration(t.IdleOtherGPUs) + " of it waiting for another GPU."
	} else if v.Bound.IsGPUWork() {
		return text + "."
	}
	parts := []diagnosis.Share{{Name: "syncs", Time: t.IdleSyncs}, {Name: "launches", Time: t.IdleLaunches}, {Name: "host", Time: t.IdleHost}, {Name: "other GPUs", Time: t.IdleOtherGPUs}}
	slices.SortStableFunc(parts, func(a, b diagnosis.Share) int { return cmp.Compare(b.Time, a.Time) })
	return text + ": " + shares(parts, v.Idle, room-len(text+": .")) + "."
}

func (p *page) leftOut(r *diagnosis.Report) []string {
	if r.Verdict.Bound == diagnosis.BoundUnknown {
		return nil
	}
	t := r.Time
	text := "Left out: " + screen.Duration(t.Before) + " before the first GPU work"
	if t.After > 0 {
		text += ", " + screen.Duration(t.After) + " after the last"
	}
	add := func(spent time.Duration, what string) {
		if spent > r.Wall/200 {
			text += ", " + screen.Duration(spent) + " " + what
		}
	}
	add(t.Pauses, "of pauses")
	add(t.OutsideWindow, "outside the window")
	add(t.Unknown-t.Unexplained, "with no GPU records")
	add(t.Unexplained, "unexplained")
	var costs []string
	for _, cost := range r.OneOffCosts[:min(len(r.OneOffCosts), 2)] {
		if cost.Time >= t.OneOff/10 {
			costs = append(costs, screen.Clip(cost.Name, 2*leastName)+" "+screen.Duration(cost.Time))
		}
	}
	add(t.OneOff, "of one-off costs"+inBrackets(costs))
	return p.sentence(text+".", 3)
}

func inBrackets(remarks []string) string {
	if len(remarks) == 0 {
		return ""
	}
	return " (" + strings.Join(remarks, ", ") + ")"
}
