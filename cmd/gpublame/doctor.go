package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"gpublame/internal/doctor"
	"gpublame/internal/present/screen"
)

var errNoGPU = errors.New("all that could be tried works, but there is no GPU to record on")

func doctorCommand() *cobra.Command {
	var options doctor.Options
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Say what works on this machine, and how to mend the rest",
		Long: `Check the compiler, the driver, CUPTI, sampling and Python, by recording programs whose
profiles are known. Without a usable GPU they run on a simulated one.

The exit status is 0 if everything works, 1 if a check failed, and 2 if none
failed but the machine has no GPU.`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) (err error) {
			if options.Gpublame, err = os.Executable(); err != nil {
				return fmt.Errorf("gpublame needs /proc to be mounted: %w", err)
			}
			on := screen.Of(os.Stdout)
			switch doctor.Examine(options, func(check doctor.Check) { _ = screen.Write(os.Stdout, check.Lines(on)) }) {
			case doctor.Failed:
				return errors.New("not everything works on this machine")
			case doctor.NoGPU:
				return errNoGPU
			}
			return nil
		},
	}
	command.Flags().StringVar(&options.Python, "python", "", "check this `INTERPRETER`, not python3")
	return command
}
