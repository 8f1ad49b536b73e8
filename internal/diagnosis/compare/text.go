package compare

import (
	"fmt"
	"io"
	"slices"
	"time"

	"gpublame/internal/present/screen"
)

// list is a part of the text, whose entries have their lines laid out.
type list struct {
	title   string
	style   screen.Style
	entries [][]string
}

// WriteText shows the comparison, with each list cut to what the screen holds.
func (c *Comparison) WriteText(w io.Writer, on screen.Screen) error {
	neutral := "Waits of another length, through no change of their own"
	if c.Host != 0 {
		neutral = "Changed with the host's speed"
	}
	lists := []list{
		{"Better", screen.Green, changeEntries(c.Better, on)},
		{"Worse", screen.Red, changeEntries(c.Worse, on)},
		{"Moved", screen.Yellow, c.moveEntries(on)},
		{neutral, screen.Bold, changeEntries(c.Neutral, on)},
		{"Notes", screen.Yellow, nil},
	}
	for _, caveat := range c.Caveats {
		lists[4].entries = append(lists[4].entries, screen.Wrap("  "+caveat, on.Width, "    ", 2))
	}
	head := c.overview(on)
	if len(c.Better)+len(c.Worse)+len(c.Moved)+len(c.Neutral) == 0 {
		head = append(head, on.Line("No wait, idle cause or kernel changed by more than noise.")...)
	}
	longest := len(slices.MaxFunc(lists, func(a, b list) int { return len(a.entries) - len(b.entries) }).entries)
	if on.Height > 0 {
		longest = min(longest, on.Height)
	}
	for ; ; longest-- {
		lines := slices.Clone(head)
		for _, l := range lists {
			lines = append(lines, l.lines(longest, on)...)
		}
		if on.Height == 0 || len(lines) <= on.Height || longest == 0 {
			return screen.Write(w, lines)
		}
	}
}

func (l list) lines(most int, on screen.Screen) []string {
	if len(l.entries) == 0 {
		return nil
	}
	title := l.title
	if len(l.entries) > most {
		title += fmt.Sprintf(" (%d of %d; --all shows the rest)", most, len(l.entries))
	}
	return slices.Concat(on.Paint(on.Line(title+":"), l.title, l.style), slices.Concat(l.entries[:min(most, len(l.entries))]...))
}

func (c *Comparison) overview(on screen.Screen) []string {
	was, is := c.lengths()
	outcome, style := "NO CHANGE", screen.Bold
	switch c.Outcome {
	case faster:
		outcome, style = "FASTER", screen.Green
	case slower:
		outcome, style = "SLOWER", screen.Red
	}
	if c.Host != 0 {
		outcome, style = outcome+" HOST", screen.Yellow
	}
	subject := "wall time"
	if c.bothTimed() {
		subject = "first to last GPU work"
		if c.Old.Verdict.Repeats || c.New.Verdict.Repeats {
			subject = "the part that repeats"
		}
	}
	if c.Scale != 1 {
		steps := time.Duration(c.New.Loop.Steps)
		subject, was, is = "the mean step", was/steps, is/steps
	}
	change := screen.Percent(is-was, was)
	if is > was {
		change = "+" + change
	}
	sentences := []string{fmt.Sprintf("%s  %s: %s (%s).", outcome, subject, fromTo(was, is), change)}
	if old, now := c.Old.Loop, c.New.Loop; old != nil && now != nil {
		sentences = append(sentences, fmt.Sprintf("%s -> %s: median %s, 99th percentile %s.",
			screen.Number(old.Steps), screen.Count(now.Steps, "step"), fromTo(old.Median, now.Median), fromTo(old.P99, now.P99)))
	}
	if c.Host != 0 {
		sentences = append(sentences, c.Host.String())
	}
	if c.Outcome == noChange && (is-was).Abs() > was/50 {
		sentences = append(sentences, "The steps vary too much to tell that from noise; record more of them.")
	}
	if c.Scale != 1 {
		sentences = append(sentences, "Below, the old run's GPU times and changes are scaled to the new run's number of steps.")
	}
	waits := fmt.Sprintf("Host threads waited %s, at %s -> %s.", fromTo(c.Old.Waited, c.New.Waited), screen.Number(c.Old.Syncs), screen.Count(c.New.Syncs, "sync"))
	if old, now := c.scaled, c.New.Verdict; c.bothTimed() {
		sentences = append(sentences,
			fmt.Sprintf("%s -> %s. GPU busy %s, idle %s.", old.Bound.Headline(), now.Bound.Headline(), fromTo(old.Busy, now.Busy), fromTo(old.Idle, now.Idle)),
			fmt.Sprintf("Wall time %s. %s", fromTo(c.Old.Wall, c.New.Wall), waits))
	} else {
		sentences = append(sentences, waits)
	}
	var lines []string
	for _, sentence := range sentences {
		lines = append(lines, screen.Wrap(sentence, on.Width, "  ", 2)...)
	}
	return append(on.Paint(lines, outcome, style), "")
}

func fromTo(was, is time.Duration) string { return screen.Duration(was) + " -> " + screen.Duration(is) }

func changeEntries(changes []Change, on screen.Screen) (entries [][]string) {
	for _, change := range changes {
		figures := fromTo(change.Old, change.New)
		switch {
		case change.Kind != kindWait:
		case change.OldSyncs == change.NewSyncs:
			figures = "waits " + figures
		case change.NewSyncs == 0:
			figures = fmt.Sprintf("gone; it waited %s at %s", screen.Duration(change.Old), screen.Count(change.OldSyncs, "sync"))
		case change.OldSyncs == 0:
			figures = fmt.Sprintf("new; it waits %s at %s", screen.Duration(change.New), screen.Count(change.NewSyncs, "sync"))
		default:
			figures = fmt.Sprintf("waits %s, %s -> %s", figures, screen.Number(change.OldSyncs), screen.Count(change.NewSyncs, "sync"))
		}
		lines := []string{"  " + change.Name + ": " + figures}
		if screen.Columns(lines[0]) > on.Width {
			lines = []string{"  " + change.Name + ":", "      " + figures}
		}
		for i := range lines {
			lines[i] = screen.Clip(lines[i], on.Width)
		}
		entries = append(entries, lines)
	}
	return entries
}

func (c *Comparison) moveEntries(on screen.Screen) (entries [][]string) {
	for _, move := range c.Moved {
		how := screen.Duration(move.Time) + " only moved"
		if !move.Only {
			how = fmt.Sprintf("%s of %s moved", screen.Duration(move.Time), screen.Duration(move.From.size()))
		}
		entries = append(entries, slices.Concat(on.Line("  "+how+" from "+move.From.Name), on.Line("      to "+move.To.Name)))
	}
	return entries
}
