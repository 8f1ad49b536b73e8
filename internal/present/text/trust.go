package text

import (
	"fmt"
	"slices"
	"strings"

	"gpublame/attribution/event"
	"gpublame/internal/diagnosis"
	"gpublame/internal/present/screen"
	"gpublame/internal/present/wording"
)

const mostNoteRows = 5 // for one loss or notice

// notes gives the first n of the losses and notices, and counts the others.
func (p *page) notes(r *diagnosis.Report, n int) []string {
	var notes, lines []string
	for _, loss := range r.Trust.Losses {
		notes = append(notes, "Loss: "+loss.String())
	}
	for _, notice := range r.Trust.Notices {
		if r.Mishap == nil || notice != r.Mishap.Notice {
			notes = append(notes, "Note: "+notice)
		}
	}
	for _, note := range notes[:min(n, len(notes))] {
		lines = append(lines, p.Paint(p.sentence(note, mostNoteRows), note[:len("Note:")], screen.Yellow)...)
	}
	if n < len(notes) {
		lines = append(lines, p.Line(fmt.Sprintf("And %d more of the losses and notes: see gpublame report --all", len(notes)-n))...)
	}
	return lines
}

func (p *page) trust(r *diagnosis.Report) []string {
	if !r.UsedCUDA {
		return nil
	}
	t := r.Trust
	parts := []string{"Nothing lost"}
	if !r.Timed || len(t.Losses) > 0 {
		parts[0] = "No record lost"
	}
	// With no GPU times the verdict has said so.
	if slices.ContainsFunc(t.Lacks, func(l diagnosis.Lack) bool { return l.IsLoss && l.Damage > event.DetailLost }) {
		parts[0] = "Records are missing, so figures may be off"
	}
	if t.WholePercent < 100 {
		parts = append(parts, fmt.Sprintf("%.1f%% of stacks whole", t.WholePercent))
	} else if t.Stacks > 0 {
		parts = append(parts, "all stacks whole")
	}
	return p.sentence(strings.Join(append(parts, "recording cost "+wording.RecordingCost(r)), "; ")+".", 3)
}

// next breaks a long command as a shell allows, so that it can still be pasted.
func (p *page) next(r *diagnosis.Report) []string {
	if len(r.Next) == 0 {
		return nil
	}
	const lead = "Next:"
	var lines []string
	rest := lead + " " + event.Printable(r.Next[0].Command)
	for screen.Columns(rest) > p.Width && p.Width >= leastName {
		var head string
		head, rest = screen.Cut(rest, p.Width-1)
		lines = append(lines, head+`\`)
	}
	return p.Paint(append(lines, p.Line(rest)...), lead, screen.Bold)
}
