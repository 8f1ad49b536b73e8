// Package manual turns the tree of commands into the command reference and man pages,
// so that they say what --help says.
package manual

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// entry is what is said of one command.
type entry struct {
	name, summary, usage string
	description          []block
	options              []option
	examples             string
}

// block is a paragraph, or lines that were indented to keep their layout.
type block struct {
	text     string
	verbatim bool
}

type option struct{ flags, argument, meaning string }

// entries lists the root's commands by name.
func entries(root *cobra.Command) (list []entry) {
	for _, command := range root.Commands() {
		if command.IsAvailableCommand() {
			list = append(list, describe(command))
		}
	}
	return list
}

func describe(command *cobra.Command) entry {
	e := entry{
		name: command.Name(), summary: command.Short, usage: command.CommandPath() + strings.TrimPrefix(command.Use, command.Name()),
		description: blocks(command.Long), examples: unindent(command.Example),
	}
	if command.HasParent() && command.HasAvailableSubCommands() {
		var names []string
		for _, sub := range entries(command) {
			names = append(names, sub.name)
		}
		e.usage += " " + strings.Join(names, "|")
	}
	command.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden && flag.Name != "help" {
			e.options = append(e.options, describeFlag(flag))
		}
	})
	if len(e.options) > 0 && !strings.Contains(e.usage, "[flags]") {
		e.usage += " [flags]"
	}
	return e
}

func describeFlag(flag *pflag.Flag) option {
	o := option{flags: "--" + flag.Name}
	if flag.Shorthand != "" {
		o.flags = fmt.Sprintf("-%s, %s", flag.Shorthand, o.flags)
	}
	o.argument, o.meaning = pflag.UnquoteUsage(flag)
	if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, flag.DefValue) {
		o.meaning += " (default " + flag.DefValue + ")"
	}
	return o
}

func blocks(text string) (list []block) {
	for line := range strings.Lines(strings.TrimSpace(text)) {
		last, verbatim := len(list)-1, line[0] == ' ' || line[0] == '\t'
		if last < 0 || list[last].verbatim != verbatim || strings.HasSuffix(list[last].text, "\n\n") {
			list = append(list, block{verbatim: verbatim})
		}
		list[len(list)-1].text += line
	}
	for i := range list {
		list[i].text = unindent(list[i].text)
	}
	return slices.DeleteFunc(list, func(b block) bool { return b.text == "" })
}

// unindent takes the first line's indent from all.
func unindent(text string) string {
	indent := text[:len(text)-len(strings.TrimLeft(text, " \t"))]
	return strings.TrimSpace(strings.ReplaceAll(text, "\n"+indent, "\n"))
}
