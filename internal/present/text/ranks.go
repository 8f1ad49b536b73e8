package text

import (
	"fmt"

	"gpublame/internal/diagnosis"
	"gpublame/internal/present/screen"
)

// ranks says who waits for whom, and why.
func (p *page) ranks(whole *diagnosis.Report, detail detail) []string {
	r := whole.Ranks
	if r == nil {
		return nil
	}
	lines := p.sentence(r.Summary(), 3)
	if len(r.Causes) > 0 {
		lines = append([]string{""}, p.Paint(lines, lines[0], screen.Bold)...)
	}
	for i, cause := range r.Causes {
		if i > 0 && detail < full {
			break
		}
		figures := ": " + r.Figures(cause)
		lines = append(lines, p.Line(indent+screen.Clip(cause.Title, max(p.Width-len(indent+figures), leastName))+figures)...)
		if where := cause.Site.String(); cause.Function != "" {
			text := indent + where
			if cause.Source != "" {
				text += "  " + cause.Source
			}
			lines = append(lines, p.Paint(p.Line(text), where, screen.Cyan)...)
		}
		if cause.Inside != "" {
			lines = append(lines, p.Line(indent+"inside "+cause.Inside)...)
		}
		if i == 0 || detail == everything {
			lines = append(lines, p.fix(cause.Fix, detail)...)
		}
	}
	if detail < everything {
		return lines
	}
	row := func(rank, collectives, compute, idle string) {
		text := fmt.Sprintf("%s%-6s %14s", indent, rank, collectives)
		if whole.Timed {
			text += fmt.Sprintf(" %15s %9s", compute, idle)
		}
		lines = append(lines, p.Line(text)...)
	}
	row("", "in collectives", "other GPU work", "GPU idle")
	for _, each := range r.Each {
		row(fmt.Sprint("r", each.Rank), screen.Duration(each.Collectives), screen.Duration(each.Compute), screen.Duration(each.Idle))
	}
	return lines
}
