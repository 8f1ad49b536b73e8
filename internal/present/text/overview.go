package text

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"gpublame/attribution/event"
	"gpublame/internal/diagnosis"
	"gpublame/internal/present/screen"
)

// overview gives the verdict, and how the run spent its time.
func (p *page) overview(r *diagnosis.Report) []string {
	run := fmt.Sprintf("%s ran for %s", screen.Clip(r.Program, max(p.Width/3, leastName)), screen.Duration(r.Wall))
	if r.Simulated {
		run += " on the simulated driver"
	}
	if !r.UsedCUDA {
		return append(p.sentence(run+".", 2), p.Line("No CUDA call was seen.")...)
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
	v, t := r.Verdict, r.Time
	switch {
	case r.Light && !r.Timed:
		return "Record without --light to learn the GPU's idle time, and what each wait costs."
	case !r.Timed:
		return "GPU times are missing, so idle time and gain are not known."
	case v.Doubt != "":
		return strings.ToUpper(v.Doubt.Words()[:1]) + v.Doubt.Words()[1:] + "."
	case v.Bound == diagnosis.BoundUnknown && slices.ContainsFunc(r.Trust.Lacks, func(l diagnosis.Lack) bool { return l.Notice == event.Lagging }):
		return "No GPU work was seen to end."
	case v.Bound == diagnosis.BoundUnknown:
		return "No GPU work was seen."
	}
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
	text := fmt.Sprintf("Left out: %s before the first GPU work, %s after the last", screen.Duration(t.Before), screen.Duration(t.After))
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

// hostCode lists the first n functions by the time that launching threads spend in them.
func (p *page) hostCode(r *diagnosis.Report, n int) []string {
	const title = "Outside waits, the threads that launch work are in:"
	lines := p.Paint(p.Line(title), title, screen.Bold)
	for _, code := range r.TopHostCode[:min(n, len(r.TopHostCode))] {
		text := indent + screen.Duration(code.Time) + "  " + screen.Clip(code.Site.String(), max(p.Width/2, leastName))
		if len(code.Inside) > 0 && code.Inside[0].Time >= code.Time/20 {
			text += ": " + shares(code.Inside, code.Time, p.Width-screen.Columns(text+": "))
		}
		lines = append(lines, p.Line(text)...)
	}
	return lines
}

// launches lists the first n lines by the GPU time that they launch.
func (p *page) launches(r *diagnosis.Report, n int) []string {
	if len(r.TopLaunches) == 0 {
		return nil
	}
	var total time.Duration
	for _, work := range r.GPUWork {
		total += work.Time
	}
	const title = "Top launch lines, by GPU time:"
	lines := p.Paint(p.Line(title), title, screen.Bold)
	for _, launch := range r.TopLaunches[:min(n, len(r.TopLaunches))] {
		if launch.Time < total/100 && len(lines) > 1 {
			break
		}
		name, count := diagnosis.Describe(launch.Site, launch.Operator), screen.Count(launch.Count, "launch")
		if launch.Backward > 0 {
			count += " (" + screen.Percent(launch.Backward, launch.Time) + " backward)"
		}
		room := max(p.Width-len("100%    : "+count)-2*leastName, leastName)
		if screen.Columns(name) > room {
			name = launch.Site.String()
		}
		text := fmt.Sprintf("%4s  %s  %s: ", screen.Percent(launch.Time, total), screen.Clip(name, room), count)
		lines = append(lines, p.Line(text+shares(launch.Work, launch.Time, p.Width-screen.Columns(text)))...)
		if launch.Hint != "" {
			lines = append(lines, p.sentence("      "+launch.Hint, 6)...)
		}
	}
	if len(r.WorkKinds) > 0 && r.WorkKinds[0].Name != diagnosis.OtherKernels {
		const lead = "By kind: "
		lines = append(lines, p.Line(lead+shares(r.WorkKinds, total, p.Width-len(lead)))...)
	}
	if r.Verdict.Bound == diagnosis.BoundByCollectives && r.Ranks == nil {
		lines = append(lines, p.sentence("Collectives also wait for the slowest rank: compare the ranks, and overlap them with compute.", 2)...)
	}
	return lines
}
