package main

import (
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"gpublame/internal/record"
	"gpublame/internal/report"
	"gpublame/internal/target"
)

const defaultProfile = "gpublame.pb.gz"

func recordCommand(outcome *target.Outcome) *cobra.Command {
	var options record.Options
	var skipList string
	command := &cobra.Command{
		Use:   "record [flags] [--] PROGRAM [ARGUMENT...]",
		Short: "Profile a program and its children",
		Long: `Run a program, write its profile, and print a summary to stderr.

The program keeps its input, output, signals and exit status. gpublame's own
failures exit with 125, with 126 if the program cannot be run, and with 127 if it
is not found. Flags end at the program's name.`,
		Example:     "  gpublame record ./app --size 100\n  go tool pprof -top " + defaultProfile,
		Annotations: map[string]string{ownStatus: ""},
		RunE: func(_ *cobra.Command, arguments []string) (err error) {
			if len(arguments) == 0 {
				return errors.New("name the program to record, as in 'gpublame record ./app'")
			}
			if options.List, err = loadSkipList(skipList); err != nil {
				return err
			}
			options.Command = arguments
			return recordAndSummarize(options, outcome)
		},
	}
	command.Flags().SetInterspersed(false)
	addOutputFlags(command, &options)
	addSkipListFlag(command, &skipList)
	return command
}

func addOutputFlags(command *cobra.Command, options *record.Options) {
	command.Flags().StringVarP(&options.Output, "output", "o", defaultProfile, "write the profile to `FILE`; the one that it replaces becomes FILE.old")
	command.Flags().StringVar(&options.Keep, "keep", "", "also save the recording to `FILE`, for 'gpublame report'")
}

func recordAndSummarize(options record.Options, outcome *target.Outcome) error {
	result, err := record.Run(options)
	if result == nil {
		return err
	}
	*outcome = result.Outcome
	// A closed stderr loses the summary, and must not change the exit status.
	signal.Ignore(syscall.SIGPIPE)
	fmt.Fprintln(os.Stderr)
	_ = report.Summary(os.Stderr, result.Profile, terminalWidth(os.Stderr))
	if err == nil {
		fmt.Fprintf(os.Stderr, "\nWrote %s. Next: go tool pprof -top %[1]s\n", options.Output)
	}
	return err
}
