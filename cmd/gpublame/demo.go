package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"gpublame/internal/capture/target"
	"gpublame/internal/record"
	"gpublame/internal/simulation/demo"
	"gpublame/skiplist"
)

func demoCommand(outcome *target.Outcome) *cobra.Command {
	var options record.Options
	var mine []string
	command := &cobra.Command{
		Use:   "demo [flags] [--] [PROGRAM [ARGUMENT...]]",
		Short: "Record a built-in example with planted problems",
		Long: `Record a built-in example, on this machine's GPU if it has one and otherwise on a
simulated one. A PROGRAM takes the example's place, as in the manual's tutorial.
The simulation computes nothing, so it cannot run a framework such as PyTorch.`,
		Annotations: map[string]string{ownStatus: ""},
		RunE: func(_ *cobra.Command, arguments []string) error {
			program, err := demo.Build()
			if err != nil {
				return err
			}
			what := "the demo"
			if len(arguments) > 0 {
				what, program.Command = arguments[0], arguments
			}
			where := "this machine's GPU"
			if program.Simulated {
				where = "a simulated GPU, since this machine has no usable one"
			}
			fmt.Fprintf(os.Stderr, "Recording %s on %s.\n", what, where)
			options.Command, options.Env, options.Simulated = program.Command, program.Env, program.Simulated
			options.List = skiplist.Builtin()
			return recordAndSummarize(options, mine, outcome)
		},
	}
	command.Flags().SetInterspersed(false)
	addMineFlag(command, &mine)
	addOutputFlags(command, &options)
	return command
}
