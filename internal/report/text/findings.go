package text

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"gpublame/internal/report"
	"gpublame/internal/screen"
	"gpublame/pprofout"
)

const (
	indent      = "   "
	leastName   = 16 // columns below which a name is not worth showing
	mostColumns = 1000
)

// detail is how much is shown of a finding.
type detail int

const (
	brief detail = iota
	full
	everything
)

func (p *page) finding(r *report.Report, index int, detail detail) []string {
	f := &r.Findings[index]
	lines := p.headline(r, index)
	mostPlaces := map[bool][3]int{true: {2, 3, len(f.Places)}, false: {1, 1, len(f.Places)}}[f.Kind == report.Wait][detail]
	places := largestPlaces(f.Places, mostPlaces)
	for _, place := range places {
		lines = append(lines, p.place(f, place, detail)...)
	}
	if hidden := len(f.Places) - len(places); hidden > 0 && f.Kind == report.Wait {
		lines = append(lines, p.Line(indent+"and "+screen.Count(int64(hidden), "more line"))...)
	}
	if detail == brief {
		return lines
	}
	lines = append(lines, p.chain(f)...)
	fixes := f.Fixes
	if detail != everything {
		fixes = fixes[:min(len(fixes), mostPlaces)]
	}
	for _, fix := range fixes {
		lines = append(lines, p.Paint(screen.Wrap(indent+"Fix: "+fix, p.Width, indent+"     ", 2+int(detail)), "Fix:", screen.Green)...)
	}
	return lines
}

// largestPlaces keeps their order.
func largestPlaces(places []report.Place, n int) []report.Place {
	for places = slices.Clone(places); len(places) > n; {
		i := slices.Index(places, slices.MinFunc(places, func(a, b report.Place) int { return cmp.Compare(a.Time, b.Time) }))
		places = slices.Delete(places, i, i+1)
	}
	return places
}

func (p *page) headline(r *report.Report, index int) []string {
	f := &r.Findings[index]
	var figures []string
	if f.Count > 0 {
		figures = append(figures, screen.Count(f.Count, f.Counted))
	}
	lead := "saves " + screen.Duration(f.Saves)
	if f.UpTo {
		lead = "saves up to " + screen.Duration(f.Saves)
	}
	if f.Saves == 0 {
		lead = "waits " + screen.Duration(f.Time)
	} else if f.Kind == report.Wait {
		figures = append(figures, screen.Duration(f.Time)+" waited")
	}
	if overlap := overlapOf(r, f); overlap != "" {
		figures = append(figures, overlap)
	}
	lead = fmt.Sprintf("%-2d %s", index+1, lead)
	return p.Paint(screen.Wrap(lead+"  "+f.Title+inBrackets(figures), p.Width, indent+"  ", 2), lead, screen.Bold)
}

// overlapOf names the wait findings that promise the same time as an idle one.
func overlapOf(r *report.Report, f *report.Finding) string {
	if f.Shared == 0 || f.Shared < f.Saves/10 {
		return ""
	}
	var numbers []string
	for i, other := range r.Findings {
		if other.Kind == report.Wait {
			numbers = append(numbers, fmt.Sprint("#", i+1))
		}
	}
	if len(numbers) > 3 {
		return "overlaps the waits' gains"
	}
	return "overlaps " + strings.Join(numbers, ", ")
}

// place shows a line, its text, and why it waits. The reason gets a row of its own where it must.
func (p *page) place(f *report.Finding, place report.Place, detail detail) []string {
	where := screen.Clip(place.Site.String(), max(p.Width*2/3, leastName))
	text, why := indent+where, ""
	if f.Kind == report.Wait {
		why = whyOf(place)
	} else if place.Time < f.Time*9/10 {
		text += " (" + screen.Percent(place.Time, f.Time) + ")"
	}
	var lines []string
	switch room := p.Width - screen.Columns(text+"    "+why); {
	case place.Source == "" && (room >= 0 || detail == brief):
		lines = p.Line(strings.TrimRight(text+"  "+why, " "))
	case why == "" || detail == brief && room < leastName:
		lines = p.Line(text + "  " + cmp.Or(why, place.Source))
	case room >= screen.Columns(place.Source) || detail == brief:
		lines = p.Line(text + "  " + screen.Clip(place.Source, room) + "  " + why)
	default:
		lines = append(p.Line(strings.TrimRight(text+"  "+place.Source, " ")), p.Line(indent+"  "+why)...)
	}
	return p.Paint(lines, where, screen.Cyan)
}

