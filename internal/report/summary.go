// Package report turns a gpublame profile into text for a person. It needs
// nothing but the profile, and trusts none of the names in it.
package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/google/pprof/profile"

	"gpublame/pprofout"
)

const (
	screenHeight = 24
	defaultWidth = 80
	mostFindings = 5 // in one list
	mostNoteRows = 5 // for one loss or notice
)

// Options say how to show a profile.
type Options struct {
	Width int      // in columns; below 1 it is 80
	Mine  []string // globs that narrow down which files are the user's
}

// Summary writes the text that ends a recording, in at most 24 lines.
func Summary(w io.Writer, p *profile.Profile, options Options) error {
	totals, err := pprofout.ReadTotals(p)
	if err != nil {
		return err
	}
	width := options.Width
	if width < 1 {
		width = defaultWidth
	}
	found := findAll(p, options.Mine)
	lines := overview(&totals, found, width)
	lists := []*list{
		{title: "Top waits", entries: entries(found.waits, waitEntry, width)},
		{title: "Top causes of GPU idle time", entries: entries(found.idle, idleEntry, width)},
	}

	// Each list keeps its first entry, the notes come next, and the lists
	// share what room is left.
	room := screenHeight - len(lines)
	for _, l := range lists {
		room -= l.grow(room)
	}
	notes := noteLines(&totals, width, room)
	room -= len(notes)
	for range mostFindings {
		for _, l := range lists {
			room -= l.grow(room)
		}
	}

	var text strings.Builder
	for _, line := range slices.Concat(lines, lists[0].lines, lists[1].lines, notes) {
		text.WriteString(clip(line, width) + "\n")
	}
	_, err = io.WriteString(w, text.String())
	return err
}

// list is a ranked list, of which as much is shown as there is room for.
type list struct {
	title   string
	entries [][]string // the lines of each entry not yet shown
	lines   []string
}

// grow shows the next entry if it fits in room, and returns the lines taken.
func (l *list) grow(room int) int {
	if len(l.entries) == 0 {
		return 0
	}
	more := l.entries[0]
	if len(l.lines) == 0 {
		more = append([]string{"", l.title}, more...)
	}
	if len(more) > room {
		return 0
	}
	l.lines, l.entries = append(l.lines, more...), l.entries[1:]
	return len(more)
}

// noteLines gives the losses, then the notices. It counts those that do not fit.
func noteLines(totals *pprofout.Totals, width, room int) []string {
	var notes []string
	for _, loss := range totals.Losses {
		notes = append(notes, fmt.Sprintf("Loss: %s %s", withCommas(loss.Count), loss.What))
	}
	for _, notice := range totals.Notices {
		notes = append(notes, "Note: "+notice)
	}
	if len(notes) == 0 {
		return nil
	}
	lines := []string{""}
	for i, note := range notes {
		rows := wrap(note, width, "      ", mostNoteRows)
		reserved := min(len(notes)-1-i, 1)
		if len(lines)+len(rows)+reserved > room {
			return append(lines, fmt.Sprintf("And %d more: see pprof -comments.", len(notes)-i))
		}
		lines = append(lines, rows...)
	}
	return lines
}
