// Package html shows a report as one web page that needs no other file and no
// network: the verdict, where the time went, the findings and a flame graph.
// Names from the program only ever become text.
package html

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"strings"
	"time"

	"gpublame/internal/diagnosis"
	"gpublame/internal/present/screen"
	"gpublame/internal/present/wording"
	"gpublame/internal/run"
)

var (
	//go:embed page.html
	pageTemplate string
	//go:embed page.css
	style string
	//go:embed flame.js
	script string
)

type page struct {
	*diagnosis.Report
	Bars   []bar
	Plot   *plot
	Flame  flame
	Style  template.CSS
	Script template.JS
	// The page's policy lets no other script run, and nothing load.
	ScriptHash string
}

// Write shows a report, and the run that it was made from. mine is as in diagnosis.Options.
func Write(w io.Writer, r *diagnosis.Report, of *run.Run, mine []string) error {
	parsed, err := template.New("page").Funcs(template.FuncMap{
		"duration": screen.Duration, "percent": screen.Percent, "count": screen.Count, "number": screen.Number,
		"bytes": screen.Bytes, "rank": func(index int) int { return index + 1 }, "largest": largest, "width": width,
		"whyNoVerdict": wording.WhyNoVerdict, "recordingCost": wording.RecordingCost, "via": wording.Via, "cell": wording.Cell,
		"gpuTime": wording.GPUTime, "notableLaunches": wording.NotableLaunches, "notableParts": wording.NotableParts,
	}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	hash := sha256.Sum256([]byte(script))
	var out strings.Builder
	err = parsed.Execute(&out, page{r, bars(r), newPlot(r.MainLoop()), newFlame(r, of, mine), template.CSS(style), template.JS(script), base64.StdEncoding.EncodeToString(hash[:])})
	if err != nil {
		return err
	}
	// The page may well be written to a terminal.
	_, err = fmt.Fprintln(w, screen.PrintableLines(strings.TrimSpace(out.String())))
	return err
}

// finding is one, with the report that it is part of.
type finding struct {
	*diagnosis.Finding
	Report *diagnosis.Report
}

// Finding lets a template see both.
func (p page) Finding(f *diagnosis.Finding) finding { return finding{f, p.Report} }

// shares are parts of a whole, under a title.
type shares struct {
	Title string
	Parts []diagnosis.Share
	Whole time.Duration
	Type  string // the sample type in which a click shows a part's line
}

// In makes the parts that are lines clickable.
func (s shares) In(sampleType string) shares {
	s.Type = sampleType
	return s
}

// largest keeps the first few parts, which come sorted, that are worth naming.
func largest(title string, parts []diagnosis.Share, whole time.Duration) shares {
	const most = 4
	n := 0
	for n < min(len(parts), most) && parts[n].Time >= whole/25 {
		n++
	}
	return shares{Title: title, Parts: parts[:n], Whole: whole}
}
