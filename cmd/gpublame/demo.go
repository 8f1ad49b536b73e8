package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"gpublame/internal/capture/target"
	"gpublame/internal/record/launcher"
	"gpublame/internal/simulation/demo"
)

func demoCommand(outcome *target.Outcome) *cobra.Command {
	var flags recordFlags
	command := &cobra.Command{
		Use:   "demo [flags] [--] [PROGRAM [ARGUMENT...]]",
		Short: "Record a built-in example with planted problems",
		Long: `Record a built-in example, on this machine's GPU if it has one and otherwise on a
simulated one. A PROGRAM takes the example's place, as in the manual's tutorial.
The flags are those of record.
The simulation computes nothing, so it cannot run a framework such as PyTorch.`,
		Annotations: map[string]string{ownStatus: ""},
		RunE: func(command *cobra.Command, arguments []string) error {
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
			if !launcher.Find(os.Getenv).HasPeers {
				fmt.Fprintf(os.Stderr, "Recording %s on %s.\n", what, where)
			}
			flags.options.Command, flags.options.Env = program.Command, program.Env
			return flags.record(command, outcome)
		},
	}
	flags.addTo(command)
	return command
}
