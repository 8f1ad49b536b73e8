package text

import (
	"fmt"
	"slices"

	"gpublame/internal/diagnosis"
	"gpublame/internal/present/screen"
)

// loop says what a step is, and how long it takes.
func (p *page) loop(r *diagnosis.Report) []string {
	main := r.MainLoop()
	if main == nil && r.Launches > 0 && !r.Verdict.Repeats {
		return p.Line("No loop was found, so this is about the whole run.")
	}
	if main == nil {
		return nil
	}
	return p.loopLine(main, "")
}

func (p *page) loopLine(l *diagnosis.Loop, lead string) []string {
	count := screen.Count(l.Steps, l.Unit())
	figures := fmt.Sprintf(": median %s, 99th percentile %s", screen.Duration(l.Median), screen.Duration(l.P99))
	if l.Steps == 1 {
		figures = ": " + screen.Duration(l.Median)
	}
	room := p.Width - screen.Columns(lead+count+" at "+figures+".")
	where := screen.Clip(l.Site.String(), max(room, leastName))
	// A caller in another file says more than the name of a function.
	names, called := []string{where}, " (called at "+l.CalledAt.Position()+")"
	if l.CalledAt.File != l.Site.File {
		names = append(names, l.Site.Position())
	}
	if i := slices.IndexFunc(names, func(name string) bool { return screen.Columns(name+called) <= room }); i >= 0 && l.CalledAt.Line != 0 {
		where, figures = names[i], called+figures
	}
	return p.Paint(p.Line(lead+count+" at "+where+figures+"."), where, screen.Cyan)
}

// otherLoops lists those after the longest.
func (p *page) otherLoops(r *diagnosis.Report, n int) (lines []string) {
	for i := 1; i < min(len(r.Loops), n+1); i++ {
		lines = append(lines, p.loopLine(&r.Loops[i], "Also ")...)
	}
	return lines
}

// slowSteps tells of the first n, and of steps that get slower.
func (p *page) slowSteps(r *diagnosis.Report, n int) (lines []string) {
	l := r.MainLoop()
	if l == nil {
		return nil
	}
	if d := l.Drift; d != nil {
		lines = p.Line(fmt.Sprintf("The %ss get slower through the run: from %s to %s.", l.Unit(), screen.Duration(d.First), screen.Duration(d.Last)))
	}
	for i, step := range l.Slow[:min(n, len(l.Slow))] {
		lead, title := indent, fmt.Sprintf("Slow %s:", l.Unit())
		switch {
		case i > 0:
		case l.SlowEvery > 0 && l.SlowSteps > l.Steps/l.SlowEvery*5/4+1:
			title = fmt.Sprintf("%s, the worst every %s:", screen.Count(l.SlowSteps, "slow "+l.Unit()), screen.Number(l.SlowEvery))
			lead = title + " "
		case l.SlowEvery > 0:
			title = fmt.Sprintf("%s, one in every %s:", screen.Count(l.SlowSteps, "slow "+l.Unit()), screen.Number(l.SlowEvery))
			lead = title + " "
		case l.SlowSteps > 1:
			title = screen.Count(l.SlowSteps, "slow "+l.Unit()) + ":"
			lead = title + " "
		default:
			lead = title + " "
		}
		text := fmt.Sprintf("%s%s %s took %s, %s.", lead, l.Unit(), screen.Number(step.Step), screen.Duration(step.Time), step.Why(min(n, 2), max(p.Width/2, leastName)))
		lines = append(lines, p.Paint(screen.Wrap(text, p.Width, indent+"  ", 2), title, screen.Bold)...)
	}
	return lines
}
