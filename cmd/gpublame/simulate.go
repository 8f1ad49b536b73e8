package main

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"gpublame/internal/simulation"
)

func simulateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "simulate [--] COMMAND [ARGUMENT...]",
		Short: "Run any command on the simulated GPU",
		Long: `Run a command with the simulated driver in place of the machine's, to try gpublame
where there is no GPU. Its kernels take time, and compute nothing.`,
		Example:     "  gpublame simulate gpublame trace python3 score.py\n  gpublame simulate mpirun -n 4 gpublame record ./app",
		Annotations: map[string]string{ownStatus: ""},
		RunE: func(_ *cobra.Command, arguments []string) error {
			if len(arguments) == 0 {
				return errors.New("name the command, as in 'gpublame simulate gpublame record ./app'")
			}
			path, err := exec.LookPath(arguments[0])
			if err != nil {
				return err
			}
			installed, err := simulation.Build()
			if err != nil {
				return err
			}
			for _, setting := range installed.EnvAlone() {
				name, value, _ := strings.Cut(setting, "=")
				if err := os.Setenv(name, value); err != nil {
					return err
				}
			}
			return syscall.Exec(path, arguments, os.Environ())
		},
	}
	command.Flags().SetInterspersed(false)
	return command
}
