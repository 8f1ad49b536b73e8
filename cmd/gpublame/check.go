package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"gpublame/attribution/event"
	"gpublame/internal/diagnosis"
	"gpublame/internal/diagnosis/gate"
	"gpublame/internal/platform/outfile"
	"gpublame/internal/present/screen"
)

// statusUnchecked is the exit status of any error of check's but errCheckFailed.
const statusUnchecked = 2

var errCheckFailed = errors.New("the check failed")

type checkFlags struct {
	write string
	allow []string
	reading
	perStep bool
	rules   gate.Rules
}

func checkCommand() *cobra.Command {
	var f checkFlags
	command := &cobra.Command{
		Use:   "check [flags] [FILE]",
		Short: "Fail a CI job on a new or grown wait",
		Long: `Check a profile, a recording, a trace of torch.profiler, or a folder with the files of one job.
By default it is what record last wrote here: ` + defaultProfile + `, or the files of its ranks or periods.

The exit status is 0 if every check passed, 1 if one failed, and 2 if one could
not be made: for an error, or because the run lacks the data.`,
		Example: `  gpublame check --write-allow syncs.txt
  gpublame check --allow syncs.txt --max-idle 20%
  gpublame check --base main.pb.gz --max-gain 5% branch.pb.gz`,
		RunE: func(_ *cobra.Command, arguments []string) error {
			if len(arguments) > 1 {
				return fmt.Errorf("%d files were named; check one run at a time, or name the folder of a job's ranks", len(arguments))
			}
			inputs, err := f.inputs(arguments)
			if err != nil {
				return err
			}
			if later := laterRunWithoutCUDA(inputs); later != "" {
				return fmt.Errorf("cannot check %s: the latest run made no CUDA call, and is in %s; delete that to check the run before it", inputs[0], later)
			}
			f.wantsJob = len(arguments) == 0 || isFolder(arguments[0])
			if f.write != "" {
				return f.writeAllowList(inputs)
			}
			return f.run(inputs)
		},
	}
	flags := command.Flags()
	flags.StringArrayVar(&f.allow, "allow", nil, "fail on a sync point that the allow-list in `FILE` lacks, or that is reached more often (may be repeated)")
	flags.StringVar(&f.base, "base", "", "fail on a sync point that the run in `FILE` lacks, or that is reached more often in a step")
	flags.Var(&f.rules.Growth, "max-growth", "let a sync point be reached more often by this `PERCENT`, such as 10%")
	flags.Var(&f.rules.MaxIdle, "max-idle", "fail if the GPU idles for more than this `LIMIT`, such as 20% or 2s")
	flags.Var(&f.rules.MaxGain, "max-gain", "fail if removing the waits would gain more than this `LIMIT`, such as 5% or 500ms")
	flags.Var(&f.rules.MaxMedian, "max-median", "fail if the median step takes longer than this `LIMIT`, such as 90ms, or 5% over that of --base")
	flags.Var(&f.rules.MaxP99, "max-p99", "the same for the 99th percentile of a step, as `LIMIT`")
	flags.BoolVar(&f.perStep, "per-step", false, "with --write-allow, count the loop's sync points for each step, so that the list fits runs of any length")
	flags.StringVar(&f.write, "write-allow", "", "check nothing, but write the run's sync points to `FILE` as an allow-list")
	addMineFlag(command, &f.mine)
	addChoiceFlags(command, &f.choice)
	for _, rule := range []string{"allow", "base", "max-growth", "max-idle", "max-gain", "max-median", "max-p99"} {
		command.MarkFlagsMutuallyExclusive("write-allow", rule)
	}
	refuseRepeats(command)
	// An unset variable in a CI script must not switch a check off.
	command.PreRunE = func(*cobra.Command, []string) error {
		if slices.Contains(f.allow, "") {
			return errors.New("--allow is empty; it must name a file")
		}
		return nil
	}
	return command
}

func (how reading) report(paths []string) (*diagnosis.Report, error) {
	run, err := how.analyze(paths...)
	return run.report, err
}

func (f *checkFlags) writeAllowList(inputs []string) error {
	if err := spareInputs(f.write, inputs...); err != nil {
		return err
	}
	var written int
	err := writeTo(f.write, outfile.AllowList, func(out io.Writer) error {
		r, err := f.report(inputs)
		if err == nil {
			written, err = gate.WriteAllowList(out, r, f.perStep)
		}
		return err
	})
	if err == nil {
		fmt.Fprintf(os.Stderr, "Wrote %s to %s.\n", screen.Count(int64(written), "sync point"), f.write)
	}
	return err
}

func (f *checkFlags) loadRules() error {
	checksSyncs := len(f.allow) > 0 || f.base != ""
	switch {
	case f.rules.Growth.IsSet() && !checksSyncs:
		return errors.New("--max-growth needs --allow or --base")
	case f.perStep:
		return errors.New("--per-step needs --write-allow; a baseline is always compared for each step")
	case !checksSyncs && !f.rules.MaxIdle.IsSet() && !f.rules.MaxGain.IsSet() && !f.rules.MaxMedian.IsSet() && !f.rules.MaxP99.IsSet():
		return errors.New("there is nothing to check: give --allow, --base, --max-idle, --max-gain, --max-median or --max-p99, or start an allow-list with --write-allow FILE")
	}
	if len(f.allow) > 0 {
		f.rules.Allow = new(gate.AllowList)
	}
	for _, path := range f.allow {
		if err := readAllowList(f.rules.Allow, path); err != nil {
			return err
		}
	}
	if f.base == "" {
		return nil
	}
	baseFiles, err := f.inputs([]string{f.base})
	if err == nil {
		how := f.reading
		how.wantsJob = isFolder(f.base)
		f.rules.Baseline, err = how.report(baseFiles)
	}
	return err
}

func readAllowList(into *gate.AllowList, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("cannot read the allow-list: %w", err)
	}
	defer func() { _ = file.Close() }()
	return into.Read(path, file)
}

func (f *checkFlags) run(inputs []string) error {
	if err := f.loadRules(); err != nil {
		return err
	}
	r, err := f.report(inputs)
	if err != nil {
		return err
	}
	result := gate.Run(r, f.rules)
	var lines []string
	add := func(lead string, sentences []string) {
		for _, sentence := range sentences {
			lines = append(lines, lead+event.Printable(sentence))
		}
	}
	add("FAIL  ", result.Failed)
	add("CANNOT CHECK  ", result.Unchecked)
	add("ok    ", result.Passed)
	add("note  ", result.Notes)
	switch err := screen.Write(os.Stdout, lines); {
	case err != nil:
		return err
	case len(result.Unchecked) > 0:
		return fmt.Errorf("cannot check %s", event.Printable(result.Unchecked[0]))
	case len(result.Failed) > 0:
		return errCheckFailed
	}
	return nil
}
