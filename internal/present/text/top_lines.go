package text

import (
	"fmt"

	"gpublame/internal/diagnosis"
	"gpublame/internal/present/screen"
	"gpublame/internal/present/wording"
)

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
	total, notable := wording.GPUTime(r), wording.NotableLaunches(r)
	const title = "Top launch lines, by GPU time:"
	lines := p.Paint(p.Line(title), title, screen.Bold)
	for _, launch := range notable[:min(n, len(notable))] {
		name, count := diagnosis.Describe(launch.Site, launch.Operator), screen.Count(launch.Count, "launch")
		if launch.Backward > launch.Time/100 {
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
