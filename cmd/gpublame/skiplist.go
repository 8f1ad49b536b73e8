package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"gpublame/skiplist"
)

func skiplistCommand() *cobra.Command {
	var path string
	var wrap wrapFlag
	command := &cobra.Command{
		Use:   "skiplist",
		Short: "Print how each CUDA function is treated",
		Long:  "Print how each CUDA function is treated, in a form that can be edited and passed to --skip-list.",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			list, err := loadSkipList(path, wrap)
			if err == nil {
				_, err = list.WriteTo(os.Stdout)
			}
			return err
		},
	}
	addSkipListFlag(command, &path)
	wrap.addTo(command)
	return command
}

func addSkipListFlag(command *cobra.Command, path *string) {
	command.Flags().StringVar(path, "skip-list", "", "change how functions are treated, by the lines in `FILE`")
}

func loadSkipList(path string, wrap wrapFlag) (*skiplist.List, error) {
	tables, err := wrap.tables()
	if err != nil {
		return nil, err
	}
	list := skiplist.For(tables)
	if path == "" {
		return list, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the skip list: %w", err)
	}
	defer func() { _ = file.Close() }()
	warnings, err := list.Override(path, file)
	for _, warning := range warnings {
		fmt.Fprintln(os.Stderr, "gpublame: warning:", warning)
	}
	return list, err
}
