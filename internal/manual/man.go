package manual

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// roff keeps hyphens and quotes as ASCII, so that commands can be copied from a page.
func roff(text string) string {
	var out strings.Builder
	previous := '\n'
	for _, c := range text {
		switch {
		case c == '-':
			out.WriteString(`\-`)
		case c == '.' && previous == '\n':
			out.WriteString(`\&.`)
		case c > '~' || strings.ContainsRune("\\'`~^", c):
			out.WriteString(`\[` + glyph(c) + `]`)
		default:
			out.WriteRune(c)
		}
		previous = c
	}
	return out.String()
}

func glyph(c rune) string {
	if name, special := map[rune]string{'\\': "rs", '\'': "aq", '`': "ga", '~': "ti", '^': "ha"}[c]; special {
		return name
	}
	return fmt.Sprintf("u%04X", c)
}

// ManPages returns the root's page and one for each command, by file name.
func ManPages(root *cobra.Command) map[string][]byte {
	pages := map[string][]byte{}
	commands := bytes.NewBufferString(".SH COMMANDS\n")
	for _, e := range entries(root) {
		title := root.Name() + "-" + e.name
		pages[title+".1"] = fmt.Appendf(manPage(title, e), ".SH SEE ALSO\n.BR %s (1)\n", root.Name())
		fmt.Fprintf(commands, ".TP\n.BR %s (1)\n%s\n", roff(title), roff(e.summary))
	}
	overview := describe(root)
	overview.usage = root.Name() + " COMMAND [flags] [ARGUMENT...]"
	pages[root.Name()+".1"] = fmt.Appendf(manPage(root.Name(), overview),
		"%s.SH SEE ALSO\nThe manual, in\n.I share/doc/gpublame\nunder the same prefix as these pages. Start with\n.IR docs/tutorial.md .\n", commands)
	return pages
}

func manPage(title string, e entry) []byte {
	var out bytes.Buffer
	fmt.Fprintf(&out, ".TH %s 1 \"\" gpublame\n.nh\n.ad l\n.SH NAME\n%s \\- %s\n.SH SYNOPSIS\n%s\n",
		roff(strings.ToUpper(title)), roff(title), roff(e.summary), roff(e.usage))
	for i, b := range e.description {
		if i == 0 {
			out.WriteString(".SH DESCRIPTION\n")
		} else {
			out.WriteString(".PP\n")
		}
		if b.verbatim {
			fmt.Fprintf(&out, ".RS\n.nf\n%s\n.fi\n.RE\n", roff(b.text))
		} else {
			fmt.Fprintln(&out, roff(b.text))
		}
	}
	if len(e.options) > 0 {
		out.WriteString(".SH OPTIONS\n")
	}
	for _, o := range e.options {
		fmt.Fprintf(&out, ".TP\n\\fB%s\\fR \\fI%s\\fR\n%s\n", roff(o.flags), roff(o.argument), roff(o.meaning))
	}
	if e.examples != "" {
		fmt.Fprintf(&out, ".SH EXAMPLES\n.nf\n%s\n.fi\n", roff(e.examples))
	}
	return out.Bytes()
}
