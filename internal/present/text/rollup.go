package text

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"gpublame/internal/diagnosis"
	"gpublame/internal/present/screen"
	"gpublame/internal/present/wording"
)

// phases says in a line or two where a step goes.
func (p *page) phases(r *diagnosis.Report) []string {
	const most = 6
	var whole time.Duration
	for _, part := range r.Phases {
		whole += part.GPU + part.Idle
	}
	var parts []string
	for _, part := range r.Phases {
		cost := part.GPU + part.Idle // its waits overlap the GPU time of others
		if cost < whole/500 || !part.IsKnown && (cost < whole/20 || len(parts) >= most) {
			continue
		}
		text := screen.Clip(part.Name, 2*leastName) + " " + screen.Duration(r.PerStep(cost))
		if part.Idle > cost-cost/20 {
			text += " idle"
		} else if part.Idle > cost/10 {
			text += " (" + screen.Percent(part.Idle, cost) + " idle)"
		}
		parts = append(parts, text)
	}
	if len(parts) < 2 || r.MainLoop() == nil || !r.Timed {
		return nil
	}
	return p.sentence("In a "+r.MainLoop().Unit()+": "+strings.Join(parts, ", ")+".", 2)
}

// table shows the first n parts of a rollup.
func (p *page) table(r *diagnosis.Report, by string, parts []diagnosis.Part, n int) []string {
	const figures = "%10s%10s%10s%10s%8s  "
	steps, title := 1.0, "In the whole run, by "+by+":"
	if l := r.MainLoop(); l != nil {
		steps, title = float64(r.Steps()), "In a "+l.Unit()+", by "+by+":"
	}
	count := func(sum int64) string {
		if each := float64(sum) / steps; each < 9.95 {
			return fmt.Sprintf("%.2g", each)
		}
		return screen.Number(int64(float64(sum)/steps + 0.5))
	}
	length := func(sum time.Duration) string { return wording.Cell(sum / time.Duration(steps)) }
	if p.Height > 0 {
		n = min(n, len(wording.NotableParts(parts)))
	}
	lines := slices.Concat(p.Paint(p.Line(title), title, screen.Bold), p.Line(fmt.Sprintf(figures+by, "GPU", "idle", "waits", "launches", "syncs")))
	for _, part := range parts[:min(n, len(parts))] {
		lines = append(lines, p.Line(fmt.Sprintf(figures, length(part.GPU), length(part.Idle), length(part.Waited), count(part.Launches), count(part.Syncs))+part.Name)...)
	}
	if n < len(parts) {
		lines = append(lines, p.Line(fmt.Sprintf("And %s: see gpublame report --all --by %s", screen.Count(int64(len(parts)-n), "smaller part"), by))...)
	}
	return lines
}

// writeRollup shows the rollup that was asked for in place of the findings.
func (p *page) writeRollup(w io.Writer, r *diagnosis.Report) error {
	const otherRows = 4
	head, trust := append(p.overview(r), ""), p.trust(r)
	return screen.Write(w, slices.Concat(head, p.table(r, r.Rollup.By, r.Rollup.Parts, max(1, p.room-len(head)-len(trust)-otherRows)), trust))
}
