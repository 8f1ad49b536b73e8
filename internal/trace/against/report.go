package against

import (
	"fmt"
	"slices"
	"strings"

	"gpublame/internal/present/screen"
)

// Report says how the runs compare, in lines of at most width columns where they are a table.
// Runs with no call to compare do not agree.
func (c *Comparison) Report(width int) (lines []string, agree bool) {
	var calls int
	for _, t := range slices.Concat(c.old.threads, c.new.threads) {
		c.settle(t, 0)
	}
	for _, t := range c.new.threads {
		calls += len(t.entries)
	}
	if old, new := c.old.driverVersion, c.new.driverVersion; old != new && old != "" && new != "" {
		lines = append(lines, screen.Clip(fmt.Sprintf("The driver's version was %s, and is %s.", old, new), width))
	}
	pairs := unequalPairs(c.old.threads, c.new.threads)
	first, differs := c.firstDifference(pairs)
	if !differs && calls == 0 {
		return append(lines, fmt.Sprintf("Nothing was compared: neither %s nor this run has a call that counts and passes the filter.", c.path)), false
	}
	if !differs {
		verdict := fmt.Sprintf("No difference from %s in %s", c.path, screen.Count(int64(calls), "call"))
		if len(pairs) > 0 {
			verdict += ", but for how threads shared them"
		}
		return append(lines, verdict+"."), true
	}
	lines = append(lines, fmt.Sprintf("The first difference from %s:", c.path))
	lines = append(lines, c.table(first, width)...)
	if made, ok := first.new.entry(); ok && c.old.lacks(&c.catalog, made) {
		lines = append(lines, "The log has no call of this function. If it was made with other filters or another --wrap, use those.")
	} else if missed, ok := first.old.entry(); ok && c.new.lacks(&c.catalog, missed) {
		lines = append(lines, "This run made no call of that function. If the log was made with another --wrap, use that.")
	}
	if wrong, ok := c.firstWrongCopy(pairs); ok && wrong.new != first.new {
		lines = append(append(lines, "", "The first copy whose bytes differ:"), c.table(wrong, width)...)
	}
	return lines, false
}

// lacks reports whether the run has no call of an entry's function, of which every call counts.
func (r *run) lacks(c *catalog, other entry) bool {
	made := c.calls[other.call]
	return !polls.MatchString(made.function) && made.regard == counts && !slices.ContainsFunc(r.threads, func(t *thread) bool {
		return slices.ContainsFunc(t.entries, func(e entry) bool { return c.calls[e.call].function == made.function })
	})
}

type row struct {
	name, old, new string
	differs        bool
}

func (c *Comparison) table(d difference, width int) []string {
	old, oldPlace := c.at(d.old)
	new, newPlace := c.at(d.new)
	rows := []row{{"", "the log" + oldPlace, "this run" + newPlace, false}}
	const context = 3
	for back := min(context, max(d.old.index, d.new.index)); back > 0; back-- {
		rows = append(rows, row{"(before)", c.before(d.old, back), c.before(d.new, back), false})
	}
	rows = append(rows, row{"(function)", old.function, new.function, old.function != new.function})
	rows = append(rows, fieldRows(old, new)...)

	var nameRoom, oldRoom int
	for _, r := range rows {
		nameRoom, oldRoom = max(nameRoom, screen.Columns(r.name)), max(oldRoom, screen.Columns(r.old))
	}
	nameRoom = min(nameRoom, width/3)
	oldRoom = min(oldRoom, (width-nameRoom-6)/2)
	cell := func(text string, room int) string {
		text = screen.Clip(text, room)
		return text + strings.Repeat(" ", max(room-screen.Columns(text), 0)+2)
	}
	var lines []string
	for _, r := range rows {
		mark := "  "
		if r.differs {
			mark = "! "
		}
		lines = append(lines, strings.TrimRight(mark+cell(r.name, nameRoom)+cell(r.old, oldRoom)+screen.Clip(r.new, width-nameRoom-oldRoom-6), " "))
	}
	return lines
}

func (c *Comparison) at(s side) (made call, place string) {
	e, ok := s.entry()
	if !ok {
		return call{function: "(no more calls)"}, ""
	}
	return c.catalog.calls[e.call], fmt.Sprintf(", line %d", e.line)
}

func (c *Comparison) before(s side, back int) string {
	if s.index < back {
		return ""
	}
	made := c.catalog.calls[s.thread.entries[s.index-back].call]
	kernel, _ := made.value(kernelField)
	return strings.TrimSpace(made.function + " " + kernel)
}

func fieldRows(old, new call) []row {
	var rows []row
	for _, f := range slices.Concat(new.fields, old.fields) {
		if !slices.ContainsFunc(rows, func(r row) bool { return r.name == f.path }) {
			was, _ := old.value(f.path)
			is, _ := new.value(f.path)
			rows = append(rows, row{f.path, was, is, was != is && old.function == new.function})
		}
	}
	// A device has a hundred properties.
	if len(rows) > 20 {
		rows = slices.DeleteFunc(rows, func(r row) bool { return !r.differs && r.name != resultField })
	}
	return rows
}
