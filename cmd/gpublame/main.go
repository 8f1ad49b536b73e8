// Command gpublame profiles CUDA programs: it blames the host's waits on the GPU
// work that caused them, and the GPU's idle time on the host code that caused it.
package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"gpublame/internal/capture/target"
	"gpublame/internal/present/screen"
)

// ownStatus is the annotation of a command that passes on a program's exit
// status, and so needs a status for its own failures that programs rarely use.
const ownStatus = "passes on the exit status"

//go:generate go run -tags manual . manual --markdown ../../docs/reference/commands.md

// taggedCommands are those that a build tag adds. The product has none.
var taggedCommands []*cobra.Command

func rootCommand(outcome *target.Outcome) *cobra.Command {
	root := &cobra.Command{
		Use:               "gpublame",
		Short:             "Find out why a CUDA program waits for the GPU, and why the GPU waits for it",
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: refuseEmpty,
	}
	root.AddCommand(recordCommand(outcome), traceCommand(outcome), reportCommand(), viewCommand(), timelineCommand(), checkCommand(), whatifCommand(), skiplistCommand(), genCommand(), demoCommand(outcome), simulateCommand(), doctorCommand())
	root.AddCommand(taggedCommands...)
	addVersion(root)
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see '%s --help'", err, command.CommandPath())
	})
	return root
}

func main() {
	var outcome target.Outcome
	command, err := rootCommand(&outcome).ExecuteC()
	if err == nil {
		outcome.Exit()
	}
	fmt.Fprintln(os.Stderr, "gpublame:", printable(err))
	if start, ok := errors.AsType[*target.StartError](err); ok {
		os.Exit(start.Status)
	}
	if _, ok := command.Annotations[ownStatus]; ok {
		os.Exit(target.StatusFailed)
	}
	if command.Name() == "check" && !errors.Is(err, errCheckFailed) || errors.Is(err, errNoGPU) {
		os.Exit(statusUnchecked)
	}
	os.Exit(1)
}

// printable keeps what an error quotes from a file from driving the terminal.
func printable(err error) string {
	return screen.PrintableLines(strings.ReplaceAll(err.Error(), "\t", " "))
}