func whyOf(place report.Place) string {
	subject := cmp.Or(place.Operator, place.Call, "the call")
	if place.Outer != "" {
		subject += " in " + place.Outer
	}
	why := subject + ": " + place.Why
	if place.Bytes > 0 {
		why += ", " + screen.Bytes(place.Bytes)
	}
	return why
}

// chain says what a finding waits for, or what its host code is inside.
func (p *page) chain(f *report.Finding) []string {
	var lines []string
	room := p.Width - len(indent)
	add := func(lead string, parts []report.Share, tail string) {
		if len(parts) > 0 && parts[0].Time >= f.Time/20 {
			lines = append(lines, p.Line(indent+lead+shares(parts, f.Time, room-screen.Columns(lead+tail))+tail)...)
		}
	}
	launched := ""
	if len(f.LaunchedAt) > 0 {
		launched = ", launched at " + screen.Clip(f.LaunchedAt[0].Site.Position(), max(room/3, leastName))
		if len(f.LaunchedAt) > 1 && f.LaunchedAt[1].Time >= f.Time/10 {
			launched += " and others"
		}
	}
	add("waits for ", f.WaitsFor, launched)
	switch f.Via {
	case pprofout.ViaDefaultStream:
		lines = append(lines, p.Line(indent+"only the default stream makes it depend on that work")...)
	case pprofout.ViaWholeDevice:
		lines = append(lines, p.Line(indent+"only a device-wide call makes it depend on that work")...)
	}
	if len(f.Meanwhile) == 0 {
		add("inside ", f.Inside, "")
	}
	add("meanwhile ", f.Meanwhile, "")
	return lines
}

// shares lists the largest parts of a time that fit in room, and always the first.
func shares(parts []report.Share, whole time.Duration, room int) string {
	const most = 3
	text := ""
	for i, part := range parts[:min(len(parts), most)] {
		lead, percent := strings.Repeat(", ", min(i, 1)), " "+screen.Percent(part.Time, whole)
		left := room - screen.Columns(text+lead+percent)
		if i > 0 && (part.Time < whole/20 || left < min(screen.Columns(part.Name), leastName)) {
			break
		}
		// One long name must not crowd out the next.
		if i+1 < len(parts) && parts[i+1].Time >= part.Time/2 {
			left = min(left, max(room/2, 2*leastName))
		}
		text += lead + screen.Clip(part.Name, max(left, leastName)) + percent
	}
	return text
}

// harmless lists the first n long waits that gain nothing.
func (p *page) harmless(r *report.Report, n int) []string {
	var lines []string
	for _, f := range r.NotWorthFixing[:min(n, len(r.NotWorthFixing))] {
		const lead = "Not worth fixing:"
		place := largestPlaces(f.Places, 1)[0]
		gain := "nothing"
		if f.Saves > 0 {
			gain = screen.Duration(f.Saves)
		}
		text := fmt.Sprintf("%s %s (%s) waits %s", lead, screen.Clip(place.Site.String(), max(p.Width/2, leastName)),
			cmp.Or(place.Outer, place.Operator, place.Call), screen.Duration(f.Time))
		if len(f.WaitsFor) > 0 && f.WaitsFor[0].Time > f.Time/2 {
			text += " for " + screen.Clip(f.WaitsFor[0].Name, 2*leastName)
		}
		lines = append(lines, p.Paint(p.sentence(text+", but would gain "+gain+".", 2), lead, screen.Bold)...)
	}
	return lines
}
