package main

import (
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"gpublame/internal/manual"
)

//go:generate go run . manual --markdown ../../docs/commands.md

// manualCommand is for go generate and for the packages.
func manualCommand() *cobra.Command {
	var markdown, man string
	command := &cobra.Command{
		Use:    "manual",
		Short:  "Write the command reference",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if markdown != "" {
				return os.WriteFile(markdown, manual.Markdown(command.Root()), 0o666)
			}
			if err := os.MkdirAll(man, 0o777); err != nil {
				return err
			}
			for name, page := range manual.ManPages(command.Root()) {
				if err := os.WriteFile(filepath.Join(man, name), page, 0o666); err != nil {
					return err
				}
			}
			return nil
		},
	}
	command.Flags().StringVar(&markdown, "markdown", "", "as one page, in `FILE`")
	command.Flags().StringVar(&man, "man", "", "as man pages, in `FOLDER`")
	command.MarkFlagsOneRequired("markdown", "man")
	command.MarkFlagsMutuallyExclusive("markdown", "man")
	return command
}
