package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"gpublame/internal/demo"
	"gpublame/internal/record"
	"gpublame/internal/target"
	"gpublame/skiplist"
)

func demoCommand(outcome *target.Outcome) *cobra.Command {
	var options record.Options
	command := &cobra.Command{
		Use:         "demo",
		Short:       "Record a built-in example with planted problems",
		Long:        "Record a built-in example, on this machine's GPU if it has one and otherwise on a simulated one.",
		Args:        cobra.NoArgs,
		Annotations: map[string]string{ownStatus: ""},
		RunE: func(*cobra.Command, []string) error {
			program, err := demo.Build()
			if err != nil {
				return err
			}
			where := "this machine's GPU"
			if program.Simulated {
				where = "a simulated GPU, since this machine has no usable one"
			}
			fmt.Fprintf(os.Stderr, "Recording the demo on %s.\n", where)
			options.Command, options.Env, options.Simulated = program.Command, program.Env, program.Simulated
			options.List = skiplist.Builtin()
			return recordAndSummarize(options, nil, outcome)
		},
	}
	addOutputFlags(command, &options)
	return command
}
