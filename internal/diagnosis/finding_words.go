package diagnosis

import (
	"fmt"
	"strings"

	"gpublame/internal/present/screen"
)

// Promise is what a finding saves or, with no estimate, how long it takes.
func (f Finding) Promise() string {
	if f.Saves == 0 {
		return map[Kind]string{Wait: "waits ", Idle: "idles ", Work: "runs ", OtherRanks: "waits "}[f.Kind] + screen.Duration(f.Time)
	}
	text := "saves "
	if f.UpTo {
		text += "up to "
	}
	text += screen.Duration(f.Saves)
	if len(f.After) > 0 {
		text += " more"
	}
	return text
}

// Measured is the finding's time: "1.11 s waited".
func (f Finding) Measured() string {
	return screen.Duration(f.Time) + map[Kind]string{Wait: " waited", Idle: " idle", Work: " on the GPU", OtherRanks: " in collectives"}[f.Kind]
}

// Overlap names the findings that promise some of the same time, or is "".
func (r *Report) Overlap(f *Finding) string {
	lead, ranks := "after ", f.After
	if f.Saves == 0 {
		lead = "goes with "
	} else if f.Shared > 0 {
		lead = "overlaps "
		for i, other := range r.Findings {
			if other.Kind == Wait && other.AloneSaves > 0 {
				ranks = append(ranks, i+1)
			}
		}
	}
	var numbers []string
	for _, rank := range ranks {
		numbers = append(numbers, fmt.Sprint("#", rank))
	}
	switch {
	case len(numbers) == 0:
		return ""
	case len(numbers) > 3:
		return lead + "other findings"
	}
	return lead + strings.Join(numbers, ", ")
}

// Share gives a saving as a percentage, and for one step.
func (r *Report) Share(f Finding) string {
	share := fmt.Sprintf("%.0f%%", 100*f.SavesShare)
	if l := r.MainLoop(); l != nil {
		return share + ", " + screen.Duration(f.SavesPerStep) + " a " + l.Unit()
	}
	return share
}
