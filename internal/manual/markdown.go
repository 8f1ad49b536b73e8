package manual

import (
	"bytes"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

var markdownText = strings.NewReplacer(`\`, `\\`, "*", `\*`, "|", `\|`, "<", `\<`, "[", `\[`).Replace

// Markdown returns the reference as one page.
func Markdown(root *cobra.Command) []byte {
	out := bytes.NewBufferString("<!-- Generated from the commands by `go generate ./cmd/gpublame`. DO NOT EDIT. -->\n\n# Commands\n\n" +
		"`gpublame COMMAND --help` prints the same, and so does `man gpublame-COMMAND` where a package is installed.\n\n| Command | Job |\n|---|---|\n")
	list := entries(root)
	for _, e := range list {
		fmt.Fprintf(out, "| [%s](#%[1]s) | %s |\n", e.name, markdownText(e.summary))
	}
	for _, e := range list {
		fmt.Fprintf(out, "\n## %s\n\n```text\n%s\n```\n", e.name, e.usage)
		if len(e.description) == 0 {
			fmt.Fprintf(out, "\n%s.\n", markdownText(e.summary))
		}
		for _, b := range e.description {
			if b.verbatim {
				fmt.Fprintf(out, "\n```text\n%s\n```\n", b.text)
			} else {
				fmt.Fprintf(out, "\n%s\n", markdownText(b.text))
			}
		}
		if len(e.options) > 0 {
			out.WriteString("\n| Flag | Meaning |\n|---|---|\n")
		}
		for _, o := range e.options {
			fmt.Fprintf(out, "| `%s` | %s |\n", strings.ReplaceAll(strings.TrimSpace(o.flags+" "+o.argument), "|", `\|`), markdownText(o.meaning))
		}
		if e.examples != "" {
			fmt.Fprintf(out, "\n```sh\n%s\n```\n", e.examples)
		}
	}
	return out.Bytes()
}
