package skiplist

import (
	"bytes"
	"fmt"
	"io"
)

const printedHeader = `# How gpublame treats each CUDA function. Edit this, and pass it to --skip-list.
#   NAME           skips the function; NAME may be a glob
#   !NAME          wraps a skipped function, also one that only --light skips
#   NAME = ROLE    gives it a role; "flagged" and "skipped" are allowed too
# Later lines win. A name covers its _v2 and _ptsz forms.
`

// WriteTo prints every function, grouped by role. Passing the text to
// Override gives the same list, with no warning.
func (l *List) WriteTo(w io.Writer) (int64, error) {
	var groups [roleCount][]*function
	for _, name := range l.names() {
		f := l.functions[name]
		groups[f.current] = append(groups[f.current], f)
	}
	text := bytes.NewBufferString(printedHeader)
	// Roles come first: they are few, and matter most.
	for _, group := range append(groups[Init:], groups[Skipped], groups[Flagged]) {
		if len(group) > 0 {
			text.WriteByte('\n')
		}
		for _, f := range group {
			if f.alwaysWrapped {
				fmt.Fprintf(text, "!%s\n", f.name)
			}
			fmt.Fprintf(text, "%s = %s", f.name, f.current)
			if f.lostRole() {
				text.WriteString(" " + acknowledgement)
			}
			if f.changed() {
				fmt.Fprintf(text, "  # built in: %s", f.builtin)
			} else if f.skippedByLight() {
				text.WriteString("  # skipped by --light")
			}
			text.WriteByte('\n')
		}
	}
	return text.WriteTo(w)
}
