package main

import (
	"cmp"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"gpublame/attribution/event"
	"gpublame/internal/platform/outfile"
	"gpublame/internal/present/screen"
	"gpublame/internal/present/timeline"
)

const defaultTimeline = "gpublame.pftrace.gz"

func timelineCommand() *cobra.Command {
	var output string
	var mine []string
	command := &cobra.Command{
		Use:   "timeline [flags] RECORDING",
		Short: "Export a recording as a trace for Perfetto",
		Long:  "Write a Perfetto trace of a recording: threads, streams, and arrows from launch to work to wait.",
		Example: `  gpublame record --keep run.rec ./app
  gpublame timeline run.rec`,
		Args: oneRecording,
		RunE: func(_ *cobra.Command, arguments []string) error {
			return exportTimeline(arguments[0], cmp.Or(output, defaultTimeline), mine)
		},
	}
	command.Flags().StringVarP(&output, "output", "o", defaultTimeline, "write the trace to `FILE`")
	addMineFlag(command, &mine)
	return command
}

func exportTimeline(input, output string, mine []string) error {
	if err := spareInputs(output, input); err != nil {
		return err
	}
	var summary timeline.Summary
	err := screen.ReadFile(input, "reading", func(in io.Reader) error {
		return writeTo(output, outfile.Timeline, func(out io.Writer) (err error) {
			if summary, err = timeline.Write(out, in, mine); err != nil {
				return fmt.Errorf("exporting %s: %w", input, err)
			}
			return nil
		})
	})
	if err == nil {
		announceTimeline(output, summary)
	}
	return err
}

func announceTimeline(path string, s timeline.Summary) {
	say := func(format string, arguments ...any) {
		fmt.Fprintln(os.Stderr, event.Printable(fmt.Sprintf(format, arguments...)))
	}
	say("Wrote %s: %s, %s of GPU work, %s. Open it at https://ui.perfetto.dev",
		path, screen.Count(s.Calls, "CUDA call"), screen.Count(s.Work, "piece"), screen.Count(s.Waits, "wait"))
	if s.Untimed > 0 {
		say("Not drawn, for lack of GPU times: %s of GPU work", screen.Count(s.Untimed, "piece"))
	}
	for _, loss := range s.Losses {
		say("Loss: %s", screen.Loss(loss))
	}
	for _, notice := range s.Notices {
		say("Note: %s", notice)
	}
	if s.Truncated {
		say("Note: the recording is truncated, so the trace ends early")
	}
}
