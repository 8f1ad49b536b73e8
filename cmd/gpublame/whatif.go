package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"gpublame/internal/diagnosis"
	"gpublame/internal/diagnosis/whatif"
	"gpublame/internal/present/screen"
)

func whatifCommand() *cobra.Command {
	var (
		question      whatif.Question
		kernels, host []string
		format        string
	)
	command := &cobra.Command{
		Use:   "whatif [flags] RECORDING...",
		Short: "Predict the run time after a change, and the next bottleneck",
		Long: `Replay a recording with waits removed, or with kernels or host functions made faster.
With no change given, search for the smallest set of waits whose removal gains most.
A NAME is FILE:LINE, a function, or as the report prints it; * stands for any text.
For a job, name the recordings of all its ranks, or their folder.
A trace of torch.profiler will do for a recording.`,
		Example: `  gpublame record --keep run.rec python train.py
  gpublame whatif run.rec
  gpublame whatif --remove train.py:28 --remove train.py:29 run.rec
  gpublame whatif --kernel '*sgemm*=2' --host tokenize=4 run.rec`,
		RunE: func(_ *cobra.Command, arguments []string) (err error) {
			if format != "text" && format != "json" {
				return fmt.Errorf("--format is %q; it must be text or json", format)
			}
			if question.Kernels, err = parseSpeedups("--kernel", kernels); err != nil {
				return err
			}
			if question.Host, err = parseSpeedups("--host", host); err != nil {
				return err
			}
			paths, err := recordingsOf(arguments)
			if err != nil {
				return err
			}
			result, err := whatif.Answer(paths, question)
			if err != nil {
				return err
			}
			if format == "text" {
				return whatif.WriteText(os.Stdout, result, screen.Of(os.Stdout))
			}
			return diagnosis.WriteJSON(os.Stdout, result)
		},
	}
	command.Flags().StringArrayVar(&question.Remove, "remove", nil, "remove the waits at or under `NAME` (may be repeated)")
	command.Flags().StringArrayVar(&kernels, "kernel", nil, "make a kernel N times faster, given as `NAME=N` (may be repeated)")
	command.Flags().StringArrayVar(&host, "host", nil, "make a host function and all that it calls N times faster, given as `NAME=N` (may be repeated)")
	command.Flags().StringVar(&format, "format", "text", "`FORMAT` of the output: text or json")
	addMineFlag(command, &question.Mine)
	addChoiceFlags(command, &question.Choice)
	return command
}

func parseSpeedups(flag string, texts []string) (speedups []whatif.Speedup, err error) {
	for _, text := range texts {
		speedup, err := whatif.ParseSpeedup(text)
		if err != nil {
			return nil, fmt.Errorf("%s %w", flag, err)
		}
		speedups = append(speedups, speedup)
	}
	return speedups, nil
}
