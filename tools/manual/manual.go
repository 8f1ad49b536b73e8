// Package manual writes the command reference and the man pages with cobra/doc, so that
// they say what --help says. Only a gpublame built with -tags manual has it.
package manual

import (
	"bytes"
	"cmp"
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"
)

// Command documents the tree that it is added to.
func Command() *cobra.Command {
	var markdown, man string
	command := &cobra.Command{
		Use:    "manual",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if markdown != "" {
				return writeMarkdown(command.Root(), markdown)
			}
			return writeManPages(command.Root(), man)
		},
	}
	command.Flags().StringVar(&markdown, "markdown", "", "as one page, in `FILE`")
	command.Flags().StringVar(&man, "man", "", "as man pages, in `FOLDER`")
	command.MarkFlagsOneRequired("markdown", "man")
	command.MarkFlagsMutuallyExclusive("markdown", "man")
	return command
}

// escape keeps plain text as it is, where cobra/doc would take it for Markdown.
var escape = strings.NewReplacer(`\`, `\\`, "*", `\*`, "_", `\_`, "<", `\<`, "[", `\[`).Replace

// prepare returns a command and those below it.
func prepare(command *cobra.Command) []*cobra.Command {
	command.DisableAutoGenTag, command.Long = true, escape(command.Long)
	all := []*cobra.Command{command}
	for _, child := range command.Commands() {
		if child.Name() == "completion" {
			// One page says it all.
			child.ResetCommands()
			child.Use, child.Run = "completion bash|fish|powershell|zsh", func(*cobra.Command, []string) {}
		}
		if child.IsAvailableCommand() {
			all = append(all, prepare(child)...)
		}
	}
	return all
}

const introduction = "<!-- Generated from the commands by `go generate ./cmd/gpublame`. DO NOT EDIT. -->\n\n# Commands\n\n" +
	"`gpublame COMMAND --help` prints the same, and so does `man gpublame-COMMAND` where a package is installed.\n\n"

// A command's section is headed by its name alone. On one page, what each would repeat is left out.
var (
	commandHeading = regexp.MustCompile(`(?m)^## gpublame (\w+)$`)
	repeated       = regexp.MustCompile("### SEE ALSO\n\n\\* \\[gpublame\\].*\n\n|### .*\n\n")
)

func writeMarkdown(root *cobra.Command, path string) error {
	page := bytes.NewBufferString(introduction)
	anchor := func(file string) string {
		return "#" + strings.TrimSuffix(strings.TrimPrefix(file, "gpublame_"), ".md")
	}
	for _, command := range prepare(root) {
		command.InitDefaultHelpFlag()
		// The text of demo says that its flags are those of record.
		command.Flags().VisitAll(func(flag *pflag.Flag) { flag.Hidden = flag.Hidden || flag.Name == "help" || command.Name() == "demo" })
		if err := doc.GenMarkdownCustom(command, page, anchor); err != nil {
			return err
		}
	}
	return os.WriteFile(path, commandHeading.ReplaceAll(repeated.ReplaceAll(page.Bytes(), nil), []byte("## $1")), 0o666)
}

func writeManPages(root *cobra.Command, folder string) error {
	const width = 76
	root.Long = root.Short + ".\n\nThe manual is in share/doc/gpublame, under the same prefix as these pages. Start with docs/guide/tutorial.md."
	for _, command := range prepare(root) {
		// cobra/doc would show each flag with its default in place of its argument: --mine=[].
		command.InitDefaultHelpFlag()
		command.Long = cmp.Or(command.Long, command.Short) + "\n\n# OPTIONS\n\n```\n" + command.Flags().FlagUsagesWrapped(width) + "```"
		command.Flags().VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })
	}
	if err := os.MkdirAll(folder, 0o777); err != nil {
		return err
	}
	return doc.GenManTree(root, &doc.GenManHeader{Source: root.Name()}, folder)
}
