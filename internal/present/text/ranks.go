package text

import (
	"fmt"
	"strings"

	"gpublame/internal/diagnosis"
	"gpublame/internal/present/screen"
)

// ranks says who waits for whom, and why. The findings have the lines and their fixes.
func (p *page) ranks(whole *diagnosis.Report, detail detail) []string {
	r := whole.Ranks
	if r == nil {
		return nil
	}
	lines := p.sentence(r.Summary(), 3)
	if len(r.Causes)+len(r.Late) > 0 || r.Balance == diagnosis.Hung {
		lines = append([]string{""}, p.Paint(lines, lines[0], screen.Bold)...)
	}
	for i, cause := range r.Causes {
		if i > 0 && detail < full {
			break
		}
		figures := ": " + r.Figures(cause)
		lines = append(lines, p.Line(indent+screen.Clip(cause.Title, max(p.Width-len(indent+figures), leastName))+figures)...)
	}
	for _, absent := range r.NeverJoined[:min(len(r.NeverJoined), 1<<(2*detail))] {
		lines = append(lines, p.Paint(p.Line(strings.TrimRight(indent+absent.Where()+"  "+absent.Source, " ")), absent.String(), screen.Cyan)...)
	}
	if detail < everything {
		return lines
	}
	row := func(rank, collectives, waiting, compute, idle string) {
		text := fmt.Sprintf("%s%-6s %14s", indent, rank, collectives)
		if r.Matched {
			text += fmt.Sprintf(" %16s", waiting)
		}
		if whole.Timed {
			text += fmt.Sprintf(" %15s %9s", compute, idle)
		}
		lines = append(lines, p.Line(text)...)
	}
	row("", "in collectives", "of that, waiting", "other GPU work", "GPU idle")
	for _, each := range r.Each {
		row(fmt.Sprint("r", each.Rank), screen.Duration(each.Collectives), screen.Duration(each.Waiting), screen.Duration(each.Compute), screen.Duration(each.Idle))
	}
	return lines
}

// notesOnLackingRanks counts the notes up to the last that tells of ranks which were not compared, and may be the late ones.
func notesOnLackingRanks(r *diagnosis.Report) int {
	if r.Ranks == nil || len(r.Ranks.LeftOut)+len(r.Ranks.Missing) == 0 {
		return 0
	}
	return len(r.Trust.Losses) + min(len(r.Ranks.LeftOut), 1) + min(len(r.Ranks.Missing), 1)
}
