package gate

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"gpublame/internal/diagnosis"
	"gpublame/internal/present/screen"
)

// Limit is a percentage or a time, as the value of a flag.
type Limit struct {
	text    string
	percent float64
	time    time.Duration
}

// IsSet reports whether a limit was given.
func (l *Limit) IsSet() bool { return l.text != "" }

// IsPercent reports whether it is a percentage.
func (l *Limit) IsPercent() bool { return strings.HasSuffix(l.text, "%") }

func (l *Limit) String() string { return l.text }

// Type names the flag's kind of value.
func (l *Limit) Type() string { return "limit" }

// Set refuses a bare number other than 0: 0.2 could be a share, a percentage or seconds.
func (l *Limit) Set(text string) (err error) {
	*l = Limit{text: text}
	if l.IsPercent() {
		l.percent, err = strconv.ParseFloat(strings.TrimSuffix(text, "%"), 64)
	} else {
		l.time, err = time.ParseDuration(text)
	}
	if err != nil || l.time < 0 || l.percent < 0 || math.IsNaN(l.percent) || math.IsInf(l.percent, 0) {
		return errors.New("write a percentage, such as 20%, or a time, such as 500ms")
	}
	return nil
}

// checkLimit holds a part of the verdict's span to a limit. A failure names the
// largest finding of a kind.
func (r *Result) checkLimit(run *diagnosis.Report, what string, spent time.Duration, limit Limit, flag string, kind diagnosis.Kind) {
	share := 100 * float64(spent) / float64(run.Verdict.Span())
	text := fmt.Sprintf("%s is %s, %.1f%% of %s", what, screen.Duration(spent), share, screen.Duration(run.Verdict.Span()))
	if limit.IsPercent() && share <= limit.percent || !limit.IsPercent() && spent <= limit.time {
		r.Passed = append(r.Passed, fmt.Sprintf("%s, within %s %s", text, flag, limit.text))
		return
	}
	text += fmt.Sprintf(", over %s %s", flag, limit.text)
	// Waits leave the GPU idle too.
	if i := slices.IndexFunc(run.Findings, func(f diagnosis.Finding) bool { return f.Kind == kind || kind == diagnosis.Idle }); i >= 0 {
		f := run.Findings[i]
		var places []string
		for _, place := range f.Places[:min(len(f.Places), 3)] {
			places = append(places, place.String())
		}
		text += fmt.Sprintf("; the largest part, %s, is at %s: %s", screen.Duration(min(f.Saves, spent)), strings.Join(places, ", "), f.Title)
	}
	r.Failed = append(r.Failed, text)
}

// Percentage is a Limit that cannot be a time.
type Percentage struct{ Limit }

// Set refuses a bare number other than 0: 0.1 could be a share or a percentage.
func (p *Percentage) Set(text string) error {
	if p.Limit.Set(text) != nil || !p.IsPercent() && text != "0" {
		return errors.New("write a percentage, such as 10%")
	}
	return nil
}
