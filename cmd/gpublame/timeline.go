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
	"gpublame/internal/run/load"
	"gpublame/internal/run/source"
)

const defaultTimeline = "gpublame.pftrace.gz"

func timelineCommand() *cobra.Command {
	var output string
	var how reading
	command := &cobra.Command{
		Use:   "timeline [flags] RECORDING...",
		Short: "Export a recording as a trace for Perfetto",
		Long: "Write a Perfetto trace of a recording: steps, ranges, threads, streams, and arrows from launch to work to wait.\n" +
			"The recordings of a job's ranks, or their folder, give one trace on one clock.\n" +
			"A trace of torch.profiler will do for a recording.",
		Example: `  gpublame record --keep run.rec ./app
  gpublame timeline run.rec`,
		RunE: func(_ *cobra.Command, arguments []string) error {
			paths, err := recordingsOf(arguments)
			if err != nil {
				return err
			}
			return exportTimeline(paths, cmp.Or(output, defaultTimeline), how)
		},
	}
	command.Flags().StringVarP(&output, "output", "o", defaultTimeline, "write the trace to `FILE`")
	addMineFlag(command, &how.mine)
	addChoiceFlags(command, &how.choice)
	return command
}

func exportTimeline(inputs []string, output string, how reading) error {
	if err := spareInputs(output, inputs...); err != nil {
		return err
	}
	job, err := load.OpenJob(inputs)
	if err == nil {
		err = job.Choose(how.choice)
	}
	if err != nil {
		return err
	}
	for _, note := range job.Notes {
		fmt.Fprintln(os.Stderr, "Note:", event.Printable(note))
	}
	options := timeline.Options{Mine: how.mine, OnlyWindow: how.choice.IsWindow()}
	var summary timeline.Summary
	err = job.ReadOnce("reading", func(in source.Source) error {
		return writeTo(output, outfile.Timeline, func(out io.Writer) (err error) {
			summary, err = timeline.Write(out, in, options)
			return err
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
